package conformance

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// foreignRange has no pods in it, so a route to it is somebody else's.
var foreignRange = netip.MustParsePrefix("172.30.0.0/24")

// departure is a cluster in which every machine has a backend and a pod route,
// and one is about to leave.
type departure struct {
	*stage
	leaver    sim.Server
	footprint cleanup.Departure
	// hosts includes the leaver.
	hosts []cleanup.Host
	// routes are those that must outlast the leaver.
	routes []sim.Route
}

func (s *stage) departure() *departure {
	d := &departure{stage: s, leaver: s.servers(subject)[1]}
	for i, server := range s.world.Servers() {
		pods := netip.MustParsePrefix(fmt.Sprintf("10.42.%d.0/24", i))
		host := cleanup.Host{Machine: s.describe(server), Node: &machine.Node{
			Name: server.Name, ProviderID: server.ProviderID, SystemUUID: server.SystemUUID, Ready: true,
			InternalIPs: []netip.Addr{server.IP}, PodCIDRs: []netip.Prefix{pods},
			Labels: machine.PackLabels(server.Labels), Annotations: map[string]string{},
		}}
		for _, key := range s.account.NodeAnnotations {
			if value, ok := server.Annotations[key]; ok {
				host.Node.Annotations[key] = value
			}
		}
		d.hosts = append(d.hosts, host)
		s.world.AddBackend(server)
		route := sim.Route{Destination: pods, Gateway: server.IP}
		if server.ID == d.leaver.ID {
			d.footprint = journalled(s, cleanup.Departure{Machine: host.Machine, Node: host.Node, Group: subject, Began: time.Now()})
			s.world.AddRoute(route)
			route.Destination = foreignRange
		}
		if s.world.AddRoute(route) {
			d.routes = append(d.routes, route)
		}
	}
	return d
}

// journalled returns what is left of a value after a restart.
func journalled[T any](s *stage, value T) (restored T) {
	text, err := json.Marshal(value)
	s.must(err)
	s.must(json.Unmarshal(text, &restored))
	return restored
}

func (d *departure) hooks() []cleanup.Hook {
	cloud := d.account.Cloud
	hooks := slices.Clone(cloud.Hooks)
	if cloud.Balancers != nil {
		hooks = append(hooks, cleanup.Backends(cloud))
	}
	if cloud.Router != nil {
		hooks = append(hooks, cleanup.Routes(cloud))
	}
	return hooks
}

func (d *departure) survey(step cleanup.Step) cleanup.Survey {
	var staying []*machine.Node
	for _, host := range d.hosts {
		if host.Machine.ID != d.leaver.ID {
			staying = append(staying, host.Node)
		}
	}
	return cleanup.Survey{Cloud: d.account.Cloud.Name, Step: step, Departures: []cleanup.Departure{d.footprint}, Live: machine.NewNodes(staying)}
}

// find also checks that finding is a dry run, and gives the same keys each time.
func (d *departure) find(hook cleanup.Hook, step cleanup.Step) []cleanup.Leftover {
	d.Helper()
	writes := d.writes()
	found, err := hook.Find(d.Context(), d.survey(step))
	d.must(err)
	again, err := hook.Find(d.Context(), d.survey(step))
	d.must(err)
	d.same("keys on a second read", keys(again), keys(found))
	if d.writes() != writes {
		d.Errorf("hook %s wrote while finding", hook.Name())
	}
	for i, l := range found {
		if l.Key == "" || l.What == "" || l.MachineID != d.leaver.ID || slices.Contains(keys(found[:i]), l.Key) {
			d.Errorf("leftover %+v needs a key of its own, a description and the leaver's id", l)
		}
	}
	return journalled(d.stage, found)
}

func keys(leftovers []cleanup.Leftover) []string {
	return each(leftovers, func(l cleanup.Leftover) string { return l.Key })
}

// clean runs one step of every hook, with remove for each leftover.
func (d *departure) clean(step cleanup.Step, remove func(cleanup.Hook, cleanup.Leftover)) {
	for _, hook := range d.hooks() {
		for _, l := range d.find(hook, step) {
			if !l.Later {
				remove(hook, l)
			}
		}
	}
}

// backendsAre checks that each of these machines is a backend once, and nothing else is.
func (s *stage) backendsAre(servers []sim.Server) {
	s.Helper()
	s.same("backends", each(s.world.Backends(), func(backend sim.Backend) string {
		if i := slices.IndexFunc(servers, backend.Reaches); i >= 0 {
			return servers[i].ID
		}
		return fmt.Sprint(backend)
	}), ids(servers))
}

func (d *departure) staying() []sim.Server {
	return slices.DeleteFunc(d.world.Servers(), func(server sim.Server) bool { return server.ID == d.leaver.ID })
}

func (d *departure) onlyPodRoutesWent() {
	d.Helper()
	text := func(route sim.Route) string { return fmt.Sprint(route) }
	d.same("routes", each(d.world.Routes(), text), each(d.routes, text))
}

// depart takes the leaver through every step, and checks what is left.
func (d *departure) depart(remove func(cleanup.Hook, cleanup.Leftover)) {
	routes := len(d.world.Routes())
	d.clean(cleanup.Before, remove)
	d.backendsAre(d.staying())
	if len(d.world.Routes()) != routes {
		d.Error("a route went before its machine")
	}
	d.destroy(d.leaver)
	d.restart()
	d.clean(cleanup.After, remove)
	d.clean(cleanup.Recheck, func(hook cleanup.Hook, l cleanup.Leftover) { d.Errorf("hook %s left %s", hook.Name(), l.What) })
	d.backendsAre(d.staying())
	d.onlyPodRoutesWent()
}

func TestWhatPointedAtAMachineGoesAndRemovingItAgainSucceeds(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		s.departure().depart(func(hook cleanup.Hook, l cleanup.Leftover) {
			s.must(hook.Remove(s.Context(), l))
			s.must(hook.Remove(s.Context(), l))
		})
	})
}

// despite repeats an action whose first write meets with a mishap.
func (s *stage) despite(mishap sim.Mishap, action func() error) {
	s.Helper()
	s.spoilNextWrite(mishap)
	s.eventually("success", func() bool {
		err := action()
		if !fault.Is(err, fault.OutcomeUnknown) && !fault.Is(err, fault.TryLater) {
			s.must(err)
		}
		return err == nil
	})
}

func onEachMishap(t *testing.T, test func(*stage, sim.Mishap)) {
	for name, mishap := range mishaps {
		for _, mishap.Delivered = range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/delivered=%t", name, mishap.Delivered), func(t *testing.T) {
				onEach(t, adapters, usual, func(s *stage) { test(s, mishap) })
			})
		}
	}
}

func TestARemovalWithNoReplyCanBeRepeated(t *testing.T) {
	onEachMishap(t, func(s *stage, mishap sim.Mishap) {
		s.departure().depart(func(hook cleanup.Hook, l cleanup.Leftover) {
			s.despite(mishap, func() error { return hook.Remove(s.Context(), l) })
		})
	})
}

func TestWhatWasTakenFromAMachineThatStaysComesBackOnce(t *testing.T) {
	onEachMishap(t, func(s *stage, mishap sim.Mishap) {
		s.departure().clean(cleanup.Before, func(hook cleanup.Hook, l cleanup.Leftover) {
			if restorer, ok := hook.(cleanup.Restorer); ok {
				s.must(hook.Remove(s.Context(), l))
				s.despite(mishap, func() error { return restorer.Restore(s.Context(), l) })
				s.must(restorer.Restore(s.Context(), l))
			}
		})
		s.backendsAre(s.world.Servers())
	})
}

func TestLeftoversOfAMachineThatSomeoneElseDeletedGoOrAreStuck(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		d := s.departure()
		s.destroy(d.leaver)
		remaining := d.staying()
		d.clean(cleanup.After, func(hook cleanup.Hook, l cleanup.Leftover) {
			if err := hook.Remove(s.Context(), l); l.Backend != nil && fault.Is(err, fault.Permanent) {
				remaining = append(remaining, d.leaver)
			} else {
				s.must(err)
			}
		})
		s.backendsAre(remaining)
		d.onlyPodRoutesWent()
	})
}

func TestManyLeftoversCanBeRemovedAtOnce(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		d := s.departure()
		s.wire.SetLatency(100 * time.Millisecond)
		survey := cleanup.Survey{Cloud: s.account.Cloud.Name}
		for _, host := range d.hosts {
			survey.Departures = append(survey.Departures, cleanup.Departure{Machine: host.Machine, Node: host.Node})
		}
		removeAll := func(step cleanup.Step) {
			survey.Step = step
			var removals sync.WaitGroup
			defer removals.Wait()
			for _, hook := range d.hooks() {
				found, err := hook.Find(s.Context(), survey)
				s.must(err)
				for _, l := range slices.DeleteFunc(found, func(l cleanup.Leftover) bool { return l.Later }) {
					removals.Go(func() {
						if err := hook.Remove(s.Context(), l); err != nil {
							s.Errorf("%s: %v", l.What, err)
						}
					})
				}
			}
		}
		removeAll(cleanup.Before)
		s.backendsAre(nil)
		for _, server := range s.world.Servers() {
			s.destroy(server)
		}
		removeAll(cleanup.After)
		d.routes = slices.DeleteFunc(d.routes, func(route sim.Route) bool { return route.Destination != foreignRange })
		d.onlyPodRoutesWent()
	})
}

func TestAHookFindsEverythingOrFails(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		d := s.departure()
		for _, step := range []cleanup.Step{cleanup.Before, cleanup.After} {
			for i, hook := range d.hooks() {
				whole := keys(d.find(hook, step))
				s.spoilEachRead(func() {
					if found, err := d.hooks()[i].Find(s.Context(), d.survey(step)); err == nil {
						s.same(hook.Name(), keys(found), whole)
					}
				})
			}
			if step == cleanup.Before {
				s.destroy(d.leaver)
			}
		}
	})
}
