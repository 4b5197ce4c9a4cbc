package strictyaml

import (
	"encoding"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// scalar returns a value in its plain spelling, or nil if it doesn't fit. The
// key decides the type, not YAML's guess: "3" is a number where one is wanted,
// 1.10 stays a label's text, and 010 never becomes 8.
func scalar(n *yaml.Node, shape *Shape) *yaml.Node {
	text := n.Value
	if isNull(n) {
		text = ""
	}
	switch shape.Kind {
	case String, CIDR:
		if fitsText(text, shape) {
			return plain("!!str", text)
		}
	case Integer:
		if i, err := strconv.ParseInt(text, 10, shape.Type.Bits()); err == nil && strconv.FormatInt(i, 10) == text {
			return plain("!!int", text)
		}
	case Number:
		if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) {
			return plain("!!float", strconv.FormatFloat(f, 'e', -1, 64))
		}
	case Boolean:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return plain("!!bool", "true")
		case "false", "no", "off":
			return plain("!!bool", "false")
		}
	case Duration:
		if d, err := time.ParseDuration(text); err == nil && d >= 0 {
			return plain("!!str", d.String())
		}
	}
	return nil
}

func fitsText(text string, shape *Shape) bool {
	if parser, ok := reflect.New(shape.Type).Interface().(encoding.TextUnmarshaler); ok {
		return text != "" && parser.UnmarshalText([]byte(text)) == nil
	}
	return len(shape.Enum) == 0 || slices.Contains(shape.Enum, text)
}

// isZero reports whether text is a number or a duration, and zero.
func isZero(text string, shape *Shape) bool {
	switch shape.Kind {
	case Integer, Number:
		f, err := strconv.ParseFloat(text, 64)
		return err == nil && f == 0
	case Duration:
		d, err := time.ParseDuration(text)
		return err == nil && d == 0
	}
	return false
}

// hint explains the commonest ways to miss an enum.
func hint(n *yaml.Node, shape *Shape) string {
	if n.Value == "false" && slices.Contains(shape.Enum, "off") {
		return `; Helm turns a bare off into false, so write "off" in quotes`
	}
	if meant := Closest(n.Value, shape.Enum); meant != "" {
		return "; did you mean " + meant + "?"
	}
	return ""
}

func plain(tag, value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value}
}
