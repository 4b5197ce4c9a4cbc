package journaltest

import (
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func TestANewKeyMustSayWhatARollbackWaitsFor(t *testing.T) {
	const tags = ` format:"2" until:"it is over"`
	released := fstest.MapFS{"format1.keys": {Data: []byte(".old\n")}}
	alsoReleased := fstest.MapFS{"format1.keys": released["format1.keys"], "format2.keys": {Data: []byte(".other\n")}}
	for name, c := range map[string]struct {
		tag  reflect.StructTag
		dir  fstest.MapFS
		want string
	}{
		"both tags":            {`json:"new,omitzero"` + tags, released, ""},
		"no tag":               {`json:"new,omitzero"`, released, "format 1 is released"},
		"no reason":            {`json:"new,omitzero" format:"2"`, released, "an until tag"},
		"no format":            {`json:"new,omitzero" until:"it is over"`, released, "a format tag"},
		"always written":       {`json:"new"` + tags, released, "needs omitzero"},
		"omitempty on a time":  {`json:"new,omitempty"` + tags, released, "needs omitzero"},
		"a released format":    {`json:"new,omitzero"` + tags, alsoReleased, "format 2 is released"},
		"a format that is far": {`json:"new,omitzero" format:"3" until:"it is over"`, released, "the next one is 2"},
	} {
		t.Run(name, func(t *testing.T) {
			err := compareKeys(reflect.StructOf([]reflect.StructField{
				{Name: "Old", Type: reflect.TypeFor[string](), Tag: `json:"old"`},
				{Name: "New", Type: reflect.TypeFor[time.Time](), Tag: c.tag},
			}), c.dir)
			if (err == nil) != (c.want == "") {
				t.Fatalf("got %v, want %q", err, c.want)
			}
			if err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
