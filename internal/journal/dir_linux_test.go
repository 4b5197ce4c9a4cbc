package journal

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

// The limit on file size stands in for a full disk: a write stops part-way.
func TestAFullDiskLosesNothing(t *testing.T) {
	dir := openDir(t, t.TempDir())
	book := open(t, dir)
	mustAdd(t, book, "a")

	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100 << 10, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	full := add(t.Context(), book, strings.Repeat("x", 200<<10))
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	if !errors.Is(full, syscall.EFBIG) {
		t.Fatalf("got %v", full)
	}

	if files, _ := os.ReadDir(dir.path); len(files) != 2 {
		t.Errorf("the directory holds %v, and not just the lock and the record", files)
	}
	mustAdd(t, book, "b")
	expect(t, open(t, dir), "a", "b")
}
