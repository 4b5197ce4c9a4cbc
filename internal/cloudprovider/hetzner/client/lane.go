package hetznerclient

import (
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/semaphore"
)

// lane queues the changes of one network or load balancer, each of which takes
// only one at a time.
type lane struct {
	lock *semaphore.Weighted
	// free is when the last change should be over. The lock guards it.
	free time.Time

	mu sync.Mutex
	// changes counts the one that holds the lock and those that wait for it.
	changes int
	// putOff holds the actions that count on a later one's poll, and when each should be over.
	putOff map[*action]time.Time
}

func (l *lane) enter() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changes++
}

// leave ends a change's turn. If the last in the queue was refused or called
// off, it has no poll to share, so the actions before it get their own back.
func (l *lane) leave(all *actions) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changes--
	if l.changes > 0 {
		return
	}
	for a, over := range l.putOff {
		all.pollBy(a, over)
	}
	clear(l.putOff)
}

func (l *lane) othersQueued() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changes > 1
}

func (l *lane) putOffPoll(a *action, over time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.putOff[a] = over
}

// sharePoll notes that a new action's poll will answer for those before it.
func (l *lane) sharePoll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.putOff)
}

type lanes struct {
	mu         sync.Mutex
	byResource map[hcloud.ActionResource]*lane
}

func (l *lanes) of(resource hcloud.ActionResource) *lane {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byResource == nil {
		l.byResource = map[hcloud.ActionResource]*lane{}
	}
	if l.byResource[resource] == nil {
		l.byResource[resource] = &lane{lock: newLock(), putOff: map[*action]time.Time{}}
	}
	return l.byResource[resource]
}
