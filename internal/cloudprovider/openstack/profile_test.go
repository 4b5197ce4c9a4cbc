package openstack

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	adapters "github.com/tidyscale/tidyscale/cleanup/openstack"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/secret"
)

// inDirWith makes the test's working directory one that holds just these files.
func inDirWith(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func variables(env map[string]string) func(string) string {
	return func(name string) string { return env[name] }
}

const trustConfig = "[Global]\nauth-url=http://127.0.0.1:1/v3\nuser-id=u\ntrust-id=t\n"

func TestPasswordsAreReadAsTheControllerManagerReadsThem(t *testing.T) {
	for line, want := range map[string]string{
		`password="a;b#c"`:                "a;b#c",
		`password=a;b`:                    "a",
		`password = a b # the trustee's`:  "a b",
		`password="a\"b\\c"`:              `a"b\c`,
		`password=" a "`:                  " a ",
		`password='a'`:                    "'a'",
		`password=a=b%(c)s`:               "a=b%(c)s",
		"PassWord=a\r\n":                  "a",
		"password=a\npassword=b":          "b",
		"password=a\ntrustee-password=b":  "b",
		"[Other]\n[GLOBAL]\npassword=pä":  "pä",
		"password=a\n[Other]\npassword=b": "a",
	} {
		inDirWith(t, map[string]string{"conf": "\ufeff" + trustConfig + line})
		if p, err := (&Settings{CloudConfig: "conf"}).profile(variables(nil)); p.Password != want {
			t.Errorf("%s: got %q, %v; want %q", line, p.Password, err, want)
		}
	}
}

// The in-tree provider dies on this file: kubernetes/autoscaler#1690.
func TestTheControllerManagersWholeFileIsTaken(t *testing.T) {
	inDirWith(t, map[string]string{"conf": `; Written by hand.
[Global]
auth-url = "http://127.0.0.1:1/v3"
application-credential-id = id
application-credential-secret = secret
region = East
os-endpoint-type = internalURL
tls-insecure = true
from-a-later-release = 1

[Networking]
internal-network-name = a
internal-network-name = b

[LoadBalancer]
manage-security-groups
node-selector = "env=prod, edge"
subnet-id = s
provider-requires-serial-api-calls = true

[LoadBalancerClass "internet"]
floating-subnet-id = f
subnet-id = front
member-subnet-id = back

[Route]
router-id = r
`})
	got, err := (&Settings{CloudConfig: "conf", Region: "West"}).profile(variables(nil))
	want := profile{
		login:      login{AuthURL: "http://127.0.0.1:1/v3", ApplicationCredentialID: "id", ApplicationCredentialSecret: "secret"},
		connection: connection{region: "West", iface: "internal", insecure: true},
		routerID:   "r", loadBalancers: LoadBalancers{NodeSelector: "env=prod, edge", MemberSubnetID: "s"},
		serialMembers: true, classes: map[string]adapters.Class{"internet": {Subnet: "front", MemberSubnet: "back"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

const (
	cloudsYAML = `clouds:
  broken: [1]
  work:
    profile: vendor
    region_name: East
    auth: {username: me, project_id: 0123, domain_name: Corp}
`
	secureYAML = "clouds: {work: {auth: {password: 007}}}"
	publicYAML = "public-clouds: {vendor: {region_name: West, auth: {auth_url: 'http://127.0.0.1:1'}}}"
)

func TestEachSourceGivesTheSameCredentials(t *testing.T) {
	for name, tc := range map[string]struct {
		settings Settings
		env      map[string]string
	}{
		"a named file":      {settings: Settings{Cloud: "work", CloudsFile: ".config/openstack/clouds.yaml"}},
		"the usual place":   {settings: Settings{Cloud: "work"}, env: map[string]string{"HOME": "."}},
		"OS_CLOUD":          {env: map[string]string{"OS_CLOUD": "work", "OS_CLIENT_CONFIG_FILE": ".config/openstack/clouds.yaml", "OS_PASSWORD": "stale"}},
		"use-clouds":        {settings: Settings{CloudConfig: "conf"}},
		"the old variables": {env: map[string]string{"OS_AUTH_URL": "http://127.0.0.1:1", "OS_USERNAME": "me", "OS_PASSWORD": "007\n", "OS_TENANT_ID": "0123", "OS_DOMAIN_NAME": "Corp", "OS_REGION_NAME": "East"}},
		"auth": {settings: Settings{Region: "East", Auth: &Auth{
			URL: "http://127.0.0.1:1", Username: "me", Password: secret.Ref{File: "password"}, ProjectID: "0123", UserDomainName: "Corp", ProjectDomainName: "Corp",
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			inDirWith(t, map[string]string{
				".config/openstack/clouds.yaml": cloudsYAML, ".config/openstack/secure.yaml": secureYAML, ".config/openstack/clouds-public.yaml": publicYAML,
				"conf": "[Global]\nuse-clouds=true\ncloud=work\nclouds-file=.config/openstack/clouds.yaml", "password": "007\n",
			})
			p, err := tc.settings.profile(variables(tc.env))
			if err != nil || p.region != "East" || p.AuthURL != "http://127.0.0.1:1" {
				t.Fatalf("got %+v, %v", p, err)
			}
			corp := openstackclient.Ref{Name: "Corp"}
			want := openstackclient.Credentials{User: openstackclient.Ref{Name: "me"}, UserDomain: corp, Password: "007", Project: openstackclient.Ref{ID: "0123"}, ProjectDomain: corp}
			if diff := cmp.Diff(want, p.credentials()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestABadFileIsExplainedWithoutItsSecrets(t *testing.T) {
	ini, clouds := Settings{CloudConfig: "file"}, Settings{CloudsFile: "file"}
	for _, tc := range []struct {
		settings   Settings
		text, want string
	}{
		{ini, trustConfig + `password="hunter2`, "line 5"},
		{ini, trustConfig + `password=hunter2\x`, "line 5"},
		{ini, trustConfig + `user_name=hunter2`, "line 5"},
		{ini, "password=hunter2", "line 1"},
		{ini, trustConfig + "use-clouds=hunter2", "use-clouds has no value, or one of the wrong kind"},
		{ini, trustConfig + "hunter2", "give a user and a password"},
		{ini, trustConfig + "password=hunter2\nos-endpoint-type=private", `"private" is not public, internal or admin`},
		{ini, "", "no auth URL"},
		{ini, "[Global]\nauth-url=x\nusername=me\npassword=hunter2", "needs a project or a trust"},
		{ini, "[Global]\nauth-url=x\napplication-credential-name=n\napplication-credential-secret=hunter2", "needs its user too"},
		{clouds, "clouds:\n  a:\n    auth: hunter2", "line 3"},
		{clouds, "clouds:\n  a:\n    auth: {password: *hunter2}", "quote any value"},
		{clouds, "clouds: {a: {}, b: {}}", "name one of [a, b]"},
		{clouds, "", "no entry under the key clouds"},
		{clouds, "clouds: {a: {auth_type: v3token, auth: {token: hunter2}}}", "use an application credential"},
		{Settings{}, "", "the OS_* variables"},
		{Settings{CloudConfig: "absent"}, "", "no such file"},
	} {
		inDirWith(t, map[string]string{"file": tc.text})
		if _, err := tc.settings.profile(variables(nil)); err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", tc.text, err, tc.want)
		}
	}
}

func TestInTreeSettingsPrintWithoutASecretAndReadBack(t *testing.T) {
	inDirWith(t, map[string]string{"conf": trustConfig + "password=hunter2"})
	settings, err := FromInTree(cloudprovider.InTree{CloudConfig: "conf", ClusterName: "lab", Nodes: []string{"1:5:extra"}})
	if err != nil {
		t.Fatal(err)
	}
	printed, err := yaml.Marshal(settings)
	var again *Settings
	if err != nil || strings.Contains(string(printed), "hunter2") || yaml.Unmarshal(printed, &again) != nil {
		t.Fatalf("printed %s, %v", printed, err)
	}
	if diff := cmp.Diff(settings, again); diff != "" || again.Validate() != nil {
		t.Error(diff, again.Validate())
	}
	if _, err := FromInTree(cloudprovider.InTree{Getenv: variables(nil)}); err == nil || !strings.Contains(err.Error(), "--cloud-config") {
		t.Errorf("with no credentials: got %v", err)
	}
}

func TestValidateNamesTheKey(t *testing.T) {
	for text, want := range map[string]string{
		"{cloud: a, cloudConfig: b}":                    "only one of",
		"auth: {applicationCredentialID: a}":            "auth: url is empty",
		"auth: {url: u, applicationCredentialID: a}":    "auth: the application credential has no secret",
		"auth: {url: u, password: {file: a, env: b}}":   "auth: password: give either",
		"auth: {url: u, userID: a, password: {env: b}}": "auth: a password needs a project",
		"interface: private":                            "interface:",
		"keyFile: a":                                    "keyFile needs certFile",
		"requestsPerSecond: .nan":                       "requestsPerSecond:",
		"maxRoutes: -1":                                 "maxRoutes:",
		"routers: [a, a]":                               "routers[1]: a is listed twice",
		"routers: ['']":                                 "routers[0] is empty",
	} {
		var settings Settings
		if err := yaml.Unmarshal([]byte(text), &settings); err != nil {
			t.Fatal(err)
		}
		if err := settings.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
