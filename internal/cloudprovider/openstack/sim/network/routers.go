package network

import (
	"net/http"
	"net/netip"
	"slices"
)

const mostRoutes = 30

type router struct {
	named
	Routes   []route `json:"routes"`
	Revision int     `json:"revision_number"`
}

// route keeps its destination as it was written, host bits and all.
type route struct {
	Destination string     `json:"destination"`
	NextHop     netip.Addr `json:"nexthop"`
}

type subnetChoice struct {
	SubnetID string `json:"subnet_id"`
}

func (n *Network) createRouter(_ *http.Request, given router) reply {
	made := &router{named: n.name(given.Name), Routes: []route{}, Revision: 1}
	n.routers = append(n.routers, made)
	return reply{http.StatusCreated, object{"router": made}}
}

func (n *Network) plug(into *router, s *subnet) {
	p := n.addPort("", s, s.CIDR.Addr().Next())
	p.DeviceID, p.DeviceOwner = into.ID, "network:router_interface"
	p.Secured = new(false)
}

func (n *Network) addInterface(r *http.Request, to *router) reply {
	return accepting("", func(_ *http.Request, given subnetChoice) reply {
		s := n.subnets.get(given.SubnetID)
		if s == nil {
			return notFound("Subnet", given.SubnetID)
		}
		n.plug(to, s)
		return reply{http.StatusOK, given}
	})(r)
}

func (n *Network) removeInterface(r *http.Request, from *router) reply {
	return accepting("", func(_ *http.Request, given subnetChoice) reply {
		s := n.subnets.get(given.SubnetID)
		if s == nil {
			return notFound("Subnet", given.SubnetID)
		}
		if slices.ContainsFunc(from.Routes, func(r route) bool { return s.CIDR.Contains(r.NextHop) }) {
			return refuse(http.StatusConflict, "RouterInterfaceInUseByRoute",
				"Router interface for subnet %s on router %s cannot be deleted, as it is required by one or more routes.", s.ID, from.ID)
		}
		n.ports = slices.DeleteFunc(n.ports, func(p *port) bool { return p.DeviceID == from.ID && p.FixedIPs[0].SubnetID == s.ID })
		return reply{http.StatusOK, given}
	})(r)
}

func (n *Network) addRoutes(r *http.Request, to *router) reply {
	return accepting("router", func(_ *http.Request, given router) reply { return n.extend(to, given.Routes...) })(r)
}

func (n *Network) extend(to *router, added ...route) reply {
	return n.setRoutes(to, slices.Concat(to.Routes, added))
}

// setRoutes takes any next hop in a connected subnet, whether a port has it or not.
func (n *Network) setRoutes(of *router, given []route) reply {
	all := []route{}
	for _, r := range given {
		connected := slices.ContainsFunc(n.ports, func(p *port) bool {
			return p.DeviceID == of.ID && n.subnets.get(p.FixedIPs[0].SubnetID).CIDR.Contains(r.NextHop)
		})
		if _, err := netip.ParsePrefix(r.Destination); err != nil || !connected {
			return refuse(http.StatusBadRequest, "InvalidRoutes", "Invalid format for routes: %v, the nexthop is not connected with router", r)
		}
		if !slices.Contains(all, r) {
			all = append(all, r)
		}
	}
	if len(all) > mostRoutes {
		return refuse(http.StatusBadRequest, "RoutesExhausted", "Unable to complete operation for %s. The number of routes exceeds the maximum %d.", of.ID, mostRoutes)
	}
	of.Routes = all
	of.Revision++
	return reply{http.StatusOK, object{"router": of}}
}

// updateRouter replaces all routes. Without If-Match it undoes whatever was
// changed since its caller read them.
func (n *Network) updateRouter(r *http.Request, updated *router) reply {
	return accepting("router", func(r *http.Request, given router) reply {
		if refusal, stale := staleRevision(r, updated.Revision); stale {
			return refusal
		}
		for _, route := range given.Routes {
			// Only this call checks for host bits.
			if destination, _ := netip.ParsePrefix(route.Destination); destination != destination.Masked() {
				return refuse(http.StatusBadRequest, "HTTPBadRequest", "Invalid input for routes. Reason: '%s' is not a recognized CIDR, '%s' is recommended", destination, destination.Masked())
			}
		}
		return n.setRoutes(updated, given.Routes)
	})(r)
}

func removeRoutes(r *http.Request, from *router) reply {
	return accepting("router", func(_ *http.Request, given router) reply {
		from.Routes = slices.DeleteFunc(from.Routes, func(r route) bool { return slices.Contains(given.Routes, r) })
		from.Revision++
		return reply{http.StatusOK, object{"router": from}}
	})(r)
}

// ifAtomic is for the calls of the extension extraroute-atomic.
func (n *Network) ifAtomic(answer func(*http.Request) reply) func(*http.Request) reply {
	return func(r *http.Request) reply {
		if n.noAtomicRoutes {
			return refuse(http.StatusNotFound, "HTTPNotFound", "The resource could not be found.")
		}
		return answer(r)
	}
}
