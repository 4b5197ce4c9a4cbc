package linode

import (
	"maps"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
)

// resumeWithin is how long a part of an unfinished search may be reused. An old
// one removes nothing wrongly, because each backend is read again before it goes.
const resumeWithin = 15 * time.Minute

// memory is what earlier reads have shown, by the id of a NodeBalancer.
type memory struct {
	mu sync.Mutex
	// serving has those that belong to one of the cluster's Services.
	serving     map[int]bool
	attachments map[int][]linodeclient.Attachment
	unfinished  map[int]reading
}

// reading is all of a NodeBalancer's backends at one time.
type reading struct {
	at       time.Time
	backends []cleanup.Backend
}

func newMemory() *memory {
	return &memory{serving: map[int]bool{}, attachments: map[int][]linodeclient.Attachment{}}
}

// forgetDeleted keeps only what is about one of the account's NodeBalancers.
func (m *memory) forgetDeleted(all []linodeclient.Balancer) {
	exists := idsOf(all)
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.serving, func(id int, _ bool) bool { return !exists[id] })
	maps.DeleteFunc(m.attachments, func(id int, _ []linodeclient.Attachment) bool { return !exists[id] })
}

func (m *memory) noteServing(balancer int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serving[balancer] = true
}

func (m *memory) servingIDs() map[int]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.serving)
}

func (m *memory) attachmentsOf(balancer int) []linodeclient.Attachment {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.attachments[balancer]
}

func (m *memory) setAttachments(balancer int, attached []linodeclient.Attachment) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.attachments[balancer] = attached
}

// keepUnfinished drops a short search, which is better made afresh.
func (m *memory) keepUnfinished(readings map[int]reading) {
	if len(readings) <= fewBalancers {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unfinished = readings
}

func (m *memory) takeUnfinished(since time.Time) map[int]reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	readings := map[int]reading{}
	for id, r := range m.unfinished {
		if time.Since(r.at) < resumeWithin && !r.at.Before(since) {
			readings[id] = r
		}
	}
	m.unfinished = nil
	return readings
}

func idsOf(balancers []linodeclient.Balancer) map[int]bool {
	ids := make(map[int]bool, len(balancers))
	for _, balancer := range balancers {
		ids[balancer.ID] = true
	}
	return ids
}
