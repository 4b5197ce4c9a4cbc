// Package strictyaml reads a YAML file into a tagged struct and lets no
// mistake pass. The same tags describe the file to editors and readers, so
// what is accepted and what is documented can't drift apart.
//
// Its errors give a line and a key, and never a value: a value in the wrong
// place may be a secret.
package strictyaml

import (
	"encoding"
	"net/netip"
	"reflect"
	"strings"
	"time"
)

// Kind is what a YAML value must be.
type Kind string

// The kinds.
const (
	Object   Kind = "object"
	Map      Kind = "map"
	List     Kind = "list"
	String   Kind = "string"
	Integer  Kind = "integer"
	Number   Kind = "number"
	Boolean  Kind = "boolean"
	Duration Kind = "duration"
	CIDR     Kind = "CIDR"
)

// Shape describes the values that a Go type takes.
type Shape struct {
	Kind Kind
	Type reflect.Type
	// Keys are those of an Object.
	Keys []Key
	// Element is the shape of each entry of a Map or List.
	Element *Shape
	// Enum limits a String, if it is not empty.
	Enum []string
}

// Key is one key of an Object, from a field's tags yaml, doc, default,
// required and enum.
type Key struct {
	Name, Doc, Default string
	Required           bool
	Shape              *Shape
	// pointer is set for a field that can tell zero from a key left out.
	pointer bool
}

// losesZero reports whether a zero in the file would turn into the default.
func (k Key) losesZero() bool {
	return !k.pointer && k.Default != "" && !isZero(k.Default, k.Shape)
}

// ShapeOf describes a type. It panics on one that a file can't hold.
func ShapeOf(t reflect.Type) *Shape { return shapeOf(t, nil) }

func shapeOf(t reflect.Type, enum []string) *Shape {
	if t.Kind() == reflect.Pointer {
		return shapeOf(t.Elem(), enum)
	}
	s := &Shape{Type: t}
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Duration]():
		s.Kind = Duration
	case t == reflect.TypeFor[netip.Prefix]():
		s.Kind = CIDR
	case t.Kind() == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		s.Kind, s.Enum = String, enum
	case t.Kind() == reflect.Bool:
		s.Kind = Boolean
	case zero.CanInt():
		s.Kind = Integer
	case zero.CanFloat():
		s.Kind = Number
	case t.Kind() == reflect.Slice:
		s.Kind, s.Element = List, shapeOf(t.Elem(), enum)
	case t.Kind() == reflect.Map:
		s.Kind, s.Element = Map, shapeOf(t.Elem(), enum)
	case t.Kind() == reflect.Struct:
		s.Kind, s.Keys = Object, keysOf(t)
	default:
		panic("strictyaml: no shape for " + t.String())
	}
	return s
}

func keysOf(t reflect.Type) []Key {
	var keys []Key
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case name == "-", !field.IsExported() && !field.Anonymous:
		case options == "inline":
			keys = append(keys, ShapeOf(field.Type).Keys...)
		default:
			enum := strings.FieldsFunc(field.Tag.Get("enum"), func(r rune) bool { return r == ',' })
			keys = append(keys, Key{
				Name:     name,
				Doc:      field.Tag.Get("doc"),
				Default:  field.Tag.Get("default"),
				Required: field.Tag.Get("required") == "true",
				Shape:    shapeOf(field.Type, enum),
				pointer:  field.Type.Kind() == reflect.Pointer,
			})
		}
	}
	return keys
}

func (s *Shape) names() []string {
	names := make([]string, len(s.Keys))
	for i, key := range s.Keys {
		names[i] = key.Name
	}
	return names
}

// expectation completes the sentence "must be ...".
func (s *Shape) expectation() string {
	switch s.Kind {
	case Object:
		return "a mapping with the keys " + strings.Join(s.names(), ", ")
	case Map:
		return "a mapping"
	case List:
		return `a list, with "- " before each entry`
	case Integer:
		return "a whole number in decimal, with no leading zero"
	case Number:
		return "a number such as 0.5"
	case Boolean:
		return "true or false"
	case Duration:
		return "a duration such as 30s or 1h30m"
	case CIDR:
		return "an address range such as 10.42.0.0/16"
	}
	if len(s.Enum) > 0 {
		return "one of " + strings.Join(s.Enum, ", ")
	}
	return "a single value"
}
