package journal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// laterList is list as two more releases might leave it.
type laterList struct {
	list
	Jobs []job `json:"jobs,omitempty" format:"2" until:"no job is left"`
}

type job struct {
	Name  string            `json:"name"`
	Steps map[string]*pause `json:"steps,omitempty"`
}

type pause struct {
	Since time.Time `json:"since,omitzero" format:"3" until:"no job is paused"`
}

func (l laterList) Clone() laterList { return laterList{l.list.Clone(), slices.Clone(l.Jobs)} }

// middleList is the release between those two.
type middleList struct {
	list
	Jobs []struct{ Name string } `json:"jobs,omitempty" format:"2" until:"no job is left"`
}

func (l middleList) Clone() middleList { return middleList{l.list.Clone(), slices.Clone(l.Jobs)} }

var (
	plainJobs  = []job{{Name: "a"}}
	pausedJobs = []job{{Name: "a"}, {Name: "b", Steps: map[string]*pause{"x": nil, "y": {}, "z": {Since: time.Unix(1, 0)}}}}
)

func openLater(t *testing.T, store Store) *Book[laterList] {
	t.Helper()
	book, err := Open[laterList](t.Context(), store, "list")
	if err != nil {
		t.Fatal(err)
	}
	return book
}

func setJobs(t *testing.T, book *Book[laterList], jobs []job) error {
	return book.Update(t.Context(), func(l *laterList) error {
		l.Jobs = jobs
		return nil
	})
}

func TestAnOlderReleaseTakesOverOnceNoNewFieldIsInUse(t *testing.T) {
	store := NewMemory()
	mustAdd(t, open(t, store), "kept")
	later := openLater(t, store)
	for _, jobs := range [][]job{pausedJobs, {}} {
		if err := setJobs(t, later, jobs); err != nil {
			t.Fatal(err)
		}
	}
	if got := string(store.Records()["list"]); !strings.HasPrefix(got, `{"format":1,"writer":`) {
		t.Errorf("the record is %s", got)
	}
	expect(t, open(t, store), "kept")
}

func TestAnOlderReleaseSaysWhatToWaitFor(t *testing.T) {
	for name, c := range map[string]struct {
		jobs          []job
		first, middle string
	}{
		"format 2":   {plainJobs, "format 2, and this one reads format 1; run the newer release until no job is left, or", ""},
		"format 3":   {pausedJobs, "until no job is left and no job is paused, or", "reads format 2; run the newer release until no job is paused, or"},
		"compressed": {[]job{{Name: strings.Repeat("a", compressAbove)}}, "until no job is left, or", ""},
	} {
		t.Run(name, func(t *testing.T) {
			store := NewMemory()
			if err := setJobs(t, openLater(t, store), c.jobs); err != nil {
				t.Fatal(err)
			}
			// The claim of a restart must keep the reasons.
			openLater(t, store)
			_, err := Open[list](t.Context(), store, "list")
			expectRefusal(t, err, c.first)
			_, err = Open[middleList](t.Context(), store, "list")
			expectRefusal(t, err, c.middle)
			if got := openLater(t, store).Get().Jobs; len(got) != len(c.jobs) {
				t.Errorf("the newer release finds %d jobs", len(got))
			}
		})
	}
}

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err == nil {
		return
	}
	if want == "" || !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// refusing is a Store that can fail without saying whether a write landed.
type refusing struct {
	Store
	down bool
}

func (r *refusing) Write(ctx context.Context, name string, data []byte, version string) (string, error) {
	if r.down {
		return "", errors.New("no reply")
	}
	return r.Store.Write(ctx, name, data, version)
}

func TestARollbackWaitsWhileTheStoreMayHoldANewField(t *testing.T) {
	store := &refusing{Store: NewMemory()}
	tracker := Track(store)
	book := openLater(t, tracker)
	waiting := []RollbackWait{{Record: "list", Wait: Wait{Format: 2, Until: "no job is left"}}}
	for i, step := range []struct {
		jobs []job
		down bool
		want []RollbackWait
	}{
		{plainJobs, true, waiting},
		{nil, false, nil},
		{plainJobs, false, waiting},
		{nil, true, waiting},
		{nil, false, nil},
	} {
		store.down = step.down
		if err := setJobs(t, book, step.jobs); (err != nil) != step.down {
			t.Fatalf("step %d: %v", i, err)
		}
		if diff := cmp.Diff(step.want, tracker.RollbackWaits()); diff != "" {
			t.Errorf("step %d (-want +got):\n%s", i, diff)
		}
	}
}
