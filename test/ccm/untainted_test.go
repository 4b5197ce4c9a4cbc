package ccm

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
)

// Without the autoscaler's taint the CCM still wants the Node, so any sync
// would put the backend back just before its machine goes.
func TestAMachineThatIsDeletedWithoutATaintIsNeverAddedBack(t *testing.T) {
	scenario(t, setup{}, func(t *testing.T, s *scene) {
		// Let the CCM finish its first syncs.
		time.Sleep(s.either(time.Minute, 5*time.Second))
		victim, missing := s.Servers()[0], s.Servers()[1]
		settings := enforcing
		settings.Cleanup.DrainDelay = s.either(5*time.Minute, 30*time.Second)
		s.startTidyscale(settings)
		s.requestDeletion(victim)
		s.await(func() error { return s.servesOnly(s.Servers()[1:]...) })

		// Another Node's missing backend gives the guard a reason to ask for a sync.
		s.DropBackend(missing)
		s.stopTidyscale()
		s.startTidyscale(settings)
		s.await(func() error {
			if s.served(victim) {
				t.Fatalf("%s is a backend again", victim.Name)
			}
			if holds(s.Servers(), victim) {
				return fmt.Errorf("%s still exists", victim.Name)
			}
			return nil
		})
		if len(s.events(event.BalancerRepaired)) == 0 {
			t.Error("the guard repaired nothing during the deletion")
		}
		s.awaitNodeGone(victim)
		s.await(func() error { return s.servesOnly(s.Servers()...) })
		s.expectNoEvent(event.LeftoverStuck)
	})
}
