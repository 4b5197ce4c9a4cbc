package hetzner_test

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// pool is one group's driver, with no core above it.
type pool struct {
	*testing.T
	nodegroups.Driver
	world *hetznersim.World
	wire  *sim.Wire
	edit  func(*hetzner.Settings)
}

func newPool(t *testing.T, size int, edit func(*hetzner.Settings)) *pool {
	world := hetznersim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: "pool", Max: 100, Size: size}}})
	p := &pool{T: t, world: world, wire: sim.NewTestWire(t, world), edit: edit}
	p.restart()
	return p
}

func (p *pool) restart() {
	p.Helper()
	opened, err := p.world.Open(p.wire, p.edit)
	if err != nil {
		p.Fatal(err)
	}
	specs, _ := opened.Source.Groups(p.Context())
	p.Driver = specs[0].Driver
	p.members()
}

func (p *pool) members() []nodegroups.Member {
	p.Helper()
	seen, err := p.Observe(p.Context())
	if err != nil {
		p.Fatal(err)
	}
	return seen.Members
}

// wait observes as often as the core would.
func (p *pool) wait(d time.Duration) []nodegroups.Member {
	p.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second) {
		p.members()
	}
	return p.members()
}

func (p *pool) wantStates(want ...nodegroups.State) {
	p.Helper()
	var got []nodegroups.State
	for _, m := range p.members() {
		got = append(got, m.State)
	}
	if !slices.Equal(got, want) {
		p.Fatalf("the members are %v, want %v", got, want)
	}
}

func (p *pool) apply(change nodegroups.Change) nodegroups.Partial {
	p.Helper()
	err := p.Apply(p.Context(), change)
	failed, ok := errors.AsType[nodegroups.Partial](err)
	if err != nil && !ok {
		p.Fatal(err)
	}
	return failed
}

func (p *pool) create(names ...string) nodegroups.Partial {
	return p.apply(nodegroups.Change{Create: names})
}

func (p *pool) delete(victims ...nodegroups.Member) nodegroups.Partial {
	return p.apply(nodegroups.Change{Delete: victims})
}

func (p *pool) succeeds(failed nodegroups.Partial) {
	p.Helper()
	if len(failed) > 0 {
		p.Fatal(failed)
	}
}

func creates(wire *sim.Wire) (sent int) {
	for _, r := range wire.Requests() {
		if r.Method == http.MethodPost && r.Path == "/servers" {
			sent++
		}
	}
	return sent
}

// loseReply lets the first request with that method through and answers 504.
func loseReply(wire *sim.Wire, method string) {
	lost := false
	wire.Meddle(func(r *http.Request) sim.Mishap {
		if lost || r.Method != method {
			return sim.Mishap{}
		}
		lost = true
		return sim.Mishap{Delivered: true, Status: http.StatusGatewayTimeout}
	})
}

func inSubnet(s *hetzner.Settings) { s.Groups[0].Subnet = hetznersim.SecondSubnet }

func TestAServerGetsEverythingThatTheGroupNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 0, func(s *hetzner.Settings) {
			s.ClusterLabel = "cluster=prod"
			g := &s.Groups[0]
			g.Type, g.Location, g.Image, g.Images = "CAX11", "HEL1", "", hetzner.Images{AMD64: hetznersim.Image, ARM64: "os=talos,cluster=prod"}
			g.SSHKeys, g.Firewalls, g.PlacementGroup = []string{hetznersim.SSHKey}, []string{hetznersim.Firewall, "22"}, "23"
			g.ServerLabels, g.PublicIPv4 = map[string]string{"team": "web", "hcloud/node-group": "other"}, new(false)
		})
		talos := map[string]string{"os": "talos", "cluster": "prod"}
		p.world.AddSnapshot("arm", talos)
		newest := p.world.AddSnapshot("arm", talos)
		p.world.AddSnapshot("x86", talos)
		p.world.AddSnapshot("arm", nil)

		p.succeeds(p.create("a"))
		p.wantStates(nodegroups.Creating)
		m := p.wait(15 * time.Second)[0]
		if m.State != nodegroups.Running || m.Key != "a" || m.ProviderID != "hcloud://"+m.ID || len(m.Addresses) != 1 {
			t.Errorf("the member is %+v", m)
		}
		order := p.world.Order(m.ID)
		if order.Image.ID != newest || order.Location != "hel1" || len(order.SSHKeys) != 1 || len(order.Firewalls) != 1 ||
			order.PlacementGroup == 0 || order.PublicNet.EnableIPv4 || !order.PublicNet.EnableIPv6 {
			t.Errorf("the order was %+v", order)
		}
		if diff := cmp.Diff(map[string]string{"team": "web", "cluster": "prod", "hcloud/node-group": "pool"}, *order.Labels); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAWrongSettingIsNamedAndBuysNothing(t *testing.T) {
	for want, edit := range map[string]func(*hetzner.Settings, *hetzner.Group){
		`no server type "cx99"`:       func(_ *hetzner.Settings, g *hetzner.Group) { g.Type = "cx99" },
		`no x86 image "plan9"`:        func(_ *hetzner.Settings, g *hetzner.Group) { g.Image = "plan9" },
		"image 32 is for arm":         func(_ *hetzner.Settings, g *hetzner.Group) { g.Image = "32" },
		"no image for that":           func(_ *hetzner.Settings, g *hetzner.Group) { g.Image, g.Images.ARM64 = "", hetznersim.Image },
		`no network "a&b"`:            func(s *hetzner.Settings, _ *hetzner.Group) { s.Network = "a&b" },
		"no subnet 10.9.0.0/24":       func(_ *hetzner.Settings, g *hetzner.Group) { g.Subnet = "10.9.0.0/24" },
		`no firewall "wall"`:          func(_ *hetzner.Settings, g *hetzner.Group) { g.Firewalls = []string{"wall"} },
		`no SSH key "7"`:              func(_ *hetzner.Settings, g *hetzner.Group) { g.SSHKeys = []string{"7"} },
		`no placement group "packed"`: func(_ *hetzner.Settings, g *hetzner.Group) { g.PlacementGroup = "packed" },
		"unsupported location":        func(_ *hetzner.Settings, g *hetzner.Group) { g.Location = "mars1" },
	} {
		p := newPool(t, 0, func(s *hetzner.Settings) { edit(s, &s.Groups[0]) })
		p.world.AddSnapshot("x86", nil)
		failed := p.create("a", "b")
		for _, name := range []string{"a", "b"} {
			if err := failed[name]; !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a permanent error with %q", err, want)
			}
		}
		if len(p.world.History()) > 0 {
			t.Errorf("%s: a server was made", want)
		}
	}
}

func TestAServerForASubnetIsAttachedBeforeItBootsThroughRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 0, inSubnet)
		for _, want := range []struct {
			state   nodegroups.State
			address string
		}{{nodegroups.Stopped, "invalid IP"}, {nodegroups.Stopped, "10.1.0.1"}, {nodegroups.Running, "10.1.0.1"}} {
			p.succeeds(p.create("a"))
			p.succeeds(p.create("a"))
			p.wantStates(nodegroups.Creating)
			p.restart()
			p.wait(6 * time.Second)
			p.wantStates(want.state)
			if got := p.world.Servers()[0].IP.String(); got != want.address {
				t.Fatalf("the address is %s, want %s", got, want.address)
			}
		}
	})
}

func TestAShortageStopsTheRemainingCreates(t *testing.T) {
	names := strings.Split("a b c d e f g h i j k l m n o p q r s t", " ")
	for name, tt := range map[string]struct {
		prepare    func(*hetznersim.World)
		made, sent int
	}{
		"sold out": {func(w *hetznersim.World) { w.SoldOut(true) }, 0, 1},
		"quota":    {func(w *hetznersim.World) { w.SetQuota(2) }, 2, 3},
	} {
		p := newPool(t, 0, nil)
		tt.prepare(p.world)
		failed := p.create(names...)
		for _, err := range failed {
			if !fault.Is(err, fault.OutOfResources) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if made := len(p.world.Servers()); made != tt.made || len(failed) != len(names)-made || creates(p.wire) != tt.sent {
			t.Errorf("%s: %d made, %d failed, %d sent", name, made, len(failed), creates(p.wire))
		}
	}
}

func TestATakenNameIsAdoptedOnlyIfTheServerIsOurs(t *testing.T) {
	p := newPool(t, 0, func(s *hetzner.Settings) { s.ClusterLabel = "cluster=prod" })
	p.world.AddServer(hetznersim.Spec{Name: "ours", Group: "pool", Labels: map[string]string{"cluster": "prod"}})
	theirs := p.world.AddServer(hetznersim.Spec{Name: "theirs", Group: "pool", Labels: map[string]string{"cluster": "test"}})
	p.world.PowerOff(theirs.ID)
	failed := p.create("ours", "theirs")
	if len(failed) != 1 || !fault.Is(failed["theirs"], fault.Permanent) {
		t.Errorf("got %v", failed)
	}
	p.wantStates(nodegroups.Running)
}

func TestAFailedServerThatHetznerDroppedIsShownUntilItIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 0, nil)
		p.world.FailActions("create_server", "resource_unavailable")
		p.succeeds(p.create("a"))
		m := p.wait(3 * time.Minute)[0]
		if m.State != nodegroups.Failed || m.Failure.Code != "resource_unavailable" || !m.Failure.OutOfResources || len(p.world.Servers()) > 0 {
			t.Fatalf("the member is %+v, %+v", m, m.Failure)
		}
		p.succeeds(p.delete(m))
		p.wantStates()
	})
}

func TestADeletionShowsAtOnceEvenIfItsReplyIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, nil)
		victim := p.members()[0]
		loseReply(p.wire, http.MethodDelete)
		if err := p.delete(victim)[victim.Key]; !fault.Is(err, fault.OutcomeUnknown) {
			t.Fatalf("got %v", err)
		}
		p.wantStates(nodegroups.Deleting, nodegroups.Running)
		p.succeeds(p.delete(victim))
		p.wait(6 * time.Second)
		p.wantStates(nodegroups.Running)
		p.succeeds(p.delete(victim))
	})
}

func TestAServerWhoseDeletionFailsIsRunningAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, nil)
		p.world.FailActions("delete_server", "action_failed")
		p.succeeds(p.delete(p.members()[0]))
		p.wait(6 * time.Second)
		p.wantStates(nodegroups.Running)
	})
}

func TestAVictimThatIsNoLongerWhatItWasStays(t *testing.T) {
	for want, change := range map[string]func(*pool, nodegroups.Member){
		"no longer put it in this group": func(p *pool, m nodegroups.Member) { p.world.SetLabels(m.ID, nil) },
		"protected":                      func(p *pool, m nodegroups.Member) { p.world.Protect(m.ID) },
		"now belongs to": func(p *pool, m nodegroups.Member) {
			p.world.Destroy(m.ID)
			p.world.AddServer(hetznersim.Spec{Name: m.Name, Group: "pool"})
			p.wait(time.Minute)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPool(t, 1, nil)
			victim := p.members()[0]
			change(p, victim)
			if err := p.delete(victim)[victim.Key]; !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a permanent error with %q", err, want)
			}
			p.wait(time.Minute)
			if len(p.world.Servers()) != 1 {
				t.Errorf("%s: the server is gone", want)
			}
		})
	}
}

func TestNamesAreHostNamesInTheInTreeForm(t *testing.T) {
	for group, want := range map[string]string{
		"pool":                  `^pool-[0-9a-f]{16}$`,
		"big_pool":              `^big-pool-[0-9a-f]{16}$`,
		strings.Repeat("x", 63): `^x{46}-[0-9a-f]{16}$`,
	} {
		p := newPool(t, 0, func(s *hetzner.Settings) { s.Groups[0].Name = group })
		name := p.Driver.(nodegroups.Namer).NewName()
		if !regexp.MustCompile(want).MatchString(name) {
			t.Errorf("got %s, want %s", name, want)
		}
		p.succeeds(p.create(name))
	}
}

func TestTheTemplateHasTheLabelsAndPriceOfTheRealNode(t *testing.T) {
	p := newPool(t, 0, func(s *hetzner.Settings) { s.Groups[0].Type, s.Groups[0].Location = "cax11", "nbg1" })
	template, err := p.Template(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"kubernetes.io/arch": "arm64", "node.kubernetes.io/instance-type": "cax11", "beta.kubernetes.io/instance-type": "cax11",
		"topology.kubernetes.io/region": "nbg1", "topology.kubernetes.io/zone": "nbg1-dc3", "csi.hetzner.cloud/location": "nbg1",
		"instance.hetzner.cloud/provided-by": "cloud", "hcloud/node-group": "pool",
	}
	if diff := cmp.Diff(want, template.Labels); diff != "" {
		t.Error(diff)
	}
	if price := template.HourlyPrice; price < 0.00779 || price > 0.00781 {
		t.Errorf("the price is %v, want 0.0070 for the server and 0.0008 for its address", price)
	}
}

func TestTheTemplateHasALittleLessMemoryThanAKubeletReports(t *testing.T) {
	for serverType, reported := range map[string]int64{"cx23": 3814, "cx33": 7751} {
		template, err := newPool(t, 0, func(s *hetzner.Settings) { s.Groups[0].Type = serverType }).Template(t.Context())
		if got := template.Capacity.Memory().Value() >> 20; err != nil || got > reported || got < reported*98/100 {
			t.Errorf("%s has %dMi, and a kubelet reports %dMi (%v)", serverType, got, reported, err)
		}
	}
}
