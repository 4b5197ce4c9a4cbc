package cleanup

import (
	"maps"
	"sync"
	"time"
)

// removalsAtOnce lets an adapter confirm several removals with one request, and
// is few enough that the last of them doesn't wait for long.
const removalsAtOnce = 10

// lane names what a removal changes, and says how many may do so at once. A load
// balancer or a route table takes one change at a time, and never holds up another.
type lane struct {
	name  string
	width int
}

func laneOf(l Leftover) lane {
	switch {
	case l.Backend != nil:
		// In strict order, so that one machine leaves all its load balancers first.
		return lane{l.Backend.Balancer, 1}
	case l.Route != nil:
		return lane{l.Route.Table, removalsAtOnce}
	}
	return lane{"", removalsAtOnce}
}

// queue is one hook's work in progress: which machines are in a step, and the
// order of their removals.
type queue struct {
	mu       sync.Mutex
	machines map[string]*queued
	// last has, for each lane, the latest removals. A new one waits for the oldest.
	last map[lane][]*removal
}

// queued is one machine's history in a queue.
type queued struct {
	busy bool
	// changed is when it last entered or left a step.
	changed time.Time
	// credited is up to when its time has been accounted for.
	credited time.Time
	// lanes counts its unfinished removals in each.
	lanes map[lane]int
	// credit is the time that it has spent waiting for removals that worked.
	credit time.Duration
}

// removal is one leftover's place in its lane.
type removal struct {
	machineID string
	lane      lane
	// ahead is closed when it may start, and done when it has ended.
	ahead <-chan struct{}
	done  chan struct{}
}

func newQueue() *queue {
	return &queue{machines: map[string]*queued{}, last: map[lane][]*removal{}}
}

// enter notes that a step has begun for a machine, and leave that it has ended.
func (q *queue) enter(machineID string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.machines[machineID] == nil {
		q.machines[machineID] = &queued{lanes: map[lane]int{}}
	}
	m := q.machines[machineID]
	// A step that only reads again goes on with the same wait.
	if time.Since(m.changed) >= firstRetry {
		m.credited = time.Now()
	}
	m.busy, m.changed = true, time.Now()
}

func (q *queue) leave(machineID string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	m := q.machines[machineID]
	m.busy, m.changed = false, time.Now()
}

// add puts a removal at the end of its lane.
func (q *queue) add(l Leftover) *removal {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := &removal{machineID: l.MachineID, lane: laneOf(l), done: make(chan struct{})}
	last := q.last[r.lane]
	if len(last) == r.lane.width {
		r.ahead, last = last[0].done, last[1:]
	}
	q.last[r.lane] = append(last, r)
	q.machines[r.machineID].lanes[r.lane]++
	return r
}

// awaitTurn gives up at stale, so that a lane which is stuck doesn't keep a machine
// from the new read that its other lanes need.
func (r *removal) awaitTurn(stale time.Time) {
	if r.ahead == nil {
		return
	}
	select {
	case <-r.ahead:
	case <-time.After(time.Until(stale)):
	}
}

// passOn lets the next removal start, but never before those ahead have ended.
func (r *removal) passOn() {
	if r.ahead != nil {
		<-r.ahead
	}
	close(r.done)
}

// end takes a removal off its lane. If it worked, no machine in that lane has lost
// the time that it took.
func (q *queue) end(r *removal, worked bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, laneInUse := time.Now(), false
	for id, m := range q.machines {
		if worked && m.lanes[r.lane] > 0 {
			m.credit += now.Sub(m.credited)
			m.credited = now
		}
		if id == r.machineID {
			m.lanes[r.lane]--
		}
		laneInUse = laneInUse || m.lanes[r.lane] > 0
	}
	if !laneInUse {
		delete(q.last, r.lane)
	}
}

// busy returns the machines that are in a step.
func (q *queue) busy() map[string]bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	busy := map[string]bool{}
	for id, m := range q.machines {
		if m.busy {
			busy[id] = true
		}
	}
	return busy
}

func (q *queue) history(machineID string) queued {
	q.mu.Lock()
	defer q.mu.Unlock()
	if m := q.machines[machineID]; m != nil {
		return queued{changed: m.changed, credit: m.credit}
	}
	return queued{}
}

func (q *queue) lastBusy(machineID string) time.Time { return q.history(machineID).changed }

func (q *queue) credit(machineID string) time.Duration { return q.history(machineID).credit }

// forget drops the history of the idle machines for which keep is false.
func (q *queue) forget(keep func(machineID string) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	maps.DeleteFunc(q.machines, func(id string, m *queued) bool { return !m.busy && !keep(id) })
}
