package hetznersim

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type resource = schema.ActionResourceReference

type action struct {
	id            int64
	command       string
	resource      resource
	started, ends time.Time
	// failure is the code with which it will end, if any.
	failure  string
	finished bool
	// then is told the time and whether it succeeded.
	then func(at time.Time, succeeded bool)
}

// start begins an action. One that follows another waits for it and fails with it.
func (c *Cloud) start(command string, on resource, follows *action, then func(at time.Time, succeeded bool)) *action {
	a := &action{id: c.newID(), command: command, resource: on, started: time.Now(), ends: time.Now(), then: then}
	if follows != nil {
		a.ends = follows.ends
	}
	if follows != nil && follows.failure != "" {
		a.failure, a.then = "action_failed", func(time.Time, bool) {}
	} else {
		a.ends = a.ends.Add(cmp.Or(c.durations[command], c.step))
		a.failure, c.failures[command] = pop(c.failures[command])
	}
	c.log, c.running = append(c.log, a), append(c.running, a)
	return a
}

// change starts an action that has its effect only if it succeeds.
func (c *Cloud) change(command string, on resource, effect func()) reply {
	return c.start(command, on, nil, func(_ time.Time, succeeded bool) {
		if succeeded {
			effect()
		}
	}).accepted()
}

// logDone records what someone else has just finished doing to a server.
func (c *Cloud) logDone(command string, s *server) {
	c.log = append(c.log, &action{id: c.newID(), command: command, resource: s.resource(), started: time.Now(), ends: time.Now(), finished: true})
}

func (c *Cloud) finishActions() {
	slices.SortStableFunc(c.running, func(a, b *action) int { return a.ends.Compare(b.ends) })
	for len(c.running) > 0 && !c.running[0].ends.After(time.Now()) {
		a := c.running[0]
		c.running, a.finished = c.running[1:], true
		a.then(a.ends, a.failure == "")
	}
}

func (c *Cloud) busy(on resource) bool {
	return slices.ContainsFunc(c.running, func(a *action) bool { return a.resource == on })
}

func (a *action) view() schema.Action {
	view := schema.Action{ID: a.id, Command: a.command, Status: "running", Started: stamp(a.started), Resources: []resource{a.resource}}
	if a.finished {
		view.Status, view.Progress, view.Finished = "success", 100, new(stamp(a.ends))
		if a.failure != "" {
			view.Status, view.Error = "error", &schema.ActionError{Code: a.failure, Message: "the action could not be completed"}
		}
	}
	return view
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

func (a *action) accepted() reply { return reply{http.StatusCreated, object{"action": a.view()}} }

func (c *Cloud) getActions(r *http.Request) reply {
	ids := r.URL.Query()["id"]
	switch {
	case len(ids) == 0:
		return refuse(http.StatusGone, "deprecated_api_endpoint", "listing all actions was removed")
	case len(ids) > 25:
		return invalid("id", "at most 25 ids")
	}
	views := []schema.Action{}
	for _, id := range ids {
		if i, found := slices.BinarySearchFunc(c.log, number(id), func(a *action, id int64) int { return cmp.Compare(a.id, id) }); found {
			views = append(views, c.log[i].view())
		}
	}
	return ok(object{"actions": views})
}

func (c *Cloud) listServerActions(r *http.Request) reply {
	statuses := r.URL.Query()["status"]
	selected := func(a *action) bool {
		hasStatus := len(statuses) == 0 || slices.Contains(statuses, a.view().Status)
		return a.resource.Type == "server" && hasStatus
	}
	return page(r, "actions", filter(c.log, selected), (*action).view)
}
