package ccm

import (
	"fmt"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
)

const pollPeriod = 200 * time.Millisecond

// await waits until the condition returns nil, and says how long that took.
func (s *scene) await(condition func() error) time.Duration {
	s.t.Helper()
	patience := s.either(30*time.Minute, 4*time.Minute)
	for start := time.Now(); ; time.Sleep(pollPeriod) {
		err := condition()
		if err == nil {
			return time.Since(start)
		}
		if time.Since(start) > patience {
			s.t.Fatalf("after %v: %v", patience, err)
		}
	}
}

// within is await with a limit in simulated time. Real time is only logged,
// because it depends on how busy the machine is.
func (s *scene) within(limit time.Duration, what string, condition func() error) {
	s.t.Helper()
	took := s.await(condition)
	s.t.Logf("%s after %v", what, took.Round(100*time.Millisecond))
	if s.simulatedTime && took > limit {
		s.t.Errorf("that is more than %v", limit)
	}
}

// stays checks that the condition holds all through a period.
func (s *scene) stays(period time.Duration, condition func() error) {
	s.t.Helper()
	for start := time.Now(); time.Since(start) <= period; time.Sleep(pollPeriod) {
		if err := condition(); err != nil {
			s.t.Fatalf("after %v: %v", time.Since(start), err)
		}
	}
}

// awaitEvent returns the first of tidyscale's Events with that reason.
func (s *scene) awaitEvent(reason event.Reason) event.Event {
	s.t.Helper()
	s.await(func() error {
		if len(s.events(reason)) == 0 {
			return fmt.Errorf("there is no %s Event", reason)
		}
		return nil
	})
	return s.events(reason)[0]
}

// awaitInitialized waits until the machines' Nodes have a provider ID.
func (s *scene) awaitInitialized(servers ...sim.Server) {
	s.t.Helper()
	s.awaitEach(servers, "has no Node with a provider ID", func(server sim.Server) bool {
		node := s.node(server)
		return node != nil && node.ProviderID != ""
	})
}

func (s *scene) awaitGone(servers ...sim.Server) {
	s.t.Helper()
	s.awaitEach(servers, "still exists", func(server sim.Server) bool { return !holds(s.Servers(), server) })
}

func (s *scene) awaitNodeGone(servers ...sim.Server) {
	s.t.Helper()
	s.awaitEach(servers, "still has a Node", func(server sim.Server) bool { return s.node(server) == nil })
}

func (s *scene) awaitEach(servers []sim.Server, complaint string, done func(sim.Server) bool) {
	s.t.Helper()
	s.await(func() error {
		for _, server := range servers {
			if !done(server) {
				return fmt.Errorf("%s %s", server.Name, complaint)
			}
		}
		return nil
	})
}
