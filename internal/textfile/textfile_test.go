package textfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/internal/textfile"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadsAFileHoweverItWasSaved(t *testing.T) {
	for name, tt := range map[string]struct{ saved, want string }{
		"empty":                 {"", ""},
		"one byte":              {"a", "a"},
		"UTF-8":                 {"é\r\n", "é\r\n"},
		"UTF-8 with a mark":     {"\xef\xbb\xbfé", "é"},
		"UTF-16, little-endian": {"\xff\xfea\x00\xe9\x00", "aé"},
		"UTF-16, big-endian":    {"\xfe\xff\x00a\x00\xe9", "aé"},
		"gzip, left as it is":   {"\x1f\x8b\x08\xff", "\x1f\x8b\x08\xff"},
		"as large as it may be": {strings.Repeat("x", textfile.MaxSize), strings.Repeat("x", textfile.MaxSize)},
	} {
		if got, err := textfile.Read(save(t, tt.saved)); err != nil || string(got) != tt.want {
			t.Errorf("%s: got %.20q (%v), want %.20q", name, got, err, tt.want)
		}
	}
}

func TestNamesAFileThatItCannotRead(t *testing.T) {
	for _, path := range []string{save(t, strings.Repeat("x", textfile.MaxSize+1)), t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		if _, err := textfile.Read(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
