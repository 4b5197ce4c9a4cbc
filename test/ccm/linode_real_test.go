//go:build e2e

package ccm

import (
	"net/http"
	"strings"
	"testing"

	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/test/stage"
)

func init() {
	realCCMs["linode"] = realCCM{
		need: stage.NeedLinodeCCM,
		run: func(t testing.TB, cluster *stage.Cluster, cloud *stage.Cloud, _ ccmSettings) *stage.Process {
			return cluster.RunLinodeCCM(t, cloud.URL, cloud.World.(*linodesim.World).Reach())
		},
		// An early CCM sent a filter with this request, and so got a 400 in every sync.
		wedges: func(r *http.Request) bool {
			return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/configs")
		},
	}
}
