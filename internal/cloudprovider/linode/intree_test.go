package linode_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/linode"
	"github.com/tidyscale/tidyscale/internal/secret"
)

const iniToken = "5eed5eed5eed5eed5eed5eed5eed5eed"

// translate reads the sample file with some of its text replaced.
func translate(t *testing.T, oldNew ...string) (*linode.Settings, error) {
	t.Helper()
	sample, err := os.ReadFile("testdata/cloud-config.ini")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "cloud-config")
	if err := os.WriteFile(path, []byte(strings.NewReplacer(oldNew...).Replace(string(sample))), 0o600); err != nil {
		t.Fatal(err)
	}
	return linode.FromInTree(cloudprovider.InTree{CloudConfig: path, Getenv: os.Getenv})
}

func TestTheBuiltInProvidersFileIsReadAndCanBePrinted(t *testing.T) {
	want := &linode.Settings{Token: secret.Ref{Env: "LINODE_TOKEN"}, Cluster: 4100, OneNodePools: &linode.OneNodePools{
		Min: 1, Max: 10, Exclude: []int{31, 32},
		Types: []linode.Type{{Type: "g6-dedicated-2", Group: cloudprovider.Group{Min: 1, Max: 4}}, {Type: "g6-standard-2", Group: cloudprovider.Group{Min: 2, Max: 10}}},
	}}
	for name, oldNew := range map[string][]string{
		"as it is":            nil,
		"saved on Windows":    {"; The", "\ufeff; The", "\n", "\r\n"},
		"in other case":       {"[global]", "[Global]", "min-size", "Min-Size"},
		"quoted, with a note": {iniToken, `"` + iniToken + `" # rotated in May`},
		"indented":            {"\n", "\n\t"},
	} {
		t.Run(name, func(t *testing.T) {
			settings, err := translate(t, oldNew...)
			if err != nil {
				t.Fatal(err)
			}
			if token, err := settings.Token.Read(nil); token != iniToken || err != nil {
				t.Errorf("token %q, %v", token, err)
			}
			notes := settings.Portable()
			printed, err := yaml.Marshal(settings)
			got := &linode.Settings{}
			if err != nil || yaml.Unmarshal(printed, got) != nil || got.Validate() != nil || len(notes) != 1 {
				t.Fatalf("%v, notes %q:\n%s", err, notes, printed)
			}
			if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(secret.Ref{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestABadFileNamesTheCauseAndNeverTheToken(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"linode-token = " + iniToken, "", "linode-token is missing"},
		{"= 4100", "= " + iniToken, "lke-cluster-id must be a whole number"},
		{"= 32", "= 32, 33", "do-not-import-pool-id must be a whole number"},
		{"min-size = 2", "min-size = 0", `[nodegroup "g6-standard-2"] min-size must be a whole number above 0`},
		{"min-size = 2", "min-size = 11", "min-size 11 is above max-size 10"},
		{"defaut-max", "default-max", "default-max-size-per-linode-type"},
		{"linode-token = ", "linode-token: ", "line 3"},
		{"linode-token = ", "linode-token =\ne", "unknown setting"},
		{"linode-token = ", "", "line 3"},
		{iniToken, `"` + iniToken, "line 3"},
		{`[nodegroup "g6-standard-2"]`, "[nodegroup]", `[nodegroup ""]`},
	} {
		_, err := translate(t, c.old, c.replacement)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), iniToken) {
			t.Errorf("%q for %q: got %v, want %q", c.replacement, c.old, err, c.want)
		}
	}
}

func TestTheSDKsURLVariableSetsTheEndpoint(t *testing.T) {
	for given, want := range map[string]string{"http://127.0.0.1:1/": "http://127.0.0.1:1/v4", "http://127.0.0.1:1/v4beta": "http://127.0.0.1:1/v4beta", "no URL": ""} {
		t.Setenv("LINODE_URL", given)
		settings, err := translate(t)
		if (err != nil) != (want == "") || err == nil && settings.Endpoint != want {
			t.Errorf("%s gave %+v, %v", given, settings, err)
		}
	}
}
