package journal

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func openDir(t *testing.T, path string) *Dir {
	t.Helper()
	dir, err := OpenDir(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dir.Close() })
	return dir
}

func TestADirectoryHasOneHolderAndOutlivesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	dir := openDir(t, path)
	mustAdd(t, open(t, dir), "a")
	if _, err := OpenDir(path); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second holder got %v", err)
	}
	if err := dir.Close(); err != nil {
		t.Fatal(err)
	}
	expect(t, open(t, openDir(t, path)), "a")
}

func TestATruncatedFileIsNotAnEmptyJournal(t *testing.T) {
	dir := openDir(t, t.TempDir())
	mustAdd(t, open(t, dir), "a")
	if err := os.Truncate(dir.file("list"), 0); err != nil {
		t.Fatal(err)
	}
	if _, err := Open[list](t.Context(), dir, "list"); !errors.Is(err, ErrUnreadable) {
		t.Errorf("got %v", err)
	}
}
