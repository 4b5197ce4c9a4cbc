package conformance

import (
	"strings"
	"testing"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// FuzzProviderID checks that a provider ID belongs to one cloud at most, and
// names the machine at its end and no other.
func FuzzProviderID(f *testing.F) {
	const uuid = "0C7467D1-5c33-4499-8a3f-e4a38fef3477"
	for _, seed := range []string{"hcloud://7", "hcloud://bm-7", "hrobot://7", "linode://007", "k3s://7", "openstack://region/" + uuid, "/" + uuid, "fake:///" + uuid + "/1"} {
		f.Add(seed)
	}
	namings := map[string]machine.Naming{"hcloud://": hetznerclient.Naming, "linode://": linodeclient.Naming, "openstack:///": openstackclient.Naming}
	f.Fuzz(func(t *testing.T, providerID string) {
		claims := 0
		for prefix, naming := range namings {
			id, ok := naming.Parse(providerID)
			if !ok {
				continue
			}
			claims++
			last := strings.ToLower(providerID[strings.LastIndex(providerID, "/")+1:])
			again, _ := naming.Parse(prefix + id)
			if id == "" || again != id || strings.TrimLeft(last, "0") != strings.TrimLeft(id, "0") || machine.NamesNoMachine(providerID) {
				t.Errorf("%q is taken for %s%s", providerID, prefix, id)
			}
		}
		if claims > 1 {
			t.Errorf("%d clouds claim %q", claims, providerID)
		}
	})
}
