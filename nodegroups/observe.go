package nodegroups

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
)

const (
	// callTimeout bounds one call to a driver, which may be many requests.
	callTimeout   = 5 * time.Minute
	templateEvery = time.Hour
)

// observe reads the group. After a failure the last good snapshot stays.
func (g *group) observe(ctx context.Context) error {
	before := g.current()
	if slices.ContainsFunc(before.record().Deletions, deletion.open) {
		ctx = budget.With(ctx, budget.Urgent)
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	observation, err := g.driver.Observe(callCtx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		g.change(func(s *state) { s.trouble = err })
		g.warn("The group can't be read, so its last known state is served: %v", err)
		return err
	}
	fresh := newSnapshot(observation, g.cloud.Naming, before.term, time.Now(), before.snapshot)
	fresh.nodeFinder = &g.cloud.nodeFinder
	g.change(func(s *state) {
		g.provider.directory.replace(g, s.snapshot, fresh)
		s.snapshot, s.trouble = fresh, nil
	})
	for _, warning := range observation.Warnings {
		if before.snapshot == nil || !slices.Contains(before.snapshot.Warnings, warning) {
			g.warn("%s", warning)
		}
	}
	return nil
}

// readTemplate renews the template when it is due. After a failure the last
// good one stays.
func (g *group) readTemplate(ctx context.Context) {
	before := g.current()
	if time.Now().Before(before.templateDue) {
		return
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	template, err := g.driver.Template(callCtx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		g.change(func(s *state) { s.templateErr, s.templateDue = err, time.Now().Add(2*s.spec.Pace.Idle) })
		g.warn("The group's template can't be read: %v", err)
		return
	}
	node := template.node(templateName+g.id, before.spec.Shape)
	price := cmp.Or(before.spec.Shape.HourlyPrice, template.HourlyPrice)
	g.change(func(s *state) {
		s.template, s.hourlyPrice, s.templateErr, s.templateDue = node, price, nil, time.Now().Add(templateEvery)
	})
}
