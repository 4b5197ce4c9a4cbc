package conformance

import (
	"errors"
	"testing"

	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

func TestAWithdrawnChangeToALoadBalancerIsNotSent(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		d := s.departure()
		s.world.DropBackend(d.leaver)
		b, balancers := d.serving(d.hosts), s.account.Cloud.Balancers
		ctx := precondition.Unless(s.Context(), func() (bool, error) { return true, nil })

		present := map[string]bool{}
		for _, backend := range b.Backends {
			present[backend.Key()] = true
			if err := balancers.RemoveBackend(ctx, backend); !errors.Is(err, precondition.ErrWithdrawn) {
				s.Errorf("removing %s: %v", backend, err)
			}
		}
		for _, backend := range b.Wanted {
			if present[backend.Key()] {
				continue
			}
			if err := balancers.AddBackend(ctx, backend); !errors.Is(err, precondition.ErrWithdrawn) {
				s.Errorf("adding %s: %v", backend, err)
			}
		}
		s.backendsAre(d.staying())
		if s.writes() > 0 {
			s.Errorf("%d writes were sent", s.writes())
		}
	})
}
