package cleanup

import (
	"context"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// describeDepartures journals the addresses of Leaving machines, because the proof of what
// was theirs vanishes with them.
func (c *Cleaner) describeDepartures(ctx context.Context) {
	c.repeat(ctx, func() time.Duration {
		ids, wait := c.undescribed()
		if len(ids) == 0 {
			return wait
		}
		if retry.Wait(ctx, gather, nil) {
			ids, _ = c.undescribed()
			c.describe(ctx, ids)
		}
		return firstRetry
	})
}

func (c *Cleaner) undescribed() (ids []string, wait time.Duration) {
	r, _ := c.read()
	now := time.Now()
	wait = slowestRetry
	for _, e := range r.Entries {
		switch {
		case e.phase() != describing:
		case e.Lookup.Due(now):
			ids = append(ids, e.Machine.ID)
		default:
			wait = min(wait, e.Lookup.NextTry.Sub(now))
		}
	}
	return ids, wait
}

func (c *Cleaner) describe(ctx context.Context, ids []string) {
	if len(ids) == 0 {
		return
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	machines, err := c.cloud.Machines.Describe(callCtx, ids)
	cancel()
	// A failed update leaves the entries undescribed, so they come up again.
	_ = c.update(ctx, func(r *record) {
		index := r.byMachine()
		for _, id := range ids {
			e := index[id]
			if e == nil {
				continue
			}
			// What the Node watch knew stands in for a machine that someone
			// has already deleted, or a cloud that doesn't answer.
			e.addAddresses(c.knownNodes.addresses(e.Departure))
			e.Described = err == nil
			if err != nil {
				e.Lookup = e.Lookup.After(err.Error(), time.Now(), firstRetry, c.slowestRetry(Before))
			}
		}
		for _, m := range machines {
			if e := index[m.ID]; e != nil {
				e.addAddresses(m.Addresses)
			}
		}
	})
}

func (e *entry) addAddresses(addresses []machine.Address) {
	for _, address := range addresses {
		if !slices.Contains(e.Machine.Addresses, address) {
			e.Machine.Addresses = append(slices.Clip(e.Machine.Addresses), address)
		}
	}
}
