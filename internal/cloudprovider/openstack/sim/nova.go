package openstacksim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/sim"
)

const (
	novaPath = "/compute/v2.1"
	// FlavorName is the flavor that a new Cloud has.
	FlavorName = "m1.medium"
	pageSize   = 1000
)

// Flavor is a size of server. RAM is in MiB and Disk in GiB.
type Flavor struct {
	ID, Name         string
	VCPUs, RAM, Disk int
	ExtraSpecs       map[string]string
}

type server struct {
	sim.Server
	status string
	portID string
	// ownsPort is set if Nova made the port, and so deletes it with the server.
	ownsPort bool
	created  time.Time
}

// AddFlavor returns the new flavor's id.
func (c *Cloud) AddFlavor(flavor Flavor) string {
	defer c.lock()()
	flavor.ID = c.newUUID()
	c.flavors = append(c.flavors, flavor)
	return flavor.ID
}

// Servers returns the servers that exist, oldest first. Masters, and servers
// outside any stack, are in no Group.
func (c *Cloud) Servers() []sim.Server {
	defer c.lock()()
	var list []sim.Server
	for _, s := range c.servers {
		list = append(list, s.Server)
	}
	return list
}

// History returns every server's creation and deletion.
func (c *Cloud) History() []sim.Change {
	defer c.lock()()
	return slices.Clone(c.history)
}

// AddServer boots a server, with a port of its own, outside any stack.
func (c *Cloud) AddServer(name string) sim.Server {
	defer c.lock()()
	s := c.createServer(sim.Server{Name: name, Running: true}, c.network.CreatePort(name), "ACTIVE")
	s.ownsPort = true
	return s.Server
}

// RenameServer changes a server's name behind Heat's back.
func (c *Cloud) RenameServer(id, name string) {
	defer c.lock()()
	c.server(id).Name = name
}

// Destroy deletes a server in Nova. Heat doesn't notice, and keeps the port
// that it made.
func (c *Cloud) Destroy(id string) {
	defer c.lock()()
	c.deleteServer(c.server(id))
}

func (c *Cloud) server(id string) *server {
	return find(c.servers, func(s *server) bool { return s.ID == id })
}

func (c *Cloud) createServer(what sim.Server, port network.Port, status string) *server {
	s := &server{Server: what, status: status, portID: port.ID, created: c.now}
	s.ID = c.newUUID()
	s.ProviderID, s.SystemUUID = "openstack:///"+s.ID, strings.ToUpper(s.ID)
	if status != "ERROR" {
		s.IP = port.IP
		c.network.Attach(port.ID, s.ID)
	}
	c.servers = append(c.servers, s)
	c.history = append(c.history, sim.Change{At: c.now, Server: s.Server})
	return s
}

func (c *Cloud) deleteServer(s *server) {
	i := slices.Index(c.servers, s)
	if i < 0 {
		return
	}
	c.servers = slices.Delete(c.servers, i, i+1)
	c.history = append(c.history, sim.Change{At: c.now, Server: s.Server, Deleted: true})
	if s.ownsPort {
		c.network.DeletePort(s.portID)
	} else {
		c.network.Attach(s.portID, "")
	}
}

func novaError(status int, code, message string) reply {
	return reply{status: status, body: object{code: object{"code": status, "message": message}}}
}

func (c *Cloud) routeNova() {
	withServer := func(answer func(*server) reply) func(*http.Request) reply {
		return func(r *http.Request) reply {
			if s := c.server(r.PathValue("id")); s != nil {
				return answer(s)
			}
			return novaError(http.StatusNotFound, "itemNotFound", fmt.Sprintf("Instance %s could not be found.", r.PathValue("id")))
		}
	}
	withFlavor := func(answer func(Flavor) reply) func(*http.Request) reply {
		return func(r *http.Request) reply {
			if i := slices.IndexFunc(c.flavors, func(f Flavor) bool { return f.ID == r.PathValue("id") }); i >= 0 {
				return answer(c.flavors[i])
			}
			return novaError(http.StatusNotFound, "itemNotFound", fmt.Sprintf("Flavor %s could not be found.", r.PathValue("id")))
		}
	}
	c.handle("GET "+novaPath+"/servers", func(r *http.Request) reply {
		return c.listServers(r, func(s *server) object { return object{"id": s.ID, "name": s.Name} })
	})
	c.handle("GET "+novaPath+"/servers/detail", func(r *http.Request) reply { return c.listServers(r, (*server).json) })
	c.handle("GET "+novaPath+"/servers/{id}", withServer(func(s *server) reply {
		if c.faults.CellDown {
			return ok(object{"server": object{"id": s.ID, "status": "UNKNOWN"}})
		}
		return ok(object{"server": s.json()})
	}))
	c.handle("POST "+novaPath+"/servers", c.bootOnPort)
	c.handle("DELETE "+novaPath+"/servers/{id}", withServer(func(s *server) reply {
		c.after(0.2, func() { c.deleteServer(s) })
		return reply{status: http.StatusNoContent}
	}))
	c.handle("GET "+novaPath+"/flavors/detail", func(*http.Request) reply {
		var list []object
		for _, flavor := range c.flavors {
			list = append(list, flavor.json())
		}
		return ok(object{"flavors": list})
	})
	c.handle("GET "+novaPath+"/flavors/{id}", withFlavor(func(f Flavor) reply { return ok(object{"flavor": f.json()}) }))
	c.handle("GET "+novaPath+"/flavors/{id}/os-extra_specs", withFlavor(func(f Flavor) reply { return ok(object{"extra_specs": f.ExtraSpecs}) }))
}

func (c *Cloud) bootOnPort(r *http.Request) reply {
	var body struct {
		Server struct {
			Name     string
			Networks []struct{ Port string }
		}
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil || len(body.Server.Networks) != 1 {
		return novaError(http.StatusBadRequest, "badRequest", "The simulator boots a server on exactly one port.")
	}
	port, exists := c.network.Attach(body.Server.Networks[0].Port, "")
	if !exists {
		return novaError(http.StatusBadRequest, "badRequest", "Port id "+body.Server.Networks[0].Port+" could not be found.")
	}
	s := c.createServer(sim.Server{Name: body.Server.Name, Running: true}, port, "ACTIVE")
	return reply{status: http.StatusAccepted, body: object{"server": object{"id": s.ID}}}
}

// listServers pages from the newest server to the oldest.
func (c *Cloud) listServers(r *http.Request, show func(*server) object) reply {
	query := r.URL.Query()
	name, err := regexp.Compile(query.Get("name"))
	if err != nil {
		return novaError(http.StatusBadRequest, "badRequest", "Invalid input for query parameters name.")
	}
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil || limit < 1 || limit > pageSize {
		limit = pageSize
	}
	rest := c.servers
	if marker := query.Get("marker"); marker != "" {
		i := slices.Index(rest, c.server(marker))
		if i < 0 {
			return novaError(http.StatusBadRequest, "badRequest", "marker ["+marker+"] not found")
		}
		rest = rest[:i]
	}
	page, body := []object{}, object{}
	for _, s := range slices.Backward(rest) {
		if c.faults.CellDown || !name.MatchString(s.Name) {
			continue
		}
		page = append(page, show(s))
		if len(page) == limit {
			query.Set("marker", s.ID)
			body["servers_links"] = []object{{"rel": "next", "href": origin(r) + r.URL.Path + "?" + query.Encode()}}
			break
		}
	}
	body["servers"] = page
	return ok(body)
}

func (s *server) json() object {
	addresses := object{}
	if s.status == "ACTIVE" {
		addresses[network.Name] = []object{{"version": 4, "addr": s.IP, "OS-EXT-IPS:type": "fixed"}}
	}
	return object{
		"id": s.ID, "name": s.Name, "status": s.status, "tenant_id": ProjectID, "user_id": UserID, "addresses": addresses,
		"created": stamp(s.created), "updated": stamp(s.created), "metadata": object{}, "OS-EXT-AZ:availability_zone": "nova",
	}
}

func (f Flavor) json() object {
	return object{"id": f.ID, "name": f.Name, "vcpus": f.VCPUs, "ram": f.RAM, "disk": f.Disk, "swap": "", "os-flavor-access:is_public": true}
}
