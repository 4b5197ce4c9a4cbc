package guard

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
)

// minAlertFor covers damage that a controller does minutes after a Node goes.
const minAlertFor = 10 * time.Minute

// Settings configures the guard. The zero value is the defaults.
type Settings struct {
	Mode          cleanup.Mode  `yaml:"mode,omitempty" default:"report" enum:"off,report,enforce" doc:"Whether the guard reports or repairs load balancers. Repairing needs the right to patch Services."`
	Interval      time.Duration `yaml:"interval,omitempty" default:"10m" doc:"Time between two checks while nothing happens in the cluster."`
	AlertInterval time.Duration `yaml:"alertInterval,omitempty" default:"1m" doc:"Longest time between two checks after a Node comes, goes or turns Ready. The cloud controller manager gets a sixth of it to add a backend, so raise it for a slow one."`
	AlertFor      time.Duration `yaml:"alertFor,omitempty" default:"10m" doc:"How long the faster checks go on after such a change. At least 10m."`
	MaxRepairs    int           `yaml:"maxRepairs,omitempty" default:"3" doc:"How often one fault is repaired before the guard gives up on it."`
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
	if s.AlertInterval < 0 {
		errs = append(errs, fmt.Errorf("alertInterval: %s is negative", s.AlertInterval))
	}
	s = s.withDefaults()
	if s.Interval > 0 && s.AlertInterval > s.Interval {
		errs = append(errs, fmt.Errorf("alertInterval: %s is longer than interval, %s", s.AlertInterval, s.Interval))
	}
	if s.AlertFor < minAlertFor {
		errs = append(errs, fmt.Errorf("alertFor: %s is under %s, and damage can come minutes after a Node goes", s.AlertFor, minAlertFor))
	}
	if s.MaxRepairs < 0 {
		errs = append(errs, fmt.Errorf("maxRepairs: %d is negative", s.MaxRepairs))
	}
	return errors.Join(errs...)
}

// grace is how long the CCM may show no sign of work before a missing backend
// counts as a fault. It is 10 s by default, which is longer than one change to
// a Hetzner load balancer together with the CCM's first retry.
func (s Settings) grace() time.Duration {
	return max(s.AlertInterval/6, min(s.AlertInterval, 10*time.Second))
}

func (s Settings) withDefaults() Settings {
	interval := cmp.Or(s.Interval, 10*time.Minute)
	return Settings{
		Mode:          cmp.Or(s.Mode, cleanup.Report),
		Interval:      interval,
		AlertInterval: cmp.Or(s.AlertInterval, min(time.Minute, interval)),
		AlertFor:      cmp.Or(s.AlertFor, minAlertFor),
		MaxRepairs:    cmp.Or(s.MaxRepairs, 3),
	}
}
