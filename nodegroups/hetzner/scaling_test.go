package hetzner_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// prepare leaves the first Start to the test.
func prepare(t *testing.T, groups ...sim.Group) (*rig.Rig, *hetznersim.World, *hetzner.Settings) {
	world := hetznersim.NewWorld(sim.Layout{Groups: groups})
	r := rig.Prepare(t, rig.Options{World: world})
	return r, world, r.Settings.(*hetzner.Settings)
}

func wantFailures(t *testing.T, r *rig.Rig, group string, n int, outOfResources bool, text string) {
	t.Helper()
	failed := r.Failed(group)
	if len(failed) != n {
		t.Fatalf("%d instances failed, want %d: %+v", len(failed), n, failed)
	}
	for _, i := range failed {
		if i.State != nodegroups.Creating || i.Failure.OutOfResources != outOfResources || !strings.Contains(i.Failure.Message, text) {
			t.Errorf("instance %s is %s with %+v", i.ID, i.State, i.Failure)
		}
	}
}

// https://github.com/kubernetes/autoscaler/issues/6240
func TestAPartlySoldOutScaleUpKeepsWhatWorked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, world, _ := prepare(t, sim.Group{Name: "pool", Max: 5})
		world.RefuseCreates("", "", "resource_unavailable")
		world.FailActions("create_server", "", "resource_unavailable")
		r.Start()
		r.Increase("pool", 3)
		// The autoscaler's next loop is ten seconds away.
		time.Sleep(10 * time.Second)
		wantFailures(t, r, "pool", 2, true, "resource_unavailable")
		for _, i := range r.Failed("pool") {
			if err := r.Groups.Delete(t.Context(), "pool", []nodegroups.NodeRef{rig.FailedRef(i.ID)}); err != nil {
				t.Fatal(err)
			}
		}
		r.SettleFully()
		if servers := world.Servers(); r.Target("pool") != 1 || len(r.Instances("pool")) != 1 || len(servers) != 1 || !servers[0].Running {
			t.Errorf("the target is %d, with instances %+v and servers %+v", r.Target("pool"), r.Instances("pool"), servers)
		}
	})
}

// https://github.com/kubernetes/autoscaler/issues/4133
func TestTheAutoscalersReadsCostNoRequest(t *testing.T) {
	idleHour := func(asked bool) (requests int) {
		synctest.Test(t, func(t *testing.T) {
			var groups []sim.Group
			for i := range 10 {
				groups = append(groups, sim.Group{Name: fmt.Sprint("pool", i), Max: 20, Size: 10})
			}
			r, world, _ := prepare(t, groups...)
			r.Start()
			servers := world.Servers()
			for end := time.Now().Add(time.Hour - time.Second); time.Now().Before(end); time.Sleep(10 * time.Second) {
				for i := 0; asked && i < len(servers); i++ {
					s := servers[i]
					g, _ := r.Groups.GroupFor(r.Ref(s))
					_, err := r.Groups.TemplateNode(g.ID)
					if g.ID != s.Group || err != nil || r.Groups.Refresh() != nil || r.Target(g.ID) != 10 || len(r.Instances(g.ID)) != 10 {
						t.Fatalf("%s is in group %q, with template error %v", s.Name, g.ID, err)
					}
				}
			}
			requests = len(r.Wire.Requests())
		})
		return requests
	}
	// Timers that fire together may move one refresh across the hour's end.
	if alone, asked := idleHour(false), idleHour(true); asked > alone+2 || asked > 200 {
		t.Errorf("an hour costs %d requests, and %d with the autoscaler asking", alone, asked)
	}
}

func TestALostReplyMakesExactlyOneServer(t *testing.T) {
	for name, restart := range map[string]bool{"running on": false, "with a restart": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, world, _ := prepare(t, sim.Group{Name: "pool", Max: 5})
				r.Start()
				loseReply(r.Wire, http.MethodPost)
				r.Increase("pool", 1)
				for creates(r.Wire) == 0 {
					time.Sleep(time.Millisecond)
				}
				if restart {
					r.Restart()
				}
				r.Settle()
				if history := world.History(); len(history) != 1 || r.Target("pool") != 1 || r.Instances("pool")[0].State != nodegroups.Running {
					t.Errorf("the history is %+v, and the instances are %+v", history, r.Instances("pool"))
				}
			})
		})
	}
}

// https://github.com/kubernetes/autoscaler/issues/5919
func TestAFullPlacementGroupFailsClearlyAndOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, world, settings := prepare(t, sim.Group{Name: "pool", Max: 20})
		settings.Groups[0].PlacementGroup = hetznersim.PlacementGroup
		for range 9 {
			world.AddServer(hetznersim.Spec{Group: "pool", Placed: true})
		}
		r.Start()
		r.Increase("pool", 3)
		time.Sleep(5 * time.Minute)
		wantFailures(t, r, "pool", 2, true, "placement group spread is full")
		if len(world.Servers()) != 10 || creates(r.Wire) != 1 {
			t.Errorf("%d servers after %d creates", len(world.Servers()), creates(r.Wire))
		}
	})
}

// https://github.com/kubernetes/autoscaler/issues/5757
func TestASlowServerSurvivesAndABrokenOneIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, world, settings := prepare(t, sim.Group{Name: "pool", Max: 5})
		inSubnet(settings)
		settings.Groups[0].CreateTimeout = 15 * time.Minute
		world.SetDuration("create_server", 12*time.Minute)
		world.FailActions("attach_to_network", "", "action_failed")
		r.Start()
		r.Increase("pool", 2)
		time.Sleep(14 * time.Minute)
		wantFailures(t, r, "pool", 1, false, "attach_to_network")
		if servers := world.Servers(); len(servers) != 1 || !servers[0].Running || len(r.Events(event.ScaleUpFailed)) != 1 {
			t.Errorf("the servers are %+v", servers)
		}
		if requests := len(r.Wire.Requests()); requests > 120 {
			t.Errorf("the wait cost %d requests", requests)
		}
	})
}

func TestAServerThatTakesTooLongIsDeletedOnceHetznerLetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, world, settings := prepare(t, sim.Group{Name: "pool", Max: 5})
		inSubnet(settings)
		settings.Groups[0].CreateTimeout = 5 * time.Minute
		world.SetDuration("create_server", 12*time.Minute)
		r.Start()
		r.Increase("pool", 1)
		time.Sleep(6 * time.Minute)
		wantFailures(t, r, "pool", 1, false, "")
		r.Until("the server to go", func() bool { return len(world.Servers()) == 0 })
	})
}

// https://github.com/kubernetes/autoscaler/issues/7210
func TestARetiredServerTypeStopsOnlyItsOwnGrowth(t *testing.T) {
	for name, delisted := range map[string]bool{"deprecated": false, "delisted": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, world, settings := prepare(t, sim.Group{Name: "old", Max: 5, Size: 2}, sim.Group{Name: "new", Max: 5})
				settings.Groups[1].Type = "cpx22"
				world.RetireType("cx23", delisted)
				r.Start()
				r.Delete("old", r.Servers("old")[0])
				r.Increase("old", 1)
				r.Increase("new", 2)
				r.Settle()
				wantFailures(t, r, "old", 1, false, "server type")
				if node, err := r.Groups.TemplateNode("old"); err != nil || node.Status.Capacity.Cpu().Value() != 2 {
					t.Errorf("the template is %v, %v", node, err)
				}
				if len(r.Servers("old")) != 1 || len(r.Servers("new")) != 2 {
					t.Errorf("the servers are %+v", world.Servers())
				}
			})
		})
	}
}

func TestAnEmptyGroupsTemplateFitsOnlyWhatARealNodeWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _, settings := prepare(t, sim.Group{Name: "pool", Max: 5})
		settings.Groups[0].Reserved = map[string]string{"memory": "600Mi"}
		r.Start()
		node, err := r.Groups.TemplateNode("pool")
		if err != nil {
			t.Fatal(err)
		}
		for pod, want := range map[string]bool{"3600Mi": false, "2800Mi": true} {
			if free := node.Status.Allocatable.Memory(); (free.Cmp(resource.MustParse(pod)) >= 0) != want {
				t.Errorf("%s is allocatable; a pod of %s should fit: %v", free, pod, want)
			}
		}
	})
}

// https://github.com/kube-hetzner/terraform-hcloud-kube-hetzner/issues/755
func TestAnotherClustersServerIsIgnoredAndReported(t *testing.T) {
	for adopt, members := range map[bool]int{false: 1, true: 2} {
		synctest.Test(t, func(t *testing.T) {
			r, world, settings := prepare(t, sim.Group{Name: "pool", Max: 5})
			settings.ClusterLabel, settings.AdoptUnlabelled = "cluster=prod", adopt
			world.AddServer(hetznersim.Spec{Group: "pool", Labels: map[string]string{"cluster": "prod"}})
			world.AddServer(hetznersim.Spec{Group: "pool"})
			theirs := world.AddServer(hetznersim.Spec{Group: "pool", Labels: map[string]string{"cluster": "test"}})
			r.Start()
			if err := r.Groups.Delete(t.Context(), "pool", []nodegroups.NodeRef{rig.UnregisteredRef(theirs.ProviderID)}); err == nil {
				t.Error("its deletion was accepted")
			}
			time.Sleep(5 * time.Minute)
			reported := slices.ContainsFunc(r.Events(), func(e event.Event) bool {
				return e.Warning && strings.Contains(e.Message, theirs.Name) && strings.Contains(e.Message, "cluster=test")
			})
			if r.Target("pool") != members || len(world.Servers()) != 3 || !reported {
				t.Errorf("the target is %d, %d servers exist, reported: %v", r.Target("pool"), len(world.Servers()), reported)
			}
		})
	}
}

func TestOnALowBudgetDeletionsGoOnAndCreationsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, world, _ := prepare(t, sim.Group{Name: "pool", Max: 20, Size: 2})
		r.Start()
		world.SetBudget(0)
		time.Sleep(70 * time.Second)
		r.Increase("pool", 10)
		r.Delete("pool", r.Servers("pool")[0])
		time.Sleep(3 * time.Minute)
		if len(world.Servers()) != 1 || len(world.Routes()) != 1 || len(world.Backends()) != 1 || creates(r.Wire) > 0 {
			t.Fatalf("servers %v, routes %v, targets %v", world.Servers(), world.Routes(), world.Backends())
		}
		r.Settle()
		if len(world.Servers()) != 11 || creates(r.Wire) != 10 {
			t.Errorf("%d servers after %d creates", len(world.Servers()), creates(r.Wire))
		}
	})
}
