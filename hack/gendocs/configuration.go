package main

import (
	_ "embed"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/config/strictyaml"
	"github.com/tidyscale/tidyscale/internal/secret"
)

//go:embed example.yaml
var example string

// configurationIntro is a format, with a place for the example.
//
//go:embed configuration.txt
var configurationIntro string

func configurationPage(w io.Writer) {
	fmt.Fprintf(w, configurationIntro, example)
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
	reflect.TypeFor[secret.Ref]():            "Secret",
	reflect.TypeFor[cloudprovider.Group]():   "Every node group",
	reflect.TypeFor[cloudprovider.Taint]():   "Taint",
	reflect.TypeFor[cloudprovider.Options](): "Autoscaler overrides",
}

func (p *keyPage) section(s section) {
	fmt.Fprintf(p.w, "\n## %s\n", s.title)
	heading(p.w, "Key", "Value", "Default", "Meaning")
	rest := p.queue
	p.queue = nil
	group := strictyaml.ShapeOf(reflect.TypeFor[cloudprovider.Group]())
	field, embeds := s.shape.Type.FieldByName("Group")
	embeds = embeds && field.Type == group.Type
	for _, key := range s.shape.Keys {
		if embeds && slices.ContainsFunc(group.Keys, func(k strictyaml.Key) bool { return k.Name == key.Name }) {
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

func (p *keyPage) value(shape *strictyaml.Shape, path string) string {
	switch {
	case shape.Kind == strictyaml.List:
		return "list of " + p.value(shape.Element, path)
	case shape.Kind == strictyaml.Map:
		return "map to " + p.value(shape.Element, path)
	case shape.Type == reflect.TypeFor[secret.Ref]():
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
		title = sharedTitles[shape.Type]
		if title != "" {
			p.shared = append(p.shared, section{title, path, shape})
		} else {
			title = path
			p.queue = append(p.queue, section{title, path, shape})
		}
		p.titles[shape.Type] = title
	}
	return "#" + strings.NewReplacer(".", "", " ", "-").Replace(strings.ToLower(title))
}
