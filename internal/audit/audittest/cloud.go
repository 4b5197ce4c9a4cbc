package audittest

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Cloud returns the World's cloud.
func (w *World) Cloud() cleanup.Cloud {
	parse := func(providerID string) (string, bool) { return strings.CutPrefix(providerID, "test://") }
	return cleanup.Cloud{Name: "test", Naming: machine.Naming{Parse: parse}, Machines: cloud{w}, Router: cloud{w}, Balancers: cloud{w}}
}

type cloud struct{ *World }

func (c cloud) List(ctx context.Context) (machines []machine.Machine, err error) {
	err = c.call(ctx, "List", true, func(s *State) { machines = slices.Clone(s.Machines) })
	return machines, err
}

func (c cloud) Describe(ctx context.Context, ids []string) (machines []machine.Machine, err error) {
	err = c.call(ctx, "Describe", true, func(s *State) {
		machines = without(s.Machines, func(m machine.Machine) bool { return !slices.Contains(ids, m.ID) })
	})
	return machines, err
}

func (c cloud) Gone(ctx context.Context, id string) (gone bool, err error) {
	err = c.call(ctx, "Gone", true, func(s *State) {
		gone = !slices.ContainsFunc(s.Machines, func(m machine.Machine) bool { return m.ID == id })
	})
	return gone, err
}

func (c cloud) Holders(ctx context.Context, addresses []machine.Address) (map[machine.Address]string, error) {
	holders := map[machine.Address]string{}
	err := c.call(ctx, "Holders", true, func(s *State) {
		for _, a := range without(addresses, func(a machine.Address) bool { return slices.Contains(s.Hidden, a) }) {
			if i := slices.IndexFunc(s.Machines, func(m machine.Machine) bool { return slices.Contains(m.Addresses, a) }); i >= 0 {
				holders[a] = s.Machines[i].ID
			} else if slices.Contains(s.Aliases, a) {
				holders[a] = "alias"
			}
		}
	})
	return holders, err
}

func (c cloud) Tables(ctx context.Context) (tables []cleanup.RouteTable, err error) {
	err = c.call(ctx, "Tables", true, func(s *State) { tables = slices.Clone(s.Tables) })
	return tables, err
}

func (c cloud) RemoveRoute(ctx context.Context, route cleanup.Route) error {
	return c.call(ctx, "RemoveRoute", true, func(s *State) {
		s.Tables = slices.Clone(s.Tables)
		for i, t := range s.Tables {
			s.Tables[i].Routes = without(t.Routes, func(r cleanup.Route) bool { return r == route })
		}
	})
}

func (c cloud) Backends(ctx context.Context, _ []machine.Machine) (backends []cleanup.Backend, err error) {
	err = c.call(ctx, "Backends", true, func(s *State) { backends = slices.Clone(s.Backends) })
	return backends, err
}

func (c cloud) Serving(ctx context.Context, services []*corev1.Service, hosts []cleanup.Host) (balancers []cleanup.Balancer, err error) {
	err = c.call(ctx, "Serving", true, func(s *State) {
		for _, service := range services {
			if problem, unserved := s.Unserved[service.Name]; unserved {
				if problem != "" {
					balancers = append(balancers, cleanup.Balancer{Service: service, Problem: problem})
				}
				continue
			}
			pool := cmp.Or(s.Shares[service.Name], service.Name)
			b := cleanup.Balancer{
				Service: service, ID: pool, Limit: s.Limit, Pools: []string{pool},
				Others: s.Others, Busy: s.Busy, NodeSyncWipesRules: s.Wipes,
				Backends: without(s.Backends, func(b cleanup.Backend) bool { return b.Pool != pool }),
			}
			for _, h := range hosts {
				b.Wanted = append(b.Wanted, s.backend(pool, h.Machine.ID, h.Machine.Addresses[0]))
				if slices.Contains(s.Closed, h.Machine.ID) {
					b.ClosedPorts = append(b.ClosedPorts, cleanup.ClosedPort{ID: "port-" + h.Machine.ID, MachineID: h.Machine.ID, Group: "lb-sg"})
				}
			}
			if s.WantedRules != nil {
				b.Rules = s.WantedRules(service)
				b.MissingRules = s.missing(b.Rules)
			}
			balancers = append(balancers, b)
		}
	})
	return balancers, err
}

func (c cloud) RemoveBackend(ctx context.Context, backend cleanup.Backend) error {
	return c.call(ctx, "RemoveBackend", true, func(s *State) {
		s.Backends = without(s.Backends, func(b cleanup.Backend) bool { return b.Key() == backend.Key() })
	})
}

func (c cloud) AddBackend(ctx context.Context, backend cleanup.Backend) error {
	return c.call(ctx, "AddBackend", true, func(s *State) {
		if !s.HasBackend(backend) {
			s.Backends = append(s.Backends, backend)
		}
	})
}

func (c cloud) AddRule(ctx context.Context, rule cleanup.Rule) error {
	return c.call(ctx, "AddRule", true, func(s *State) {
		if !slices.Contains(s.Rules, rule) {
			s.Rules = append(s.Rules, rule)
		}
	})
}

func (c cloud) MissingRules(ctx context.Context, rules []cleanup.Rule) (missing []cleanup.Rule, err error) {
	err = c.call(ctx, "MissingRules", true, func(s *State) { missing = s.missing(rules) })
	return missing, err
}

func (s *State) missing(rules []cleanup.Rule) []cleanup.Rule {
	return without(rules, func(r cleanup.Rule) bool { return slices.Contains(s.Rules, r) })
}

func (c cloud) OpenPort(ctx context.Context, port cleanup.ClosedPort) error {
	return c.call(ctx, "OpenPort", true, func(s *State) {
		s.Closed = without(s.Closed, func(id string) bool { return id == port.MachineID })
	})
}
