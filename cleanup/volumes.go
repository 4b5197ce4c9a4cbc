package cleanup

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

// If a machine goes while a volume is attached, Kubernetes waits six minutes before
// it gives the volume to the next pod. So a deletion waits for the CSI driver. The wait
// is not journalled: a new process simply looks again.

// volumeReader is the part of a [Cluster] that the wait needs.
type volumeReader interface {
	// DetachingVolumes returns, by Node, the attached volumes that no remaining pod uses.
	DetachingVolumes(ctx context.Context, nodeNames []string) (map[string][]string, error)
}

// volumePoll is the shortest time between two looks.
const volumePoll = 500 * time.Millisecond

// AwaitsVolumes reports whether a deletion should wait for volumes to be detached.
func (c *Cleaner) AwaitsVolumes(machineID string) bool {
	_, index := c.read()
	e := index[machineID]
	return c.policy.mode(VolumesHook) == Enforce && c.volumesUnsettled(e) && time.Now().Before(c.volumeDeadline(e))
}

// volumesUnsettled is true from a deletion's start until its volumes are detached
// or given up on. e may be nil.
func (c *Cleaner) volumesUnsettled(e *entry) bool {
	_, canRead := c.cluster.(volumeReader)
	if !canRead || c.policy.mode(VolumesHook) == Off || e == nil || e.Node == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	deleting := e.phase() == describing || e.phase() == detaching
	return deleting && !c.volumesSettled[e.Machine.ID].Equal(e.Since)
}

func (c *Cleaner) volumeDeadline(e *entry) time.Time {
	return retry.Latest(e.Since, c.startedAt()).Add(c.policy.VolumeTimeout)
}

func (c *Cleaner) watchVolumes(ctx context.Context, reader volumeReader) {
	c.repeat(ctx, func() time.Duration {
		r, _ := c.read()
		var waiting []*entry
		for i := range r.Entries {
			if c.volumesUnsettled(&r.Entries[i]) {
				waiting = append(waiting, &r.Entries[i])
			}
		}
		if len(waiting) == 0 {
			return slowestRetry
		}
		began := time.Now()
		if c.checkVolumes(ctx, reader, waiting) {
			// VolumeAttachments can't be listed by Node, so a large cluster's list is slow.
			retry.Wait(ctx, max(volumePoll, 4*time.Since(began)), nil)
		}
		return 0
	})
}

// checkVolumes ends each wait that is over, and reports whether any goes on.
func (c *Cleaner) checkVolumes(ctx context.Context, reader volumeReader, waiting []*entry) (goesOn bool) {
	var names []string
	for _, e := range waiting {
		names = append(names, e.Node.Name)
	}
	attached, err := reader.DetachingVolumes(ctx, names)
	if ctx.Err() != nil {
		return false
	}
	forbidden := c.noteForbidden(VolumesHook, err)
	nodes, _ := c.cluster.Nodes() // If it is stale, the deletion waits anyway.
	for _, e := range waiting {
		volumes := attached[e.Node.Name]
		// Only a kubelet can unmount a volume.
		hasKubelet := e.registered(nodes) && nodes.Named(e.Node.Name).Ready
		mayWait := c.policy.mode(VolumesHook) == Enforce && time.Now().Before(c.volumeDeadline(e))
		switch {
		case forbidden, err == nil && len(volumes) == 0:
		case mayWait && hasKubelet:
			goesOn = true
			continue
		case err != nil:
			c.warnOfVolumes(e, "its volumes can't be read: "+err.Error())
		default:
			c.warnOfVolumes(e, "these volumes are still attached: "+retry.Brief(strings.Join(volumes, ", ")))
		}
		c.settleVolumes(e)
	}
	return goesOn
}

func (c *Cleaner) warnOfVolumes(e *entry, trouble string) {
	c.emitOnNode(e.Node, event.Event{Reason: event.VolumesStillAttached, Warning: true, Hook: VolumesHook, Message: fmt.Sprintf(
		"Machine %s will be deleted although %s. A pod that needs one may wait six minutes for it; check the CSI driver", e.Machine, trouble)})
}

func (c *Cleaner) settleVolumes(e *entry) {
	_, index := c.read()
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.volumesSettled, func(id string, _ time.Time) bool { return index[id] == nil })
	c.volumesSettled[e.Machine.ID] = e.Since
	c.announce()
}
