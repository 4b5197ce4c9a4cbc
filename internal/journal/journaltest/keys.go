package journaltest

import (
	"cmp"
	"encoding"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

// HasReleasedKeys checks that a record has exactly the JSON keys that
// format1.keys in dir lists. An older release refuses a key that it doesn't know,
// so a new key needs a new format.
func HasReleasedKeys[T any](t *testing.T, dir string) {
	t.Helper()
	released, err := os.ReadFile(filepath.Join(dir, "format1.keys"))
	if err != nil {
		t.Fatal(err)
	}
	keys := keysOf(reflect.TypeFor[T](), "")
	slices.Sort(keys)
	if diff := gocmp.Diff(strings.Fields(string(released)), keys); diff != "" {
		t.Errorf("keys (-released +now):\n%s", diff)
	}
}

// keysOf returns the path of each value that a type is written with.
func keysOf(typ reflect.Type, path string) []string {
	for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
		typ = typ.Elem()
	}
	if typ.Kind() != reflect.Struct || typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return []string{path}
	}
	var keys []string
	for field := range typ.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			keys = append(keys, keysOf(field.Type, path)...)
		case field.IsExported() && name != "-":
			keys = append(keys, keysOf(field.Type, path+"."+cmp.Or(name, field.Name))...)
		}
	}
	return keys
}
