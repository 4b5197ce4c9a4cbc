package journaltest

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/internal/journal"
)

// HasReleasedKeys checks that a record has exactly the JSON keys that each
// formatN.keys in dir lists. An older release refuses a key that it doesn't know,
// so a new key needs the tags of a format that has no such file yet.
func HasReleasedKeys[T any](t *testing.T, dir string) {
	t.Helper()
	if err := compareKeys(reflect.TypeFor[T](), os.DirFS(dir)); err != nil {
		t.Error(err)
	}
}

func compareKeys(record reflect.Type, dir fs.FS) error {
	keys := keysByFormat{}
	if err := keys.add(record, "", 1); err != nil {
		return err
	}
	for format := 1; ; format++ {
		released, err := fs.ReadFile(dir, fmt.Sprintf("format%d.keys", format))
		if errors.Is(err, fs.ErrNotExist) && format > 1 {
			if newest := slices.Max(slices.Collect(maps.Keys(keys))); newest > format {
				return fmt.Errorf("a field has format %d, and the next one is %d", newest, format)
			}
			return nil
		}
		if err != nil {
			return err
		}
		if diff := gocmp.Diff(strings.Fields(string(released)), slices.Sorted(slices.Values(keys[format]))); diff != "" {
			return fmt.Errorf("format %d is released, so a new field needs format and until tags; see CONTRIBUTING.md (-released +now):\n%s", format, diff)
		}
	}
}

// keysByFormat holds the path of each value that a type is written with.
type keysByFormat map[int][]string

func (keys keysByFormat) add(typ reflect.Type, path string, format int) error {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, typ.Kind()) {
		typ = typ.Elem()
	}
	if typ.Kind() != reflect.Struct || typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		keys[format] = append(keys[format], path)
		return nil
	}
	for field := range typ.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		wait, err := journal.WaitOf(field)
		switch {
		case err != nil:
		case field.Anonymous && name == "":
			// Its fields are written as the outer struct's, whatever its own tags say.
			err = keys.add(field.Type, path, format)
		case field.IsExported() && name != "-":
			err = keys.add(field.Type, path+"."+cmp.Or(name, field.Name), max(format, wait.Format))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
