package openstack_test

import (
	"slices"
	"sync"
	"time"

	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

// The most simulated time that a repair may take. The lab's real time is only
// logged, because it depends on how busy the machine is.
const (
	ruleRepairTime   = 15 * time.Second
	memberRepairTime = 30 * time.Second
)

const samplePeriod = 500 * time.Millisecond

func (s *scene) await(what string, holds func() bool) {
	s.t.Helper()
	await(s.t, what, samplePeriod, holds)
}

// either picks a time by back end. Simulated time is free, and real time is not.
func (s *scene) either(simulated, actual time.Duration) time.Duration {
	if s.Sim != nil {
		return simulated
	}
	return actual
}

// linger gives anything that should not happen the time to.
func (s *scene) linger() { time.Sleep(s.either(10*time.Minute, 20*time.Second)) }

func (s *scene) wantWithin(limit, took time.Duration, what string) {
	s.t.Helper()
	s.t.Logf("%s: %v", what, took.Round(100*time.Millisecond))
	if s.Sim != nil && took > limit {
		s.t.Errorf("that is more than %v", limit)
	}
}

// settle waits until each Node that should be is a member, and OCCM's last
// sync has had time to end.
func (s *scene) settle() {
	s.t.Helper()
	s.awaitMembers()
	(&balancer{s.site, s.balancerID}).awaitActive()
	time.Sleep(s.either(time.Minute, 10*time.Second))
}

func (s *scene) awaitMembers() {
	s.t.Helper()
	s.await("the members are the Nodes", func() bool {
		members, wanted := s.members(), 0
		for _, node := range s.nodes() {
			if node.Condemned || node.Labels.Has(exclusionLabel) {
				continue
			}
			wanted++
			if !slices.ContainsFunc(members, func(m member) bool { return node.Has(m.Address) }) {
				return false
			}
		}
		return len(members) == wanted
	})
}

// outages records each time that the node port's rule is deleted. A rule that is
// made again has a new id, so even an outage between two samples shows.
type outages struct {
	mu sync.Mutex
	// ended has the time from the last sight of each rule to the first of the next.
	ended []time.Duration
	// current is the rule that was last seen, and out is set while there is none.
	current  string
	lastSeen time.Time
	out      bool
}

// watchRule samples until the test ends.
func (s *scene) watchRule() *outages {
	o := &outages{current: nodePortRules(s.rules())[0].ID, lastSeen: time.Now()}
	var sampler sync.WaitGroup
	s.t.Cleanup(sampler.Wait)
	sampler.Go(func() {
		for ; s.t.Context().Err() == nil; time.Sleep(samplePeriod) {
			asked := time.Now()
			rules, err := openstackclient.List[rule](s.neutron.ctx, s.neutron.service, s.rulesQuery(), "security-group-rules")
			if err != nil {
				s.t.Errorf("sampling the rules: %v", err)
				return
			}
			o.note(asked, nodePortRules(rules))
		}
	})
	return o
}

func (o *outages) note(asked time.Time, rules []rule) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.out = len(rules) == 0
	if o.out {
		return
	}
	if rules[0].ID != o.current {
		o.ended = append(o.ended, time.Since(o.lastSeen))
	}
	o.current, o.lastSeen = rules[0].ID, asked
}

// state returns the lengths of the outages that are over, and whether one lasts.
func (o *outages) state() (ended []time.Duration, out bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.ended), o.out
}
