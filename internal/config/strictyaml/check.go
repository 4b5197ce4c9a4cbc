package strictyaml

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	maxProblems = 20
	// maxSteps bounds the walk, which aliases can make exponential or endless.
	maxSteps      = 500_000
	maxMergeDepth = 16
)

// checker compares a document with a Shape and builds a copy that has no
// aliases, merges or nulls, and only plain spellings.
type checker struct {
	lines    Lines
	problems []error
	steps    int
}

type entry struct{ key, value *yaml.Node }

func (c *checker) report(at *yaml.Node, path, format string, args ...any) {
	if len(c.problems) < maxProblems {
		c.problems = append(c.problems, Problem{Line: at.Line, Path: path, Message: fmt.Sprintf(format, args...)})
	}
}

func (c *checker) exhausted(at *yaml.Node) bool {
	c.steps++
	if c.steps == maxSteps {
		c.report(at, "", "aliases expand to more than %d values", maxSteps)
	}
	return c.steps >= maxSteps
}

func (c *checker) value(n *yaml.Node, shape *Shape, path string) *yaml.Node {
	if c.exhausted(n) {
		return nil
	}
	switch target := resolve(n); {
	case target.Style&yaml.TaggedStyle != 0 && target.Tag != "!!str":
		// Another tool would have decoded or replaced the value.
		c.report(n, path, `tags such as !!binary or !env are not supported; quote a value that starts with "!"`)
	case shape.Kind == Object && (target.Kind == yaml.MappingNode || isNull(target)):
		return c.object(target, shape, path)
	case shape.Kind == Map && target.Kind == yaml.MappingNode:
		return c.mapping(target, shape, path)
	case shape.Kind == List && target.Kind == yaml.SequenceNode:
		return c.list(target, shape, path)
	case target.Kind == yaml.ScalarNode:
		if clean := scalar(target, shape); clean != nil {
			return clean
		}
		c.report(n, path, "must be %s%s", shape.expectation(), hint(target, shape))
	default:
		c.report(n, path, "must be %s", shape.expectation())
	}
	return nil
}

func (c *checker) object(n *yaml.Node, shape *Shape, path string) *yaml.Node {
	clean := &yaml.Node{Kind: yaml.MappingNode}
	names := shape.names()
	accounted := map[string]bool{}
	for _, e := range c.entries(n, path, 0) {
		i := slices.Index(names, e.key.Value)
		if i < 0 {
			message, meant := unknownKey(e.key.Value, names)
			c.report(e.key, path, "%s", message)
			accounted[meant] = true
			continue
		}
		key := shape.Keys[i]
		if isNull(resolve(e.value)) && key.Shape.Kind != Object {
			continue
		}
		inner := join(path, key.Name)
		accounted[key.Name], c.lines[inner] = true, e.key.Line
		if key.losesZero() && isZero(resolve(e.value).Value, key.Shape) {
			c.report(e.value, inner, "must not be zero; leave it out for the default, %s", key.Default)
		}
		clean.Content = append(clean.Content, plain("!!str", key.Name), c.value(e.value, key.Shape, inner))
	}
	for _, key := range shape.Keys {
		if key.Required && !accounted[key.Name] {
			c.report(n, path, "%s is required", key.Name)
		}
	}
	return clean
}

func (c *checker) mapping(n *yaml.Node, shape *Shape, path string) *yaml.Node {
	clean := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range c.entries(n, path, 0) {
		inner := join(path, e.key.Value)
		c.lines[inner] = e.key.Line
		clean.Content = append(clean.Content, plain("!!str", e.key.Value), c.value(e.value, shape.Element, inner))
	}
	return clean
}

func (c *checker) list(n *yaml.Node, shape *Shape, path string) *yaml.Node {
	clean := &yaml.Node{Kind: yaml.SequenceNode}
	for i, item := range n.Content {
		inner := fmt.Sprintf("%s[%d]", path, i)
		if isNull(resolve(item)) {
			c.report(item, inner, "the entry is empty")
			continue
		}
		c.lines[inner] = item.Line
		clean.Content = append(clean.Content, c.value(item, shape.Element, inner))
	}
	return clean
}

// entries lists a mapping's own entries and then those that it merges in with
// "<<" and doesn't override.
func (c *checker) entries(n *yaml.Node, path string, depth int) []entry {
	var all, merged []entry
	first := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := resolve(pair[0])
		switch line, repeated := first[key.Value]; {
		case c.exhausted(key):
			return nil
		case key.Kind != yaml.ScalarNode:
			c.report(key, path, "a key must be a plain word; is a template such as {{ ... }} left unfilled?")
		case repeated:
			c.report(pair[0], path, "%s was already given on line %d", showKey(key.Value), line)
		case key.ShortTag() == "!!merge":
			merged = c.merged(resolve(pair[1]), path, depth+1)
		default:
			all = append(all, entry{key, pair[1]})
		}
		first[key.Value] = pair[0].Line
	}
	for _, e := range merged {
		if _, given := first[e.key.Value]; !given {
			first[e.key.Value] = e.key.Line
			all = append(all, e)
		}
	}
	return all
}

func (c *checker) merged(n *yaml.Node, path string, depth int) []entry {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	var all []entry
	for _, source := range sources {
		source = resolve(source)
		if c.exhausted(source) || source.Kind != yaml.MappingNode || depth > maxMergeDepth {
			c.report(source, path, `"<<" takes mappings, none of which may contain itself`)
			return nil
		}
		all = append(all, c.entries(source, path, depth)...)
	}
	return all
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
