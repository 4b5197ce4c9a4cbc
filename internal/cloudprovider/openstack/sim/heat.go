package openstacksim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const heatPath = "/orchestration/v1/" + ProjectID

func heatError(status int, kind, message string) reply {
	return reply{status: status, body: object{"code": status, "title": http.StatusText(status), "error": object{"type": kind, "message": message, "traceback": nil}}}
}

func (c *Cloud) routeHeat() {
	const stackPath = heatPath + "/stacks/{name}/{id}"
	type answer func(*http.Request, *stack) reply
	// route serves a path for top-level stacks and for their groups' nested ones.
	route := func(pattern string, top, nested answer) {
		c.handle(pattern, func(r *http.Request) reply {
			name, id := r.PathValue("name"), r.PathValue("id")
			for _, s := range c.stacks {
				switch {
				case top != nil && s.Name == name && s.id == id:
					return top(r, s)
				case nested != nil && s.nestedName == name && s.nestedID == id:
					return nested(r, s)
				}
			}
			return heatError(http.StatusNotFound, "EntityNotFound", fmt.Sprintf("The Stack (%s) could not be found.", name))
		})
	}
	c.handle("GET "+heatPath+"/stacks", c.listStacks)
	route("GET "+stackPath, func(_ *http.Request, s *stack) reply {
		shown := s.json()
		shown["parameters"] = s.Parameters
		return ok(object{"stack": shown})
	}, nil)
	route("PATCH "+stackPath, c.patchStack, nil)
	route("GET "+stackPath+"/template", func(_ *http.Request, s *stack) reply { return ok(s.document) }, nil)
	route("GET "+stackPath+"/files", func(_ *http.Request, s *stack) reply { return ok(s.Files) }, nil)
	route("GET "+stackPath+"/resources", listResources, listMembers)
	route("GET "+stackPath+"/resources/{resource}", func(r *http.Request, s *stack) reply {
		if name := r.PathValue("resource"); name != s.Resource {
			return heatError(http.StatusNotFound, "ResourceNotFound", fmt.Sprintf("The Resource (%s) could not be found in Stack %s.", name, s.Name))
		}
		shown := s.groupJSON()
		shown["attributes"] = object{"removed_rsrc_list": append([]string{}, s.skipped...), "refs": nil, "refs_map": nil}
		return ok(object{"resource": shown})
	}, nil)
	route("GET "+stackPath+"/outputs/refs_map", nil, func(_ *http.Request, s *stack) reply {
		refs := map[string]string{}
		for _, index := range s.wanted {
			refs[index] = s.ref(index)
		}
		return ok(object{"output": object{"output_key": "refs_map", "output_value": refs}})
	})
}

func (c *Cloud) listStacks(r *http.Request) reply {
	query, list := r.URL.Query(), []object{}
	for _, s := range c.stacks {
		if cmp.Or(query.Get("name"), s.Name) == s.Name && cmp.Or(query.Get("id"), s.id) == s.id {
			list = append(list, s.json())
		}
	}
	return ok(object{"stacks": list})
}

func (c *Cloud) patchStack(r *http.Request, s *stack) reply {
	var body struct{ Parameters object }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return heatError(http.StatusBadRequest, "HTTPBadRequest", "The request is not valid JSON.")
	}
	if c.faults.RefuseUpdates {
		return heatError(http.StatusInternalServerError, "RemoteError", "Internal Error")
	}
	parameters := map[string]string{}
	for name, value := range body.Parameters {
		if _, declared := s.Parameters[name]; declared {
			parameters[name] = text(value)
		}
	}
	c.update(s, parameters)
	return reply{status: http.StatusAccepted}
}

func (s *stack) json() object {
	return object{"id": s.id, "stack_name": s.Name, "stack_status": s.status, "stack_status_reason": s.reason, "updated_time": stamp(s.updated), "parent": nil}
}

func resourceJSON(name, kind, physicalID string, now state) object {
	return object{
		"resource_name": name, "logical_resource_id": name, "resource_type": kind, "physical_resource_id": physicalID,
		"resource_status": now.status, "resource_status_reason": now.reason, "updated_time": stamp(now.updated),
	}
}

// nestedLink names a host that only Heat could reach, as happens behind a proxy.
func nestedLink(name, id string) []object {
	return []object{{"rel": "nested", "href": "http://heat.invalid:8004/v1/" + ProjectID + "/stacks/" + name + "/" + id}}
}

func (s *stack) groupJSON() object {
	shown := resourceJSON(s.Resource, "OS::Heat::ResourceGroup", s.nestedID, s.group)
	shown["links"] = nestedLink(s.nestedName, s.nestedID)
	return shown
}

func listResources(_ *http.Request, s *stack) reply {
	list := []object{s.groupJSON()}
	for _, name := range slices.Sorted(maps.Keys(s.neighbours)) {
		list = append(list, resourceJSON(name, s.template.Resources[name].Type, "", state{status: s.neighbours[name]}))
	}
	return ok(object{"resources": list})
}

// listMembers promises no order, so it gives the less convenient one.
func listMembers(r *http.Request, s *stack) reply {
	query, list := r.URL.Query(), []object{}
	add := func(parent string, shown object) {
		shown["parent_resource"] = parent
		if strings.Contains(text(shown["resource_type"]), query.Get("type")) {
			list = append(list, shown)
		}
	}
	for _, m := range slices.Backward(s.members) {
		serverID := ""
		if m.server != nil {
			serverID = m.server.ID
		}
		if s.memberType() == serverType {
			add(s.Resource, resourceJSON(m.index, serverType, serverID, m.state))
			continue
		}
		shown := resourceJSON(m.index, s.memberType(), m.stackID, m.state)
		shown["links"] = nestedLink(s.nestedName+"-"+m.index, m.stackID)
		add(s.Resource, shown)
		if query.Has("nested_depth") && m.status != "DELETE_COMPLETE" {
			add(m.index, resourceJSON(serverResource, serverType, serverID, m.state))
		}
	}
	return ok(object{"resources": list})
}
