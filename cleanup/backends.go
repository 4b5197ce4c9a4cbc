package cleanup

import (
	"context"
	"slices"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Backends returns the hook that takes a machine out of load balancers. That
// happens before the machine goes, because some clouds can't do it afterwards.
func Backends(cloud Cloud) Hook { return backendsHook{cloud: cloud} }

// BackendLeftover is a backend as the Backends hook removes it.
func BackendLeftover(backend Backend) Leftover {
	return Leftover{Key: backend.Key(), What: backend.String(), Backend: &backend}
}

type backendsHook struct {
	cloud Cloud
	// awaitRepairs is [Config.AwaitRepairs].
	awaitRepairs func(context.Context, []machine.Machine) error
}

// surveyReader is implemented by Balancers that need the Nodes, and what was
// seen before, to find the departures' backends in few requests.
type surveyReader interface {
	BackendsOf(ctx context.Context, survey Survey) ([]Backend, error)
}

func (backendsHook) Name() string { return BackendsHook }

func (h backendsHook) Remove(ctx context.Context, l Leftover) error {
	return h.cloud.Balancers.RemoveBackend(ctx, *l.Backend)
}

func (h backendsHook) Restore(ctx context.Context, l Leftover) error {
	return h.cloud.Balancers.AddBackend(ctx, *l.Backend)
}

func (h backendsHook) read(ctx context.Context, survey Survey) ([]Backend, error) {
	var machines []machine.Machine
	for _, d := range survey.Departures {
		machines = append(machines, d.Machine)
	}
	if h.awaitRepairs != nil {
		if err := h.awaitRepairs(ctx, machines); err != nil {
			return nil, err
		}
	}
	if reader, ok := h.cloud.Balancers.(surveyReader); ok {
		return reader.BackendsOf(ctx, survey)
	}
	return h.cloud.Balancers.Backends(ctx, machines)
}

func (h backendsHook) Find(ctx context.Context, survey Survey) ([]Leftover, error) {
	backends, err := h.read(ctx, survey)
	if err != nil {
		return nil, err
	}
	found, addresses := pointingAt(survey, backends)
	if len(addresses) == 0 {
		return found, nil
	}
	holders, err := h.cloud.Machines.Holders(ctx, addresses)
	if err != nil {
		return nil, err
	}
	// A backend that names an address serves whoever has that address now.
	return slices.DeleteFunc(found, func(l Leftover) bool {
		holder := holders[l.Backend.Address]
		reused := l.Backend.MachineID == "" && holder != "" && holder != l.MachineID
		return reused || l.neededBy(survey.Live)
	}), nil
}

// pointingAt returns the backends that name a departing machine or one of its
// addresses, and those addresses.
func pointingAt(survey Survey, backends []Backend) (found []Leftover, addresses []machine.Address) {
	byMachine, byAddress := survey.byMachine(), survey.byAddress()
	add := func(backend Backend, d *Departure) {
		l := BackendLeftover(backend)
		l.MachineID = d.Machine.ID
		found = append(found, l)
	}
	for _, backend := range backends {
		if backend.MachineID != "" {
			if d := byMachine[backend.MachineID]; d != nil {
				add(backend, d)
			}
			continue
		}
		for _, d := range byAddress[backend.Address] {
			add(backend, d)
			if !slices.Contains(addresses, backend.Address) {
				addresses = append(addresses, backend.Address)
			}
		}
	}
	return found, addresses
}
