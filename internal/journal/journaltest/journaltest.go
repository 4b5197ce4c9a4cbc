// Package journaltest checks records against the files that released versions
// of tidyscale wrote.
package journaltest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/internal/journal"
)

// Holding returns a Store whose record of that name holds data.
func Holding(t testing.TB, name string, data []byte) *journal.Memory {
	t.Helper()
	store := journal.NewMemory()
	if _, err := store.Write(t.Context(), name, data, ""); err != nil {
		t.Fatal(err)
	}
	return store
}

// Golden returns a released format's file in dir. Such a file is never edited.
func Golden(t testing.TB, dir string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, "format1.journal"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// OpensWhole checks that the golden file opens, and that writing it back loses nothing.
func OpensWhole[T journal.Record[T]](t *testing.T, dir string) {
	t.Helper()
	store := Holding(t, "golden", Golden(t, dir))
	if _, err := journal.Open[T](t.Context(), store, "golden"); err != nil {
		t.Fatal(err)
	}
	var want, got struct{ Record any }
	if err := json.Unmarshal(Golden(t, dir), &want); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(store.Records()["golden"], &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("written back (-golden +now):\n%s", diff)
	}
}
