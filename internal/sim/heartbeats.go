package sim

import "time"

// Heartbeats tells a stand-in for the kubelets when a Node's Ready condition
// changes. The zero value knows no machine.
type Heartbeats struct {
	byMachine map[string]*heartbeat
}

type heartbeat struct {
	last  time.Time
	ready bool
}

// Reported records the condition that a machine's Node now has.
func (h *Heartbeats) Reported(id string, ready bool) {
	if h.byMachine == nil {
		h.byMachine = map[string]*heartbeat{}
	}
	h.byMachine[id] = &heartbeat{last: time.Now(), ready: ready}
}

// Changes returns the new condition of each machine whose Node has the wrong
// one. A Node stays Ready for the grace period after its machine has stopped.
func (h *Heartbeats) Changes(servers []Server, grace time.Duration) map[string]bool {
	running := map[string]bool{}
	for _, server := range servers {
		running[server.ID] = server.Running
	}
	changes := map[string]bool{}
	for id, beat := range h.byMachine {
		switch {
		case running[id] && beat.ready:
			beat.last = time.Now()
		case running[id]:
			changes[id] = true
		case beat.ready && time.Since(beat.last) >= grace:
			changes[id] = false
		}
	}
	return changes
}
