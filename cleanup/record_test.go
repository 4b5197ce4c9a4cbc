package cleanup

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/journal/journaltest"
)

func TestFormat1OpensWhole(t *testing.T) { journaltest.OpensWhole[record](t, "testdata") }

func TestKeysAreThoseOfFormat1(t *testing.T) { journaltest.HasReleasedKeys[record](t, "testdata") }

// FuzzRecord works through any record that opens. Whatever it holds, the steps
// that remove routes are only for machines that it says are gone.
func FuzzRecord(f *testing.F) {
	f.Add(journaltest.Golden(f, "testdata"))
	f.Fuzz(func(t *testing.T, data []byte) {
		book, err := journal.Open[record](t.Context(), journaltest.Holding(t, "fuzzed", data), "fuzzed")
		if err != nil {
			return
		}
		silent := func(event.Event) {}
		cloud := Cloud{Router: snapshot{}, Balancers: adding{}}
		c := New(Config{Cloud: cloud, Remover: NewRemover("fuzzed", silent), Events: silent})
		c.setBook(book, nil)
		c.Status()
		c.Crowded(time.Now())
		for _, hook := range c.hooks {
			w := &worker{Cleaner: c, hook: hook, queue: c.queues[hook.Name()]}
			step, batch, _ := w.due()
			for _, d := range batch {
				if step == restore {
					_ = w.restore(t.Context(), d)
				}
				c.Holds(d.Machine.ID, time.Now())
				gone := slices.ContainsFunc(book.Get().Entries, func(e entry) bool { return e.Machine.ID == d.Machine.ID && e.Stage == Gone })
				if (step == After || step == Recheck) && !gone {
					t.Errorf("the %s step is due for machine %s, which is not gone", step, d.Machine.ID)
				}
			}
		}
	})
}

// adding takes any backend.
type adding struct{ Balancers }

func (adding) AddBackend(context.Context, Backend) error { return nil }
