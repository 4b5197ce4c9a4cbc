package demo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidyscale/tidyscale/internal/sim"
)

// item is a server, a route or a backend in a simulator.
type item struct {
	kind, what string
	// owner names the Node that it serves. A person's route has none.
	owner string
}

// inventory lists what a cloud holds. known names the owners, and may include
// servers that are gone.
func (c cloud) inventory(known []sim.Server) (items []item) {
	owner := func(match func(sim.Server) bool) string {
		if i := slices.IndexFunc(known, match); i >= 0 {
			return known[i].Name
		}
		return ""
	}
	for _, server := range c.Servers() {
		what := server.ID
		if c.member != "" {
			what = c.member + " " + server.Key
		}
		items = append(items, item{"server", what, server.Name})
	}
	for _, route := range c.Routes() {
		items = append(items, item{"route", fmt.Sprintf("%s via %s", route.Destination, route.Gateway), owner(func(s sim.Server) bool {
			return s.IP == route.Gateway && route.Destination != officeRange
		})})
	}
	for _, backend := range c.Backends() {
		what := backend.IP.String()
		if backend.ServerID != "" {
			what = "server " + backend.ServerID
		}
		items = append(items, item{"backend", what, owner(backend.Reaches)})
	}
	return items
}

// compare says what became of each item, and fails unless exactly the
// victim's went.
func compare(before, after []item, victim sim.Server) (rows [][]string, err error) {
	var errs []error
	for _, it := range before {
		fate, went := "stayed", !slices.Contains(after, it)
		if went {
			fate = "WENT"
		}
		if went != (it.owner == victim.Name) {
			errs = append(errs, fmt.Errorf("wrong outcome: %s %s %s", it.kind, it.what, fate))
		}
		rows = append(rows, []string{fate, it.kind, it.what, cmp.Or(it.owner, "a person's own, outside the pod range")})
	}
	for _, it := range after {
		if !slices.Contains(before, it) {
			errs = append(errs, fmt.Errorf("wrong outcome: %s %s appeared", it.kind, it.what))
		}
	}
	return rows, errors.Join(errs...)
}
