// Package sim holds what the cloud simulators share: a cloud-neutral view of
// each, and the wire between a simulator and a real SDK.
//
// A simulator is an [net/http.Handler] that reads the time from package time
// and leaves no goroutine behind, so it runs both on a loopback port and
// inside a [testing/synctest] bubble.
package sim

import (
	"net/http"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
)

// World is a simulated cloud with node groups, a network and one Service's
// load balancer, as the demo and the cloud-neutral tests see it. Its methods
// read and change the simulator's state directly, as the rest of the world would.
type World interface {
	http.Handler
	// Section is the cloud's key in the configuration file.
	Section() string
	// Settings configures tidyscale for this world, served at baseURL, and
	// gives the environment variables that hold its secrets.
	Settings(baseURL string) (settings cloudprovider.Settings, env map[string]string)
	// GroupID returns the autoscaler's id for a group of the Layout.
	GroupID(name string) string

	// Servers returns the machines that exist, oldest first.
	Servers() []Server
	// History returns every machine's creation and deletion, in order.
	History() []Change
	// Grow adds a machine to a group from outside.
	Grow(group string)
	// Destroy deletes a machine from outside, as its owner would.
	Destroy(id string)
	// Protect makes the cloud refuse to delete a machine, and reports whether
	// this cloud can.
	Protect(id string) bool
	// SoldOut makes new machines fail for want of resources, or work again.
	SoldOut(soldOut bool)

	// Routes returns the route table.
	Routes() []Route
	// AddRoute adds a route, and reports whether the cloud has routes and took it.
	AddRoute(route Route) bool

	// Service returns the Service that owns the load balancer.
	Service() *corev1.Service
	// Backends returns the load balancer's backends.
	Backends() []Backend
	// AddBackend adds a machine to the load balancer as the cloud's controller
	// manager would, and reports whether there was room.
	AddBackend(server Server) bool
	// DropBackend takes a machine out of the load balancer from outside.
	DropBackend(server Server)
}

// Layout is what a World starts with.
type Layout struct {
	Groups []Group
	// Step is how long the cloud's slow operations take. Zero means a
	// realistic time. When set, the settings also poll that much faster.
	Step time.Duration
	// NoBalancer leaves the load balancer for a real cloud controller manager to
	// create. The World's Service then has no status, and its backends are those
	// of the load balancer that was created.
	NoBalancer bool
}

// Group is a node group of 2-CPU, 4 GiB machines.
type Group struct {
	Name           string
	Min, Max, Size int
}

// Server is a machine, with what its kubelet would report.
type Server struct {
	ID, Name string
	// Group is the name in the Layout, and Key the member's key in it.
	Group, Key             string
	ProviderID, SystemUUID string
	IP                     netip.Addr
	Labels, Annotations    map[string]string
	// Running is set once it has booted.
	Running bool
}

// Change is the creation or deletion of a machine.
type Change struct {
	At      time.Time
	Server  Server
	Deleted bool
}

// Route sends a destination through a gateway.
type Route struct {
	Destination netip.Prefix
	Gateway     netip.Addr
}

// Backend points at a machine by id or by address, whichever the cloud uses.
type Backend struct {
	ServerID string
	IP       netip.Addr
}

// Reaches reports whether the backend points at the server.
func (b Backend) Reaches(s Server) bool {
	if b.ServerID != "" {
		return b.ServerID == s.ID
	}
	return b.IP == s.IP
}
