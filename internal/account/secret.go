package account

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Secret says where a secret is. The configuration file never holds one.
type Secret struct {
	File string `yaml:"file,omitempty" doc:"Path of a file that holds the value."`
	Env  string `yaml:"env,omitempty" doc:"Name of an environment variable that holds the value."`

	// literal is a function so that no format verb can print the value.
	literal func() string
}

// Literal wraps a value read from an in-tree provider's own file. It is never
// written out.
func Literal(value string) Secret {
	if value == "" {
		return Secret{}
	}
	return Secret{literal: func() string { return value }}
}

// IsZero reports whether the secret was left out.
func (s Secret) IsZero() bool { return s.File == "" && s.Env == "" && s.literal == nil }

// Validate checks that exactly one source is given.
func (s Secret) Validate() error {
	if s.IsZero() || s.File != "" && s.Env != "" {
		return errors.New("give either file or env")
	}
	return nil
}

// Read returns the current value without surrounding white space.
func (s Secret) Read(getenv func(string) string) (string, error) {
	var value, source string
	switch {
	case s.literal != nil:
		value, source = s.literal(), "the value"
	case s.File != "":
		text, err := ReadText(s.File)
		if err != nil {
			return "", err
		}
		value, source = string(text), "file "+s.File
	default:
		value, source = getenv(s.Env), "variable "+s.Env
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", fmt.Errorf("%s is empty", source)
	}
	return value, nil
}

// MaxFileSize limits every file that a user writes.
const MaxFileSize = 1 << 20

// ReadText reads a file that a person saved, as UTF-8 with no byte-order mark.
func ReadText(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > MaxFileSize {
		return nil, fmt.Errorf("%s has %d bytes; the limit is %d", path, info.Size(), MaxFileSize)
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", path, err)
	}
	return text, nil
}
