package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/internal/config"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	for name, want := range pages() {
		got, err := os.ReadFile(filepath.Join("../..", directory, name))
		if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
			t.Errorf("%s is out of date; run `make generate`: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestTheExampleIsValid(t *testing.T) {
	if _, err := config.Parse([]byte(example)); err != nil {
		t.Error(err)
	}
}
