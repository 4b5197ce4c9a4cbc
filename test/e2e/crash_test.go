//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/stage"
)

var threeWorkers = sim.Group{Name: workers, Min: 1, Max: 9, Size: 3}

func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/auth/tokens")
}

// atNextWrite runs strike once the cloud has carried out the next write, and
// before its reply. The channel is closed afterwards. A write that comes
// before ready is closed waits, so that the call behind it is acknowledged.
func (s *scene) atNextWrite(ready <-chan struct{}, strike func()) <-chan struct{} {
	struck := make(chan struct{})
	var taken atomic.Bool
	s.Wire.Meddle(func(r *http.Request) sim.Mishap {
		if !isWrite(r) || s.spared != nil && s.spared(r) || taken.Swap(true) {
			return sim.Mishap{}
		}
		return sim.Mishap{Then: func() {
			select {
			case <-ready:
				strike()
			case <-s.t.Context().Done():
			}
			close(struck)
		}}
	})
	return struck
}

// interrupt makes a call, and strikes at the first write that follows from it.
func (s *scene) interrupt(call func() error, strike func()) {
	s.t.Helper()
	acknowledged := make(chan struct{})
	struck := s.atNextWrite(acknowledged, strike)
	check(s.t, call())
	close(acknowledged)
	select {
	case <-struck:
	case <-time.After(stage.Patience):
		s.t.Fatal("no write reached the cloud")
	}
}

// holdWrites refuses the cloud's writes until the next Meddle, so that
// accepted work stays unfinished.
func (s *scene) holdWrites() {
	s.Wire.Meddle(func(r *http.Request) sim.Mishap {
		if isWrite(r) {
			return sim.Mishap{Status: http.StatusServiceUnavailable}
		}
		return sim.Mishap{}
	})
}

func (s *scene) leaseHolder() string {
	s.t.Helper()
	lease, err := s.cluster.CoordinationV1().Leases(stage.Namespace).Get(s.t.Context(), kube.DefaultInstance, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && lease.Spec.HolderIdentity == nil {
		return ""
	}
	check(s.t, err)
	return *lease.Spec.HolderIdentity
}

// expireLease spares a test the wait for a dead holder's Lease to run out.
// The tests of two replicas do wait.
func (s *scene) expireLease() {
	s.t.Helper()
	if err := s.cluster.CoordinationV1().Leases(stage.Namespace).Delete(s.t.Context(), kube.DefaultInstance, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		check(s.t, err)
	}
}

func TestSIGTERMLosesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(threeWorkers)))
	server, victim := s.drive(s.serve()), s.Members(workers)[1]
	s.holdWrites()
	check(t, s.remove(server, victim))
	check(t, s.increase(server, 2))
	if code := server.Terminate(); code != 0 || s.leaseHolder() != "" {
		t.Errorf("exit code %d, and the Lease is held by %q", code, s.leaseHolder())
	}
	s.wantHistory(3)
	s.Wire.Meddle(nil)
	s.awaitWorkers(s.drive(s.serve()), 4)
	s.awaitTidy()
	s.wantHistory(5, victim)
}
