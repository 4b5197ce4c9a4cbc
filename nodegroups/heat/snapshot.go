package heat

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

// snapshot is Heat's view of a group.
type snapshot struct {
	stack stack
	group resource
	// nested is the stack that holds the members.
	nested stackRef

	// count and sticky are the two parameters. They outlast the update that
	// set them, and take effect again in every later one.
	count  int
	sticky []string
	// replacing is set where each update replaces the skip list instead of
	// adding to it.
	replacing bool
	// skipped is the skip list: indices that the group passes over.
	skipped []string
	// refs holds the indices that the group has now been told to have. Each
	// maps to a server's UUID, or to a stand-in until there is a server.
	refs map[string]string
	// rows are the members that Heat has begun to create and not yet deleted.
	rows map[string]resource
}

// read takes a snapshot. Heat has no atomic one, so the order matters. The nested
// stack's resources are listed before refs_map, so that one which refs_map lacks is
// being deleted and not created. The stack is read last, so that an update which began
// meanwhile shows.
func (g *Group) read(ctx context.Context) (*snapshot, error) {
	s, err := g.readOnce(ctx)
	if fault.Is(err, fault.NotFound) {
		// The stack may be made again under its name, or with another template.
		g.ref, g.wired = stackRef{}, nil
	}
	return s, err
}

func (g *Group) readOnce(ctx context.Context) (*snapshot, error) {
	if err := g.locate(ctx); err != nil {
		return nil, err
	}
	s := &snapshot{}
	if err := g.readMembers(ctx, s); err != nil {
		return nil, err
	}
	var err error
	s.stack, err = g.api.stack(ctx, g.ref)
	if err != nil {
		return nil, err
	}
	if s.stack.Updated != g.wiredAt {
		if err := g.rewire(ctx); err != nil {
			return nil, err
		}
		g.wiredAt = s.stack.Updated
	}
	if s.group.Name != g.wired.resource {
		return nil, fault.Errorf(fault.TryLater, "the template of stack %s has just changed", g.ref.Name)
	}
	count, err := strconv.ParseFloat(s.stack.Parameters[g.wired.count], 64)
	if err != nil || count < 0 || count != float64(int32(count)) {
		return nil, fault.Errorf(fault.Permanent, "parameter %s of stack %s is not a count", g.wired.count, g.ref.Name)
	}
	s.count = int(count)
	s.sticky = strings.FieldsFunc(s.stack.Parameters[g.wired.removal], func(c rune) bool { return c == ',' })
	s.replacing = g.wired.mode.in(s.stack.Parameters) == "update"
	return s, g.keepUntouched(ctx, s)
}

func (g *Group) readMembers(ctx context.Context, s *snapshot) (err error) {
	s.group, err = g.api.resource(ctx, g.ref, g.wired.resource)
	if err != nil {
		return err
	}
	var exists bool
	s.nested, exists = s.group.nested()
	if !exists {
		return fault.Errorf(fault.TryLater, "Heat has not yet created %s in stack %s", g.wired.resource, g.ref.Name)
	}
	if s.group.Attributes.Removed == nil {
		return fault.Errorf(fault.TryLater, "Heat did not give the skip list of %s in stack %s", g.wired.resource, g.ref.Name)
	}
	s.skipped = *s.group.Attributes.Removed

	rows, err := g.api.resources(ctx, s.nested, nil)
	if err != nil {
		return err
	}
	s.rows = map[string]resource{}
	for _, row := range rows {
		if row.Status != "DELETE_COMPLETE" && row.Status != "INIT_COMPLETE" {
			s.rows[row.Name] = row
		}
	}
	s.refs, err = g.api.refs(ctx, s.nested)
	return err
}

// locate finds the stack and its wiring, unless they are known.
func (g *Group) locate(ctx context.Context) (err error) {
	if g.ref.ID == "" {
		g.ref, err = g.api.find(ctx, g.config.Stack)
		if err != nil {
			return err
		}
	}
	if g.wired == nil {
		return g.rewire(ctx)
	}
	return nil
}

func (g *Group) rewire(ctx context.Context) error {
	g.wired = nil
	template, err := g.api.template(ctx, g.ref)
	if err != nil {
		return err
	}
	wired, err := template.wiring(g.config.Resource)
	if err == nil && wired.member != serverType && !g.config.OfMagnum {
		var files map[string]string
		if err := g.api.get(ctx, g.ref, "/files", &files); err != nil {
			return err
		}
		err = wired.checkMember(files)
	}
	if err != nil {
		return fault.Errorf(fault.Permanent, "the template of stack %s: %w", g.ref.Name, err)
	}
	g.wired = &wired
	return nil
}

// present returns the indices that count towards the group's size.
// One that is on the skip list is among them until the update has reached its
// member, because the update can still fail.
func (s *snapshot) present() []string { return sortedIndices(maps.Keys(s.refs)) }

// leaving returns the indices that Heat has dropped and not finished deleting.
func (s *snapshot) leaving() []string {
	return without(sortedIndices(maps.Keys(s.rows)), s.present())
}

// serverID returns the server that an index stands for, or "".
func (s *snapshot) serverID(index string) string {
	if ref := s.refs[index]; openstackclient.IsUUID(ref) {
		return strings.ToLower(ref)
	}
	return ""
}

// resizing reports whether an update is running that has yet to reach the
// group. It goes on running long after that, while new members boot.
func (s *snapshot) resizing() bool {
	if !s.stack.Status.InProgress() {
		return false
	}
	wanted := s.present()
	if s.group.Updated > s.stack.Updated {
		// This update has already applied removal_policies. An entry that names a member
		// which this very update made takes effect only in the next.
		return !slices.Equal(wanted, lowest(s.count, s.skipped))
	}
	return !slices.Equal(wanted, s.predict(s.count, s.sticky))
}
