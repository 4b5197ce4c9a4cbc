package main

import (
	_ "embed"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/tidyscale/tidyscale/internal/account"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/strictyaml"
)

//go:embed example.yaml
var example string

const configurationIntro = `# Configuration

%[1]stidyscale serve --config FILE%[1]s reads one YAML file, with a section for each cloud in use.

%[1]s%[1]s%[1]syaml
%[2]s%[1]s%[1]s%[1]s

- %[1]stidyscale config validate FILE%[1]s lists every mistake with its line, and %[1]stidyscale config schema%[1]s prints a JSON Schema for editors.
- An unknown or repeated key, a value of the wrong type and a second document are errors. Anchors and %[1]s<<%[1]s merges work.
- So is zero for a key with another default, except for %[1]sreservePercent%[1]s. To turn something off, use its mode.
- The file is read once, at start, and has a [size limit](../security.md#limits). Relative paths in it start from the working directory.
- It holds no secret: a [secret](#secret) names a file or a variable.
`

func configurationPage(w io.Writer) {
	fmt.Fprintf(w, configurationIntro, "`", example)
	p := &keyPage{w: w, titles: map[reflect.Type]string{}}
	p.queue = []section{{"Top level", "", config.Shape()}}
	for len(p.queue) > 0 {
		next := p.queue[0]
		p.queue = p.queue[1:]
		p.section(next)
	}
	for i := 0; i < len(p.shared); i++ {
		p.section(p.shared[i])
	}
}

// keyPage gives each kind of mapping one table, however often it is used.
type keyPage struct {
	w      io.Writer
	titles map[reflect.Type]string
	// queue is in the order of the file; shared kinds go to the end.
	queue, shared []section
}

type section struct {
	title, path string
	shape       *strictyaml.Shape
}

var sharedTitles = map[reflect.Type]string{
	reflect.TypeFor[account.Secret]():  "Secret",
	reflect.TypeFor[account.Group]():   "Every node group",
	reflect.TypeFor[account.Taint]():   "Taint",
	reflect.TypeFor[account.Options](): "Autoscaler overrides",
}

func (p *keyPage) section(s section) {
	fmt.Fprintf(p.w, "\n## %s\n", s.title)
	heading(p.w, "Key", "Value", "Default", "Meaning")
	rest := p.queue
	p.queue = nil
	group := strictyaml.ShapeOf(reflect.TypeFor[account.Group]())
	field, embeds := s.shape.Type.FieldByName("Group")
	embeds = embeds && field.Type == group.Type
	for _, key := range s.shape.Keys {
		if embeds && hasKey(group, key.Name) {
			continue
		}
		fallback := code(key.Default)
		if key.Required {
			fallback = "required"
		}
		row(p.w, code(key.Name), p.value(key.Shape, strings.TrimPrefix(s.path+"."+key.Name, ".")), fallback, prose(key.Doc))
	}
	if embeds {
		fmt.Fprintf(p.w, "\nIt also takes `min`, `max` and the other keys of [every node group](%s).\n", p.link(group, ""))
	}
	p.queue = append(p.queue, rest...)
}

func hasKey(shape *strictyaml.Shape, name string) bool {
	for _, key := range shape.Keys {
		if key.Name == name {
			return true
		}
	}
	return false
}

func (p *keyPage) value(shape *strictyaml.Shape, path string) string {
	switch {
	case shape.Kind == strictyaml.List:
		return "list of " + p.value(shape.Element, path)
	case shape.Kind == strictyaml.Map:
		return "map to " + p.value(shape.Element, path)
	case shape.Type == reflect.TypeFor[account.Secret]():
		return "[secret](" + p.link(shape, path) + ")"
	case shape.Kind == strictyaml.Object:
		return "[mapping](" + p.link(shape, path) + ")"
	case len(shape.Enum) > 0:
		return code(shape.Enum...)
	}
	return string(shape.Kind)
}

// link returns the anchor of a mapping's table, and has the table written.
func (p *keyPage) link(shape *strictyaml.Shape, path string) string {
	title, known := p.titles[shape.Type]
	if !known {
		if title = sharedTitles[shape.Type]; title != "" {
			p.shared = append(p.shared, section{title, path, shape})
		} else {
			title = path
			p.queue = append(p.queue, section{title, path, shape})
		}
		p.titles[shape.Type] = title
	}
	return "#" + strings.NewReplacer(".", "", " ", "-").Replace(strings.ToLower(title))
}
