package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

type list struct {
	Items []string `json:"items,omitempty"`
}

func (l list) Clone() list { return list{slices.Clone(l.Items)} }

func (l list) Validate() error {
	if slices.Contains(l.Items, "") {
		return errors.New("an item is empty")
	}
	return nil
}

func open(t *testing.T, store Store) *Book[list] {
	t.Helper()
	book, err := Open[list](t.Context(), store, "list")
	if err != nil {
		t.Fatal(err)
	}
	return book
}

func add(ctx context.Context, book *Book[list], items ...string) error {
	return book.Update(ctx, func(l *list) error {
		l.Items = append(l.Items, items...)
		return nil
	})
}

func mustAdd(t *testing.T, book *Book[list], items ...string) {
	t.Helper()
	if err := add(t.Context(), book, items...); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, book *Book[list], want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, book.Get().Items); diff != "" {
		t.Errorf("record (-want +got):\n%s", diff)
	}
}

func overwrite(t *testing.T, store Store, edit func(string) string) {
	t.Helper()
	data, version, _ := store.Read(t.Context(), "list")
	if _, err := store.Write(t.Context(), "list", []byte(edit(string(data))), version); err != nil {
		t.Fatal(err)
	}
}

// flaky is a Store whose writes are slow, or fail after they have landed.
type flaky struct {
	Store
	delay     time.Duration
	loseReply bool
	writes    int
}

func (f *flaky) Write(ctx context.Context, name string, data []byte, version string) (string, error) {
	f.writes++
	time.Sleep(f.delay)
	version, err := f.Store.Write(ctx, name, data, version)
	if f.loseReply {
		return "", errors.New("time-out")
	}
	return version, err
}

func TestARefusedEditLeavesNoTrace(t *testing.T) {
	book := open(t, NewMemory())
	refusal := errors.New("no")
	err := book.Update(t.Context(), func(l *list) error {
		l.Items = append(l.Items, "half")
		return refusal
	})
	if !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
	expect(t, book)
}

func TestUpdatesThatArriveTogetherShareAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &flaky{Store: NewMemory(), delay: time.Second}
		book := open(t, store)
		store.writes = 0
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { mustAdd(t, book, "x") })
		}
		callers.Wait()
		if got := len(open(t, store.Store).Get().Items); got != 10 || store.writes > 2 {
			t.Errorf("%d items in %d writes", got, store.writes)
		}
	})
}

func TestWorkThatWasReportedAsFailedIsTakenBack(t *testing.T) {
	store := &flaky{Store: NewMemory()}
	book := open(t, store)
	store.loseReply = true
	if add(t.Context(), book, "refused") == nil {
		t.Fatal("no error")
	}
	store.loseReply = false
	mustAdd(t, book)
	expect(t, open(t, store))
}

func TestOpeningFencesOffTheFormerWriter(t *testing.T) {
	store := NewMemory()
	former := open(t, store)
	mustAdd(t, former, "a")
	current := open(t, store)
	if err := add(t.Context(), former, "late"); !errors.Is(err, ErrClosed) {
		t.Errorf("the former writer got %v", err)
	}
	mustAdd(t, current, "b")
	expect(t, current, "a", "b")
}

func TestAnOperatorsEditOrDeletionIsAdopted(t *testing.T) {
	store := NewMemory()
	book := open(t, store)
	mustAdd(t, book, "a")
	overwrite(t, store, func(s string) string { return strings.Replace(s, `"a"`, `"edited"`, 1) })
	mustAdd(t, book, "b")
	expect(t, book, "edited", "b")
	store.Delete("list")
	mustAdd(t, book, "c")
	expect(t, open(t, store), "c")
}

func TestAnUnreadableRecordIsLeftUntouched(t *testing.T) {
	for cause, damage := range map[string]func(string) string{
		"unexpected end":   func(s string) string { return s[:len(s)/2] },
		"end of JSON":      func(string) string { return "" },
		"newer tidyscale":  func(s string) string { return strings.Replace(s, `"format":1`, `"format":2`, 1) },
		"unknown field":    func(s string) string { return strings.Replace(s, "items", "itmes", 1) },
		"an item is empty": func(s string) string { return strings.Replace(s, `"a"`, `""`, 1) },
		"no format":        func(string) string { return "{}" },
		"invalid header":   func(string) string { return "\x1f\x8bnot gzip at all" },
	} {
		t.Run(cause, func(t *testing.T) {
			store := NewMemory()
			book := open(t, store)
			mustAdd(t, book, "a")
			overwrite(t, store, damage)
			damaged := store.Records()
			_, openErr := Open[list](t.Context(), store, "list")
			for _, err := range []error{openErr, add(t.Context(), book, "b"), book.Err()} {
				if !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), cause) {
					t.Errorf("got %v", err)
				}
			}
			if diff := cmp.Diff(damaged, store.Records()); diff != "" {
				t.Errorf("the record was touched:\n%s", diff)
			}
		})
	}
}

func TestALargeRecordIsCompressedAndAnOversizeOneRefused(t *testing.T) {
	store := NewMemory()
	book := open(t, store)
	large := strings.Repeat("compressible ", 200_000)
	mustAdd(t, book, large)
	if size := len(store.Records()["list"]); size > compressAbove {
		t.Errorf("stored %d bytes", size)
	}
	noise := make([]string, 70_000)
	for i := range noise {
		noise[i] = rand.Text()
	}
	if err := add(t.Context(), book, noise...); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	mustAdd(t, book, "small")
	expect(t, open(t, store), large, "small")
}

func TestNamesAreLabelsAndDiffer(t *testing.T) {
	seen := map[string]bool{}
	for _, text := range []string{"a", "A", "a_", "../a", "", "日本", strings.Repeat("x", 99), strings.Repeat("x", 100)} {
		name := Name("group", text)
		if seen[name] || len(name) > 63 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			t.Errorf("%q is named %q", text, name)
		}
		seen[name] = true
	}
}

func FuzzUnseal(f *testing.F) {
	f.Add([]byte(`{"format":1,"writer":"w","record":{"items":["a"]}}`))
	f.Add([]byte(`{"format":1,"record":null}`))
	f.Add(gzipMagic)
	f.Fuzz(func(t *testing.T, data []byte) {
		store := NewMemory()
		_, _ = store.Write(t.Context(), "list", data, "")
		book, err := Open[list](t.Context(), store, "list")
		if err != nil {
			if !errors.Is(err, ErrUnreadable) || !slices.Equal(store.Records()["list"], data) {
				t.Errorf("%v, and the record is now %q", err, store.Records()["list"])
			}
			return
		}
		if again := open(t, store); !slices.Equal(again.Get().Items, book.Get().Items) {
			t.Errorf("opened as %q and then as %q", book.Get().Items, again.Get().Items)
		}
	})
}
