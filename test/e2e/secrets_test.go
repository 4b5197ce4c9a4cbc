//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	settings "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

const joinToken = "planted-join-token"

// witness notes each credential that is sent to a cloud, issued tokens
// included. It loses the reply to every third write, so that the paths of
// errors are taken too.
type witness struct {
	sync.Mutex
	secrets map[string]bool
	writes  int
}

func (w *witness) meddle(r *http.Request) sim.Mishap {
	w.Lock()
	defer w.Unlock()
	for _, secret := range []string{r.Header.Get("X-Auth-Token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")} {
		if secret != "" {
			w.secrets[secret] = true
		}
	}
	if isWrite(r) {
		w.writes++
		if w.writes%3 == 1 {
			return sim.Mishap{Delivered: true, Status: http.StatusBadGateway}
		}
	}
	return sim.Mishap{}
}

func TestPlantedSecretsShowNowhere(t *testing.T) {
	onEachCloud(t, func(t *testing.T, cloud string) {
		s := newScene(t, worlds[cloud](layout(oneWorker)))
		w := &witness{secrets: map[string]bool{joinToken: true, hetznersim.RootPassword: true}}
		for _, secret := range s.Env {
			w.secrets[secret] = true
		}
		w.secrets[must(clientcmd.LoadFromFile(s.kubeconfig))(t).AuthInfos["stage"].Token] = true
		if settings, ok := s.Account.(*settings.Settings); ok {
			settings.Groups[0].UserDataFile = stage.File(t, "user-data", []byte(joinToken))
		}
		s.Wire.Meddle(w.meddle)
		server := s.drive(s.serve("--log-level=debug"))
		s.growAndShrink(server)

		s.Wire.Meddle(nil)
		s.SoldOut(true)
		check(t, s.increase(server, 1))
		shown := map[string]string{}
		stage.Await(t, func() error {
			shown["instances"] = must(server.NodeGroupNodes(t.Context(), &pb.NodeGroupNodesRequest{Id: s.GroupID(workers)}))(t).String()
			if !strings.Contains(shown["instances"], "errorInfo") {
				return fmt.Errorf("no failure among %s", shown["instances"])
			}
			return nil
		})
		shown["metrics"], shown["status"] = server.Get("/metrics"), server.Get("/status")
		shown["Events"] = must(s.cluster.CoreV1().Events("").List(t.Context(), metav1.ListOptions{}))(t).String()
		shown["journal"] = must(s.cluster.CoreV1().ConfigMaps(stage.Namespace).List(t.Context(), metav1.ListOptions{}))(t).String()
		server.Terminate()
		shown["log"] = server.Output()

		w.Lock()
		defer w.Unlock()
		for place, text := range shown {
			if place != "instances" && !strings.Contains(text, workers) {
				t.Errorf("the %s say nothing of the group, so they prove nothing", place)
			}
			for secret := range w.secrets {
				if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
					t.Errorf("%q shows in the %s", secret, place)
				}
			}
		}
	})
}
