package journal

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// firstFormat is that of every field with no format tag.
const firstFormat = 1

// Wait is why a record can't be written in an older format for now.
type Wait struct {
	// Format is the oldest one that a release must read to take over.
	Format int `json:"format"`
	// Until completes "a rollback must wait until".
	Until string `json:"until"`
}

// WaitOf reads the tags of a field that was added after the first format:
//
//	Volumes []string `json:"volumes,omitempty" format:"2" until:"no volume is being detached"`
//
// It returns the zero Wait for a field that has neither tag.
func WaitOf(field reflect.StructField) (Wait, error) {
	number, until := field.Tag.Get("format"), field.Tag.Get("until")
	if number == "" && until == "" {
		return Wait{}, nil
	}
	format, err := strconv.Atoi(number)
	if err != nil || format <= firstFormat || until == "" {
		return Wait{}, fmt.Errorf("field %s needs a format tag above %d and an until tag", field.Name, firstFormat)
	}
	// encoding/json ignores omitempty on a struct or an array.
	mayBeEmpty := field.Type.Kind() != reflect.Struct && field.Type.Kind() != reflect.Array
	omittedIfEmpty := hasOption(field, "omitempty") && mayBeEmpty
	if !omittedIfEmpty && !hasOption(field, "omitzero") {
		return Wait{}, fmt.Errorf("field %s needs omitzero, or older releases would meet its key while it is unused", field.Name)
	}
	return Wait{Format: format, Until: until}, nil
}

func hasOption(field reflect.StructField, option string) bool {
	return slices.Contains(strings.Split(field.Tag.Get("json"), ",")[1:], option)
}

// addition is a field that was added after the first format.
type addition struct {
	Wait
	// path has the field's index in each struct on the way from the record.
	path      []int
	omitEmpty bool
}

// additions are those of one type of record.
type additions []addition

func additionsOf(typ reflect.Type, path ...int) (found additions, err error) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, typ.Kind()) {
		typ = typ.Elem()
	}
	if typ.Kind() != reflect.Struct {
		return nil, nil
	}
	for field := range typ.Fields() {
		visible := field.IsExported() || field.Anonymous
		if !visible || field.Tag.Get("json") == "-" {
			continue
		}
		wait, err := WaitOf(field)
		if err != nil {
			return nil, err
		}
		here := slices.Concat(path, field.Index)
		if wait != (Wait{}) {
			found = append(found, addition{Wait: wait, path: here, omitEmpty: hasOption(field, "omitempty")})
		}
		within, err := additionsOf(field.Type, here...)
		if err != nil {
			return nil, err
		}
		found = append(found, within...)
	}
	return found, nil
}

// newestFormat is the newest that this release reads for the type.
func (all additions) newestFormat() int {
	format := firstFormat
	for _, a := range all {
		format = max(format, a.Format)
	}
	return format
}

// waits returns those of the additions that a record uses.
func (all additions) waits(record any) (waits []Wait) {
	for _, a := range all {
		if !slices.Contains(waits, a.Wait) && a.usedIn(reflect.ValueOf(record), a.path) {
			waits = append(waits, a.Wait)
		}
	}
	return waits
}

// usedIn reports whether the field at the end of path would be written.
func (a addition) usedIn(value reflect.Value, path []int) bool {
	kind := value.Kind()
	collection := kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map
	switch {
	case len(path) == 0 && collection && a.omitEmpty && value.Len() == 0:
		return false
	case len(path) == 0:
		return !value.IsZero()
	case kind == reflect.Pointer:
		return !value.IsNil() && a.usedIn(value.Elem(), path)
	case !collection:
		return a.usedIn(value.Field(path[0]), path[1:])
	}
	for _, element := range value.Seq2() {
		if a.usedIn(element, path) {
			return true
		}
	}
	return false
}
