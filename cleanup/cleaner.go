package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Cluster is what cleaning needs of Kubernetes.
type Cluster interface {
	// Nodes returns the watch's snapshot, and an error if that may be stale.
	Nodes() (*machine.Nodes, error)
	// CurrentNodes also makes sure that the API server can be reached.
	CurrentNodes(ctx context.Context) (*machine.Nodes, error)
	DeleteNode(ctx context.Context, node *machine.Node) error
}

// Config is what a Cleaner is made of.
type Config struct {
	Cloud Cloud
	// Cluster is nil without Kubernetes.
	Cluster Cluster
	Policy  Policy
	// Hooks are the operator's own.
	Hooks   []Hook
	Remover *Remover
	Events  event.Sink
	// Log gets each decision at the debug level. It may be nil.
	Log *slog.Logger
	// AwaitRepairs returns once no repair that was begun earlier can still give
	// these machines a backend. It may be nil.
	AwaitRepairs func(ctx context.Context, machines []machine.Machine) error
	// Readmit gives Nodes that stay every backend that they lack. It may be nil.
	Readmit func(ctx context.Context, nodes []*machine.Node) error
}

// Cleaner takes one cloud's departures through the hooks. Each hook has its
// own worker, so a slow one holds up no other.
type Cleaner struct {
	cloud   Cloud
	cluster Cluster
	policy  Policy
	hooks   []Hook
	remover *Remover
	events  event.Sink
	log     *slog.Logger
	readmit func(context.Context, []*machine.Node) error
	// queues has one for each hook, by name.
	queues map[string]*queue

	knownNodes knownNodes

	mu      sync.Mutex
	book    *journal.Book[record]
	trouble error
	// started is when Run was last called.
	started time.Time
	changed chan struct{}
	// indexed is the record that index was made from.
	indexed *record
	index   map[string]*entry
	// tracked has the Leaving machines, by id.
	tracked map[string]tracking
	// volumesSettled has, by machine, the start of the deletion whose wait for volumes is over.
	volumesSettled map[string]time.Time
	// forbidden has the features that RBAC has ever refused, and whether it did the last time.
	forbidden map[string]bool
	// needed has the UIDs of the Nodes that are on their way back although their drain goes on.
	needed map[string]bool
}

const (
	// gather lets calls that arrive together share their reads.
	gather = 500 * time.Millisecond
	// A failed step is tried again after firstRetry, and ever more slowly.
	firstRetry, slowestRetry = 2 * time.Second, 5 * time.Minute
	// slowestUrgentRetry is the longest pause while a Node that stays, or a scale-up, waits for the step.
	slowestUrgentRetry = 15 * time.Second
	// callTimeout bounds one call to a hook or a cloud.
	callTimeout = 3 * time.Minute
)

var errNoJournal = errors.New("the cleanup journal is not open")

// New returns a Cleaner that does nothing until it is run.
func New(config Config) *Cleaner {
	var hooks []Hook
	if config.Cloud.Balancers != nil {
		hooks = append(hooks, backendsHook{config.Cloud, config.AwaitRepairs})
	}
	if config.Cloud.Router != nil {
		hooks = append(hooks, Routes(config.Cloud))
	}
	if config.Cluster != nil {
		hooks = append(hooks, nodeHook{config.Cluster})
	}
	hooks = slices.DeleteFunc(slices.Concat(hooks, config.Cloud.Hooks, config.Hooks), func(h Hook) bool {
		return config.Policy.mode(h.Name()) == Off
	})
	queues := map[string]*queue{}
	for _, hook := range hooks {
		queues[hook.Name()] = newQueue()
	}
	return &Cleaner{
		cloud: config.Cloud, cluster: config.Cluster, policy: config.Policy.withDefaults(), hooks: hooks,
		remover: config.Remover, events: config.Events, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), queues: queues,
		changed: make(chan struct{}), tracked: map[string]tracking{},
		volumesSettled: map[string]time.Time{}, forbidden: map[string]bool{}, needed: map[string]bool{},
		readmit: config.Readmit, started: time.Now(),
	}
}

// Run works through the journal until ctx ends.
func (c *Cleaner) Run(ctx context.Context, store journal.Store) {
	c.mu.Lock()
	c.started, c.tracked = time.Now(), map[string]tracking{}
	c.mu.Unlock()
	journal.Hold(ctx, store, journal.Name("cleanup", c.cloud.Name), func(book *journal.Book[record]) {
		c.setBook(book, nil)
		defer c.setBook(nil, nil)
		ctx, stop := context.WithCancel(budget.With(ctx, budget.Urgent))
		var workers sync.WaitGroup
		for _, hook := range c.hooks {
			w := &worker{Cleaner: c, hook: hook, queue: c.queues[hook.Name()]}
			workers.Go(func() { w.run(ctx) })
		}
		workers.Go(func() { c.describeDepartures(ctx) })
		if c.cluster != nil && len(c.hooks) > 0 {
			workers.Go(func() { c.watch(ctx) })
		}
		if cluster, ok := c.cluster.(drainCluster); ok && c.cloud.Balancers != nil {
			workers.Go(func() { c.detachEarly(ctx, cluster) })
		}
		if reader, ok := c.cluster.(volumeReader); ok {
			workers.Go(func() { c.watchVolumes(ctx, reader) })
		}
		for book.Err() == nil && retry.Wait(ctx, tidyEvery, nil) {
			c.tidy(ctx)
		}
		stop()
		workers.Wait()
	}, func(err error) {
		c.setBook(nil, err)
		c.warn(event.CleanupFailed, "", "Cleanup is paused: %v", err)
	})
}

func (c *Cleaner) setBook(book *journal.Book[record], trouble error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.book, c.trouble = book, trouble
	c.announce()
}

func (c *Cleaner) startedAt() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.started
}

func (c *Cleaner) journalTrouble() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trouble
}

// Changed returns a channel that is closed when any departure next changes.
func (c *Cleaner) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

func (c *Cleaner) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// read returns the journal and its index, which are empty while it is not open.
func (c *Cleaner) read() (*record, map[string]*entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.book == nil {
		return &record{}, nil
	}
	if r := c.book.Get(); r != c.indexed {
		c.indexed, c.index = r, r.byMachine()
	}
	return c.indexed, c.index
}

func (c *Cleaner) update(ctx context.Context, edit func(*record)) error {
	c.mu.Lock()
	book := c.book
	c.mu.Unlock()
	if book == nil {
		return errNoJournal
	}
	before := book.Get()
	err := book.Update(ctx, func(r *record) error {
		edit(r)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		c.warn(event.CleanupFailed, "", "Cleanup is waiting for its journal: %v", err)
	}
	if book.Get() != before {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.announce()
	}
	return err
}

// repeat calls pass until ctx ends: after the wait that it asks for, or soon
// after the journal changes.
func (c *Cleaner) repeat(ctx context.Context, pass func() (wait time.Duration)) {
	for {
		changed := c.Changed()
		if !retry.Wait(ctx, pass(), changed) || !retry.Wait(ctx, gather/5, nil) {
			return
		}
	}
}

func (c *Cleaner) warn(reason event.Reason, hook, format string, args ...any) {
	c.events(event.Event{Reason: reason, Warning: true, Cloud: c.cloud.Name, Hook: hook, Message: fmt.Sprintf(format, args...)})
}
