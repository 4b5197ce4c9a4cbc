package reliability

import (
	"time"

	"github.com/tidyscale/tidyscale/internal/sim"
)

// What the rest of the world does to a trial. Each notes the cause that it gives.

// brew replaces the storm. The zero storm ends it.
func (tr *trial) brew(s storm, lasting time.Duration) {
	tr.weather.brew(s, lasting)
	tr.storm.end()
	tr.stormDenial.end()
	if s.Kind != fair {
		tr.storm = tr.causes.begin(cause{kind: trouble}, lasting)
	}
	if s.Kind == rateLimited {
		// A client that is given no time to wait sits out the whole minute of the limit.
		tr.causes.begin(cause{kind: trouble}, lasting+time.Minute)
	}
	if s.Kind == unauthorized || s.Kind == forbidden {
		tr.stormDenial = tr.causes.begin(cause{kind: denial}, lasting)
	}
}

func (tr *trial) setOutage(down bool) {
	tr.Cluster.SetDown(down)
	tr.outage.end()
	if down {
		tr.outage = tr.causes.begin(cause{kind: trouble}, untilEnded)
	}
}

func (tr *trial) setSoldOut(soldOut bool) {
	tr.World.SoldOut(soldOut)
	tr.soldOut.end()
	if soldOut {
		tr.soldOut = tr.causes.begin(cause{kind: shortage}, untilEnded)
	}
}

// protect reports whether this cloud can protect a machine.
func (tr *trial) protect(s sim.Server) bool {
	if !tr.World.Protect(s.ID) {
		return false
	}
	tr.causes.begin(cause{kind: denial, machine: s.ID}, untilEnded)
	return true
}

func (tr *trial) grow(group string) {
	tr.causes.begin(cause{kind: meddling, group: group}, meddlingLasts)
	tr.ledgers[group].bought++
	before := len(tr.World.History())
	tr.World.Grow(group)
	for _, change := range tr.World.History()[before:] {
		tr.lifeOf(change.Server).grown = true
	}
}

func (tr *trial) destroy(s sim.Server) {
	tr.causes.begin(cause{kind: meddling, group: s.Group}, meddlingLasts)
	tr.ledgers[s.Group].destroyed++
	tr.lifeOf(s).destroyed = time.Now()
	tr.World.Destroy(s.ID)
}

func (tr *trial) dropBackend(s sim.Server) {
	tr.lifeOf(s).dropped = true
	tr.World.DropBackend(s)
}
