package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
)

// Settings configures the periodic sweep. The zero value is the defaults.
type Settings struct {
	Mode        cleanup.Mode  `yaml:"mode,omitempty" default:"report" enum:"off,report,enforce" doc:"Whether the periodic sweep reports or removes what earlier deletions left."`
	Interval    time.Duration `yaml:"interval,omitempty" default:"1h" doc:"Time between two passes. Where pods are reached by routes, a new Node or a missing route brings the next one forward, to 5m after the last at the soonest."`
	MaxRemovals int           `yaml:"maxRemovals,omitempty" default:"20" doc:"Most leftovers that one periodic pass removes. The sweep command has its own limit."`
}

// Validate reports everything that is wrong with the settings.
func (s Settings) Validate() error {
	var errs []error
	if err := s.Mode.Validate(); err != nil {
		errs = append(errs, fmt.Errorf("mode: %w", err))
	}
	if s.Interval < 0 {
		errs = append(errs, fmt.Errorf("interval: %s is negative", s.Interval))
	}
	if s.MaxRemovals < 0 {
		errs = append(errs, fmt.Errorf("maxRemovals: %d is negative", s.MaxRemovals))
	}
	return errors.Join(errs...)
}

func (s Settings) withDefaults() Settings {
	return Settings{
		Mode:        cmp.Or(s.Mode, cleanup.Report),
		Interval:    cmp.Or(s.Interval, time.Hour),
		MaxRemovals: cmp.Or(s.MaxRemovals, 20),
	}
}
