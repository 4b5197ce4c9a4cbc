package strictyaml

import "encoding/json"

// Schema is the part of JSON Schema that a Shape needs.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Const       json.RawMessage    `json:"const,omitempty"`
	Not         *Schema            `json:"not,omitempty"`
	Default     any                `json:"default,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	// Additional is false for an Object and a *Schema for a Map.
	Additional any     `json:"additionalProperties,omitempty"`
	Items      *Schema `json:"items,omitempty"`
}

// Schema describes the plain spelling of every file that fits the shape.
func (s *Shape) Schema(title string) *Schema {
	root := s.schema()
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", title
	return root
}

func (s *Shape) schema() *Schema {
	switch s.Kind {
	case Object:
		object := &Schema{Type: "object", Properties: map[string]*Schema{}, Additional: false}
		for _, key := range s.Keys {
			object.Properties[key.Name] = key.schema()
			if key.Required {
				object.Required = append(object.Required, key.Name)
			}
		}
		return object
	case Map:
		return &Schema{Type: "object", Additional: s.Element.schema()}
	case List:
		return &Schema{Type: "array", Items: s.Element.schema()}
	case Duration:
		return &Schema{Type: "string", Pattern: `^(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+)$`}
	case CIDR:
		return &Schema{Type: "string", Pattern: `^[0-9A-Fa-f.:]+/[0-9]{1,3}$`}
	}
	return &Schema{Type: string(s.Kind), Enum: s.Enum}
}

// zeros matches what [isZero] does.
var zeros = map[Kind]*Schema{
	Integer:  {Const: json.RawMessage("0")},
	Number:   {Const: json.RawMessage("0")},
	Duration: {Pattern: `^[^1-9]*$`},
}

func (k Key) schema() *Schema {
	schema := k.Shape.schema()
	schema.Description = k.Doc
	if k.losesZero() {
		schema.Not = zeros[k.Shape.Kind]
	}
	// A default that is no value, such as "the pod's", is for readers only.
	if value := scalar(plain("!!str", k.Default), k.Shape); k.Default != "" && value != nil {
		if schema.Type == "string" {
			schema.Default = k.Default
		} else {
			schema.Default = json.RawMessage(value.Value)
		}
	}
	return schema
}
