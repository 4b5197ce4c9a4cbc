package reliability

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func uncordon(n *machine.Node) { n.Condemned = false }

// inspect checks what must hold at every moment.
func (tr *trial) inspect() {
	tr.Mirror.Sync()
	servers, routes, backends := tr.World.Servers(), tr.World.Routes(), tr.World.Backends()
	for _, route := range tr.foreign {
		if !slices.Contains(routes, route) {
			tr.violated("the foreign route %v was removed", route)
		}
	}
	for _, s := range servers {
		node := tr.Cluster.Node(s.Name)
		hasBackend := slices.ContainsFunc(backends, func(b sim.Backend) bool { return b.Reaches(s) })
		was, known := tr.joined[s.ID]
		if !known && node != nil && node.ProviderID == s.ProviderID {
			own := slices.DeleteFunc(slices.Clone(routes), func(r sim.Route) bool {
				return r.Gateway != s.IP || !slices.Contains(node.PodCIDRs, r.Destination)
			})
			tr.checkInheritance(s, routes)
			tr.joined[s.ID] = tenure{server: s, since: time.Now(), routes: own, backend: hasBackend}
		}
		for _, route := range was.routes {
			if !slices.Contains(routes, route) {
				tr.violated("the route %v of the live machine %s was removed", route, s.Name)
			}
		}
		if _, asked := tr.asked[s.ID]; was.backend && !hasBackend && !asked && time.Since(was.since) > time.Minute {
			tr.violated("the backend of the live machine %s was removed", s.Name)
		}
	}
	for _, group := range tr.Groups.Groups() {
		tr.inspectGroup(group)
	}
}

// checkInheritance holds a new machine to having no route of a former owner
// of its address. Only trouble may use up the time that it waits for that, and
// nothing can be made to wait for a change from outside.
func (tr *trial) checkInheritance(heir sim.Server, routes []sim.Route) {
	born := tr.World.History()[slices.IndexFunc(tr.World.History(), func(c sim.Change) bool { return c.Server.ID == heir.ID })].At
	if tr.grown || tr.troubled && born.Sub(tr.firstIncrease) >= createWait {
		return
	}
	for id, was := range tr.joined {
		for _, route := range was.routes {
			if !tr.destroyed[id] && route.Gateway == heir.IP && (slices.Contains(routes, route) || tr.weather.lastRouted(route).After(born)) {
				tr.violated("machine %s inherited the route %v", heir.Name, route)
			}
		}
	}
}

// inspectGroup checks the replies that the autoscaler's loop depends on.
func (tr *trial) inspectGroup(group nodegroups.Group) {
	status := tr.Groups.Status()
	g := status[slices.IndexFunc(status, func(g nodegroups.GroupStatus) bool { return g.ID == group.ID })]
	units, ids := 0, map[string]bool{}
	for _, i := range g.Instances {
		if i.State != nodegroups.Deleting {
			units++
		}
		if ids[i.ID] || i.ID == "" {
			tr.violated("group %s lists the id %q twice, or an empty one", g.ID, i.ID)
		}
		ids[i.ID] = true
		if i.Failure != nil && (i.Node != "" || i.State != nodegroups.Creating || i.Failure.Code == "") {
			tr.violated("the failure of %s would be ignored or get a node deleted: %+v", i.ID, i)
		}
	}
	if units != g.Target {
		tr.violated("group %s has a target of %d and lists %d instances", g.ID, g.Target, units)
	}
	if g.Frozen != "" && !tr.meddled() {
		tr.violated("group %s froze with nobody else at work: %s", g.ID, g.Frozen)
	}
}

// conclude ends all faults, and checks that everything settles, is as it was
// asked for, and then goes quiet.
func (tr *trial) conclude() error {
	tr.weather.brew(storm{}, 0)
	tr.Cluster.SetDown(false)
	tr.World.SoldOut(false)
	for deadline, calm := time.Now().Add(time.Hour), 0; calm < 3; tr.wait(30 * time.Second) {
		calm++
		if !tr.settled() {
			calm = 0
		}
		if time.Now().After(deadline) {
			tr.violated("not settled an hour after the last fault: %+v", tr.Engine.Status())
			return errors.Join(tr.violations...)
		}
	}
	tr.weather.arrange(crash{})
	tr.checkOnlyNamedMachinesWent()
	tr.checkWorkWasDoneOnce()
	tr.checkNothingIsLeft()
	tr.checkQuiet()
	return errors.Join(tr.violations...)
}

// settled plays the autoscaler and the operator, and reports whether they and
// tidyscale have nothing left to do.
func (tr *trial) settled() bool {
	status := tr.Engine.Status()
	settled := len(status.Troubles) == 0 && !slices.ContainsFunc(status.Cleanup, func(c cleanup.Status) bool { return len(c.Work) > 0 })
	for _, g := range status.Groups {
		if g.Frozen != "" {
			_ = tr.Groups.Release(tr.t.Context(), g.ID)
		}
		moving := slices.ContainsFunc(g.Instances, func(i nodegroups.Instance) bool { return i.State != nodegroups.Running })
		settled = settled && g.Frozen == "" && g.Trouble == "" && len(g.Work) == 0 && !moving
	}
	for _, g := range groups {
		tr.deleteFailed(g.Name)
	}
	return settled
}

func (tr *trial) checkOnlyNamedMachinesWent() {
	unnamed := 0
	for _, change := range tr.World.History() {
		s := change.Server
		if _, asked := tr.asked[s.ID]; !change.Deleted || asked || tr.destroyed[s.ID] {
			continue
		}
		// A machine that failed or was cancelled goes unnamed, and may join while
		// its deletion is on its way.
		was, joined := tr.joined[s.ID]
		old := slices.ContainsFunc(tr.initial, func(i sim.Server) bool { return i.ID == s.ID })
		if joined {
			unnamed++
		}
		if old || joined && (unnamed > tr.cancelled || change.At.Sub(was.since) > 10*time.Minute) {
			tr.violated("machine %s was deleted, and nobody named it", s.Name)
		}
	}
}

func (tr *trial) checkWorkWasDoneOnce() {
	servers := tr.World.Servers()
	created, deleted := 0, 0
	for _, change := range tr.World.History() {
		_, asked := tr.asked[change.Server.ID]
		switch old := slices.ContainsFunc(tr.initial, func(i sim.Server) bool { return i.ID == change.Server.ID }); {
		case change.Deleted && asked:
			deleted++
		case !change.Deleted && !old:
			created++
		}
	}
	// A cloud may replace a machine that was destroyed.
	if created > tr.bought+len(tr.destroyed) {
		tr.violated("%d machines were created for the %d that were asked for", created, tr.bought)
	}
	if most := len(tr.initial) + tr.bought - deleted; len(servers) > most+len(tr.destroyed) {
		tr.violated("%d machines exist, and at most %d were asked for", len(servers), most)
	}
	if least := len(tr.initial) + tr.owed - tr.cancelled - deleted - len(tr.destroyed); len(servers) < least {
		tr.violated("%d machines exist, and %d were asked for", len(servers), least)
	}
	for _, s := range servers {
		if tr.asked[s.ID] && (!tr.calledOff(s) || !tr.excusable()) {
			tr.violated("machine %s was never deleted", s.Name)
		}
	}
	for _, g := range groups {
		// An empty group of one-node pools is no longer listed.
		target, _ := tr.Groups.TargetSize(tr.ID(g.Name))
		if have := len(tr.Servers(g.Name)); target != have {
			tr.violated("group %s has a target of %d and %d machines", g.Name, target, have)
		}
	}
}

// calledOff reports whether the operator was told that a machine stays.
func (tr *trial) calledOff(s sim.Server) bool {
	return slices.ContainsFunc(tr.Events(event.DeletionFailed), func(e event.Event) bool { return strings.Contains(e.Message, s.ID) })
}

func (tr *trial) checkNothingIsLeft() {
	servers, routes, backends := tr.World.Servers(), tr.World.Routes(), tr.World.Backends()
	for id, was := range tr.joined {
		s := was.server
		hasBackend := slices.ContainsFunc(backends, func(b sim.Backend) bool { return b.Reaches(s) })
		if slices.ContainsFunc(servers, func(live sim.Server) bool { return live.ID == id }) {
			if node := tr.Cluster.Node(s.Name); was.backend && !hasBackend || node != nil && node.Condemned {
				tr.violated("machine %s stayed, and is not back in service", s.Name)
			}
			continue
		}
		// What others deleted while tidyscale was down is the sweep's to find.
		if !tr.asked[id] || tr.destroyed[id] {
			continue
		}
		if i := slices.IndexFunc(routes, func(r sim.Route) bool { return slices.Contains(was.routes, r) }); i >= 0 {
			tr.violated("the route %v outlived machine %s", routes[i], s.Name)
		}
		reused := slices.ContainsFunc(tr.World.History(), func(c sim.Change) bool {
			return c.Server.IP == s.IP && c.Server.ID != id && c.At.After(was.since)
		})
		// A long storm can use up the time for a backend that then can't be removed.
		stuck := tr.weather.stormTime() >= 2*time.Minute && len(tr.Events(event.LeftoverStuck)) > 0
		if hasBackend && !reused && !stuck {
			tr.violated("a backend outlived machine %s", s.Name)
		}
	}
}

// checkQuiet holds a settled tidyscale to no change and few reads.
func (tr *trial) checkQuiet() {
	const (
		watch          = 3 * time.Minute
		readsPerMinute = 60
	)
	before := len(tr.Wire.Requests())
	time.Sleep(watch)
	requests := tr.Wire.Requests()[before:]
	for _, r := range requests {
		if changes(r.Method, r.Path) {
			tr.violated("%s %s after everything had settled", r.Method, r.Path)
		}
	}
	if len(requests) > readsPerMinute*int(watch.Minutes()) {
		tr.violated("%d requests in %v after everything had settled", len(requests), watch)
	}
}

// explain adds what led to a violation.
func (tr *trial) explain(violations error) error {
	if violations == nil {
		return nil
	}
	var story []string
	for _, r := range tr.Wire.Requests() {
		if changes(r.Method, r.Path) {
			story = append(story, fmt.Sprint(r.At.Format(time.TimeOnly), " ", r.Method, " ", r.Path))
		}
	}
	for _, c := range tr.World.History() {
		story = append(story, fmt.Sprintf("%s machine %s %s %s deleted=%t", c.At.Format(time.TimeOnly), c.Server.Name, c.Server.ID, c.Server.IP, c.Deleted))
	}
	slices.Sort(story)
	for _, e := range tr.Events() {
		if e.Reason != event.GroupTrouble {
			story = append(story, fmt.Sprintf("%s %s%s: %s", e.Reason, e.Group, e.Hook, e.Message))
		}
	}
	return fmt.Errorf("%w\n\n%s", violations, strings.Join(story, "\n"))
}
