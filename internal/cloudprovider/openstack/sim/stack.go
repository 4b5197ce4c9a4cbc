package openstacksim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Stack is a top-level stack with one ResourceGroup to scale.
type Stack struct {
	Name string
	// Template is YAML. It is served as it is, but the simulator obeys only the
	// group's count, removal_policies and removal_policies_mode, and whether the
	// members are servers or templates.
	Template string
	// Files are those that the template refers to. They are only served.
	Files map[string]string
	// Resource names the group.
	Resource string
	// Parameters replace the template's defaults.
	Parameters map[string]string
	// NoServerID leaves the output OS::stack_id out of the members' template.
	NoServerID bool
}

type state struct {
	status, reason string
	updated        time.Time
}

func (s state) inProgress() bool { return strings.HasSuffix(s.status, "_IN_PROGRESS") }
func (s state) failed() bool     { return strings.HasSuffix(s.status, "_FAILED") }

func (s state) action() string {
	action, _, _ := strings.Cut(s.status, "_")
	return action
}

// end moves to COMPLETE or FAILED under the same action.
func (s *state) end(outcome, reason string) {
	s.status, s.reason = s.action()+"_"+outcome, reason
}

type stack struct {
	Stack
	state
	id       string
	document object
	template template
	// groupName and labels are for the members' servers.
	groupName string
	labels    map[string]string
	// neighbours are the stack's other resources.
	neighbours map[string]string

	// traversal counts updates. A newer one abandons what an older one has not begun.
	traversal int
	// reached is the last traversal that changed the nested stack.
	reached int

	group                state
	nestedName, nestedID string
	skipped, wanted      []string
	members              []*member
}

type template struct {
	Parameters map[string]struct{ Default any }
	Resources  map[string]struct {
		Type       string
		Properties struct {
			Count    any
			Mode     any `yaml:"removal_policies_mode"`
			Policies []struct {
				List any `yaml:"resource_list"`
			} `yaml:"removal_policies"`
			Member struct{ Type string } `yaml:"resource_def"`
		}
	}
}

// AddStack creates a stack whose members are already up, and returns its id. Its
// servers' Group is the stack's name.
func (c *Cloud) AddStack(spec Stack) string {
	defer c.lock()()
	return c.addStack(spec, spec.Name, nil).id
}

// SetResourceStatus sets the status of the group, of a member, or of any other
// resource, which it adds.
func (c *Cloud) SetResourceStatus(stackID, resource, status string) {
	defer c.lock()()
	switch s := c.stack(stackID); {
	case resource == s.Resource:
		s.group.status = status
	case s.member(resource) != nil:
		s.member(resource).status = status
	default:
		s.neighbours[resource] = status
	}
}

// Updates returns how many updates of a stack Heat has taken.
func (c *Cloud) Updates(stackID string) int {
	defer c.lock()()
	return c.stack(stackID).traversal
}

func (c *Cloud) stack(nameOrID string) *stack {
	return find(c.stacks, func(s *stack) bool { return s.id == nameOrID || s.Name == nameOrID })
}

func (c *Cloud) addStack(spec Stack, groupName string, labels map[string]string) *stack {
	s := &stack{
		Stack: spec, id: c.newUUID(), groupName: groupName, labels: labels, neighbours: map[string]string{},
		state: state{status: "CREATE_COMPLETE", reason: "Stack CREATE completed successfully"},
		group: state{status: "CREATE_COMPLETE", reason: "state changed", updated: c.now},

		nestedName: spec.Name + "-" + spec.Resource + "-" + c.newSuffix(), nestedID: c.newUUID(),
	}
	if err := cmp.Or(yaml.Unmarshal([]byte(spec.Template), &s.document), yaml.Unmarshal([]byte(spec.Template), &s.template)); err != nil {
		panic(fmt.Sprintf("template of stack %s: %v", spec.Name, err))
	}
	s.Parameters = map[string]string{}
	for name, parameter := range s.template.Parameters {
		s.Parameters[name] = text(parameter.Default)
	}
	maps.Copy(s.Parameters, spec.Parameters)
	s.wanted = s.names()
	for _, index := range s.wanted {
		c.seedMember(s, index)
	}
	c.stacks = append(c.stacks, s)
	return s
}

// text is a parameter as Heat shows it.
func text(value any) string {
	list, isList := value.([]any)
	switch {
	case value == nil:
		return ""
	case !isList:
		return fmt.Sprint(value)
	}
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = text(item)
	}
	return strings.Join(items, ",")
}

func (s *stack) resolve(property any) string {
	if call, isCall := property.(object); isCall {
		return s.Parameters[text(call["get_param"])]
	}
	return text(property)
}

func (s *stack) memberType() string { return s.template.Resources[s.Resource].Properties.Member.Type }

// names returns the lowest indices that are off the skip list.
func (s *stack) names() []string {
	count, _ := strconv.Atoi(s.resolve(s.template.Resources[s.Resource].Properties.Count))
	var names []string
	for i := 0; len(names) < count; i++ {
		if name := strconv.Itoa(i); !slices.Contains(s.skipped, name) {
			names = append(names, name)
		}
	}
	return names
}
