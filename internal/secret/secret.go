// Package secret reads tokens and passwords from files and variables.
package secret

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidyscale/tidyscale/internal/textfile"
)

// Ref says where a secret is. The configuration file never holds one.
type Ref struct {
	File string `yaml:"file,omitempty" doc:"Path of a file that holds the value."`
	Env  string `yaml:"env,omitempty" doc:"Name of an environment variable that holds the value."`

	// literal is a function so that no format verb can print the value.
	literal func() string
}

// Literal wraps a value read from an in-tree provider's own file. It is never
// written out.
func Literal(value string) Ref {
	if value == "" {
		return Ref{}
	}
	return Ref{literal: func() string { return value }}
}

// IsZero reports whether the secret was left out.
func (r Ref) IsZero() bool { return r.File == "" && r.Env == "" && r.literal == nil }

// Validate checks that exactly one source is given.
func (r Ref) Validate() error {
	both := r.File != "" && r.Env != ""
	if r.IsZero() || both {
		return errors.New("give either file or env")
	}
	return nil
}

// Read returns the current value without surrounding white space.
func (r Ref) Read(getenv func(string) string) (string, error) {
	var value, source string
	switch {
	case r.literal != nil:
		value, source = r.literal(), "the value"
	case r.File != "":
		text, err := textfile.Read(r.File)
		if err != nil {
			return "", err
		}
		value, source = string(text), "file "+r.File
	default:
		value, source = getenv(r.Env), "variable "+r.Env
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return "", fmt.Errorf("%s is empty", source)
	}
	return value, nil
}

// IsBareToken reports whether token is printable ASCII with no space or quote.
// Those come from pasting more than the token.
func IsBareToken(token string) bool {
	unprintable := func(r rune) bool { return r <= ' ' || r > '~' }
	return !strings.ContainsFunc(token, unprintable) && !strings.ContainsAny(token, `"'`)
}
