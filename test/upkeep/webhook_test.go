package upkeep

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/secret"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/webhook"
)

// inventory is a receiver that drops repeats, as the manual tells one to.
type inventory struct {
	world sim.World
	wire  *sim.Wire

	mu      sync.Mutex
	ids     []string
	notices []string
}

func (v *inventory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var notice struct {
		Type string
		Data struct {
			Group   string
			Machine struct{ ID string }
			Node    struct{ Name string }
		}
	}
	if json.NewDecoder(r.Body).Decode(&notice) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	exists := slices.ContainsFunc(v.world.Servers(), func(s sim.Server) bool { return s.ID == notice.Data.Machine.ID })
	v.mu.Lock()
	defer v.mu.Unlock()
	if id := r.Header.Get("Webhook-Id"); !slices.Contains(v.ids, id) {
		v.ids = append(v.ids, id)
		v.notices = append(v.notices, line(notice.Type, notice.Data.Node.Name, notice.Data.Group != "", exists))
	}
}

func line(kind, node string, ours, exists bool) string {
	return fmt.Sprintf("%s %s, by tidyscale: %t, machine exists: %t", kind, node, ours, exists)
}

func (v *inventory) expect(t *testing.T, want ...string) {
	t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	if diff := cmp.Diff(want, v.notices); diff != "" {
		t.Errorf("notices (-want +got):\n%s", diff)
	}
}

func (s *scene) addWebhook(t *testing.T, mode cleanup.Mode) *inventory {
	t.Helper()
	v := &inventory{world: s.World}
	v.wire = sim.NewWire(v)
	settings := webhook.Settings{Name: "inventory", URL: sim.URL, Secret: secret.Literal(base64.StdEncoding.EncodeToString(make([]byte, 32)))}
	hook, err := webhook.New(settings, nil, func(http.RoundTripper) http.RoundTripper { return v.wire })
	if err != nil {
		t.Fatal(err)
	}
	s.Hooks, s.Policy.Modes = []cleanup.Hook{hook}, map[string]cleanup.Mode{hook.Name(): mode}
	return v
}

func TestTellsAWebhookOfEachDeparture(t *testing.T) {
	onEachCloud(t, everyMode, func(t *testing.T, s *scene, mode cleanup.Mode) {
		v := s.addWebhook(t, mode)
		s.Start()
		s.Delete(workers, s.servers[0])
		s.SettleFully()
		s.World.Destroy(s.servers[1].ID)
		time.Sleep(5 * time.Minute)

		var want []string
		if mode == cleanup.Enforce {
			want = []string{
				line("machine.deleting", s.servers[0].Name, true, true),
				line("machine.deleted", s.servers[0].Name, true, false),
				line("machine.deleted", s.servers[1].Name, false, false),
			}
		}
		v.expect(t, want...)
		if len(v.wire.Requests()) != len(want) {
			t.Errorf("%d requests, want %d", len(v.wire.Requests()), len(want))
		}
	})
}

func TestLostRepliesNeitherStopADeletionNorDoubleANotice(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, mode cleanup.Mode) {
		v, victim := s.addWebhook(t, mode), s.servers[0]
		v.wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Delivered: true, Status: http.StatusBadGateway} })
		s.Start()
		s.Delete(workers, victim)
		time.Sleep(30 * time.Second)
		s.Restart()
		time.Sleep(10 * time.Minute)
		s.expect(t, false, victim)

		s.Restart()
		v.wire.Meddle(nil)
		failed := len(v.wire.Requests())
		s.SettleFully()
		v.expect(t, line("machine.deleting", victim.Name, true, true), line("machine.deleted", victim.Name, true, false))
		if after := len(v.wire.Requests()) - failed; after != 1 {
			t.Errorf("%d requests once the receiver answered, want 1", after)
		}
	})
}

func TestTellsAWebhookWhenADeletionIsCalledOff(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, mode cleanup.Mode) {
		v, victim := s.addWebhook(t, mode), s.servers[0]
		s.Policy.DrainDelay = time.Minute
		s.Start()
		s.Delete(workers, victim)
		time.Sleep(30 * time.Second)
		if !s.World.Protect(victim.ID) {
			return // This cloud can't refuse a deletion.
		}
		s.SettleFully()
		v.expect(t, line("machine.deleting", victim.Name, true, true), line("machine.kept", victim.Name, true, true))
		s.expect(t, true, victim)
	})
}
