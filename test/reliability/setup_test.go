package reliability

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/secret"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/internal/webhook"
)

const (
	createWait    = 3 * time.Minute
	detachTimeout = 2 * time.Minute
	// notReadyAfter is the default of --node-monitor-grace-period.
	notReadyAfter = 50 * time.Second
)

// setup is what stays the same throughout a history. The zero value has
// tidyscale's defaults and onCordon, beside a cloud controller manager (CCM) that leaks.
type setup struct {
	// Enforce lets the guard and the sweep make changes.
	Enforce    bool
	DrainDelay time.Duration
	Webhook    webhookHealth
	Nodes      nodeSource
	// Drizzle fails one in twenty of the cloud's reads.
	Drizzle bool
}

type webhookHealth string

const (
	noWebhook      webhookHealth = ""
	workingWebhook webhookHealth = "working"
	failingWebhook webhookHealth = "failing"
)

// nodeSource says who looks after the Nodes.
type nodeSource string

const (
	// leakingCCM adds routes and backends, and removes none.
	leakingCCM nodeSource = ""
	// syncingCCM is package ccm's, with the habits of the cloud's own.
	syncingCCM nodeSource = "syncing CCM"
	// bareNodes is leakingCCM, and every other Node has no provider ID.
	bareNodes nodeSource = "no provider IDs"
)

func (s setup) options(t *testing.T, hooks *receiver) rig.Options {
	options := rig.Options{
		// Each inspection syncs the Nodes, so this matters only while tidyscale is down.
		Tick: 4 * inspectEvery,
		Policy: cleanup.Policy{
			PodCIDRs: []netip.Prefix{cluster.PodRange}, CreateWait: createWait, DetachTimeout: detachTimeout, DrainDelay: s.DrainDelay,
			OnCordon: true,
		},
	}
	if s.Enforce {
		options.Guard.Mode, options.Sweep.Mode = cleanup.Enforce, cleanup.Enforce
	}
	if s.Webhook != noWebhook {
		options.Hooks = []cleanup.Hook{hooks.hook(t)}
	}
	switch s.Nodes {
	case syncingCCM:
		options.KubeletsOnly, options.NotReadyAfter = true, notReadyAfter
		options.Kubelet = func(_ sim.Server, node *machine.Node) bool {
			node.ProviderID, node.Annotations, node.Uninitialized = "", nil, true
			return true
		}
	case bareNodes:
		joins := 0
		options.Kubelet = func(_ sim.Server, node *machine.Node) bool {
			joins++
			if joins%2 == 1 {
				node.ProviderID = ""
			}
			return true
		}
	}
	return options
}

// receiver is the operator's end of a webhook.
type receiver struct {
	mu      sync.Mutex
	failing bool
	// notices holds the types of those that it took, by machine.
	notices map[string][]string
}

func (r *receiver) hook(t *testing.T) cleanup.Hook {
	key := secret.Literal(base64.StdEncoding.EncodeToString(make([]byte, 32)))
	transport := func(http.RoundTripper) http.RoundTripper { return sim.NewWire(r) }
	hook, err := webhook.New(webhook.Settings{Name: "inventory", URL: sim.URL, Secret: key}, nil, transport)
	if err != nil {
		t.Fatal(err)
	}
	return hook
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var notice struct {
		Type string
		Data struct{ Machine struct{ ID string } }
	}
	if r.failing || json.NewDecoder(request.Body).Decode(&notice) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	id := notice.Data.Machine.ID
	r.notices[id] = append(r.notices[id], notice.Type)
}

func (r *receiver) recover() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failing = false
}

func (r *receiver) took(noticeType, machineID string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.notices[machineID], noticeType)
}
