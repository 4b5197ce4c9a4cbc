package ccm

import (
	"fmt"
	"strings"

	"github.com/tidyscale/tidyscale/internal/event"
)

// expectFailure checks that doctor fails, and that its failures hold each text.
func (s *scene) expectFailure(texts ...string) {
	s.t.Helper()
	var said string
	for _, f := range s.failures() {
		said += fmt.Sprintf("%s: %s Fix: %s\n", f.Check, f.Message, f.Fix)
	}
	s.t.Logf("doctor says:\n%s", said)
	for _, text := range texts {
		if !strings.Contains(said, text) {
			s.t.Errorf("no failure mentions %q", text)
		}
	}
}

func (s *scene) expectNoFailure() {
	s.t.Helper()
	if failures := s.failures(); len(failures) > 0 {
		s.t.Errorf("doctor fails: %+v", failures)
	}
}

func (s *scene) expectNoEvent(reasons ...event.Reason) {
	s.t.Helper()
	if events := s.events(reasons...); len(events) > 0 {
		s.t.Errorf("unexpected Events: %+v", events)
	}
}
