package sweep

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/event"
)

const (
	nearlyFullPercent = 80
	// leakAt dead routes are more than one deletion that went wrong.
	leakAt = 3
)

// usage counts each table's routes, and the dead ones among findings.
func usage(tables []cleanup.RouteTable, findings []Finding) []TableUse {
	var uses []TableUse
	for _, t := range tables {
		use := TableUse{ID: t.ID, Name: t.Name, Routes: len(t.Routes), Limit: t.Limit}
		for _, f := range findings {
			if f.Route != nil && slices.Contains(t.Routes, *f.Route) {
				use.Dead++
			}
		}
		uses = append(uses, use)
	}
	return uses
}

// warnings compares a pass with the one before, whose At is zero if there was none.
func warnings(now, before Report) []event.Event {
	var events []event.Event
	warn := func(reason event.Reason, format string, args ...any) {
		events = append(events, event.Event{Reason: reason, Warning: true, Cloud: now.Cloud, Message: fmt.Sprintf(format, args...)})
	}
	dead := 0
	for _, t := range now.Tables {
		dead += t.Dead
		if t.Limit > 0 && t.Routes*100 >= t.Limit*nearlyFullPercent {
			warn(event.RouteTableFull, "Route table %s held %d of at most %d routes, %d of them dead. Once it is full, pods on new Nodes can't be reached",
				cmp.Or(t.Name, t.ID), t.Routes, t.Limit, t.Dead)
		}
	}
	hasEarlierPass := !before.At.IsZero() && before.Halted == ""
	growing := hasEarlierPass && anyNewRoute(now, before)
	if dead >= leakAt || growing {
		warn(event.RoutesLeaking, "The cloud controller manager seems to leak routes (dead ones found: %d). Check that it runs, and that its --cluster-cidr is the cluster's pod range. `tidyscale sweep` lists them", dead)
	}
	return events
}

func anyNewRoute(now, before Report) bool {
	return slices.ContainsFunc(now.Findings, func(f Finding) bool {
		return f.Route != nil && !slices.ContainsFunc(before.Findings, func(old Finding) bool {
			return old.Route != nil && *old.Route == *f.Route && old.State != Removed
		})
	})
}
