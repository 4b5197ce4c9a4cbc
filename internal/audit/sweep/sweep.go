// Package sweep finds the routes and backends that unrecorded deletions left.
// With no departure to go by it wants more proof than package cleanup does:
// the thing is provably this cluster's, and dead in two complete reads.
//
// A pass reads (read.go), judges (judge.go), reads again (pass.go) and removes
// (remove.go).
package sweep

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// CommandLimit is the sweep command's default for the most removals in a pass.
// It clears the largest route table.
const CommandLimit = 200

const (
	firstPassAfter = 30 * time.Second
	retryAfter     = 5 * time.Minute
	// The gaps lie between a pass's two reads. The periodic one also gives the
	// cloud controller manager time to do its own work.
	periodicGap = time.Minute
	commandGap  = 3 * time.Second
)

// Cluster is what the sweep asks of Kubernetes.
type Cluster interface {
	Nodes() (*machine.Nodes, error)
	CurrentNodes(ctx context.Context) (*machine.Nodes, error)
	NodesChanged() <-chan struct{}
	Services(ctx context.Context) ([]*corev1.Service, error)
}

// Config is what a Sweeper needs.
type Config struct {
	Cloud cleanup.Cloud
	// Cluster is nil without Kubernetes.
	Cluster  Cluster
	PodCIDRs []netip.Prefix
	// Modes are those of the hooks, by name. A sweep goes no further than they do.
	Modes    map[string]cleanup.Mode
	Settings Settings
	Remover  *cleanup.Remover
	// Departing says which machines package cleanup is dealing with. It may be nil.
	Departing func(machineID string) bool
	Events    event.Sink
}

// Sweeper sweeps one account.
type Sweeper struct {
	cfg    Config
	status atomic.Pointer[Status]
}

// New makes no request.
func New(cfg Config) *Sweeper {
	cfg.Settings = cfg.Settings.withDefaults()
	s := &Sweeper{cfg: cfg}
	s.reset()
	return s
}

func (s *Sweeper) reset() {
	s.status.Store(&Status{Cloud: s.cfg.Cloud.Name, Mode: s.cfg.Settings.Mode})
}

// Status returns how the periodic sweep stands. The caller must not change it.
func (s *Sweeper) Status() Status { return *s.status.Load() }

// Once makes one pass, which removes at most limit leftovers if mode is
// [cleanup.Enforce]. With an error, the Report still says what was done.
func (s *Sweeper) Once(ctx context.Context, mode cleanup.Mode, limit int) (Report, error) {
	return s.pass(ctx, terms{mode: mode, limit: limit, gap: commandGap, failures: map[string]int{}})
}

// Run sweeps periodically until ctx ends, and returns at once if the sweep is
// off. It may be called again after it has returned.
func (s *Sweeper) Run(ctx context.Context) {
	settings := s.cfg.Settings
	if settings.Mode == cleanup.Off {
		return
	}
	// A replica that no longer leads would otherwise show its last figures for ever.
	defer s.reset()
	wait, failures := firstPassAfter, map[string]int{}
	for s.awaitPass(ctx, min(wait, settings.Interval), s.Status().Last) {
		status := s.Status()
		report, err := s.pass(ctx, terms{
			mode: settings.Mode, limit: settings.MaxRemovals,
			gap: min(periodicGap, settings.Interval), before: status.Last, failures: failures,
		})
		if ctx.Err() != nil {
			return
		}
		wait = settings.Interval
		unfinished := err != nil || report.Halted != "" || report.anyRemovalFailed()
		if unfinished || report.awaitsRoute() {
			wait = retryAfter
		}
		if err != nil {
			status.Error = err.Error()
			s.emitHalt(status.Error)
		} else {
			status.Last, status.Error = report, ""
		}
		s.status.Store(&status)
	}
}

func (s *Sweeper) emitHalt(why string) {
	s.cfg.Events(event.Event{Reason: event.SweepHalted, Warning: true, Cloud: s.cfg.Cloud.Name, Message: "The sweep stopped: " + why})
}
