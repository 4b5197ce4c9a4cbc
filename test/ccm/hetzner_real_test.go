//go:build e2e

package ccm

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/test/stage"
)

func init() {
	realCCMs["hetzner"] = realCCM{
		need: stage.NeedHetznerCCM,
		run: func(t testing.TB, cluster *stage.Cluster, cloud *stage.Cloud, settings ccmSettings) *stage.Process {
			env, flags := maps.Clone(settings.options), []string{"--cluster-cidr=" + settings.clusterCIDR.String()}
			if period, set := env[hcloudRoutePeriod]; set {
				delete(env, hcloudRoutePeriod)
				flags = append(flags, hcloudRoutePeriod+"="+period, "--feature-gates=CloudControllerManagerWatchBasedRoutesReconciliation=false")
			}
			return cluster.RunHetznerCCM(t, cloud, env, flags...)
		},
		wedges: func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/load_balancers") },
	}
}
