//go:build e2e

// Package e2e tests the built binary against a real API server, simulated
// clouds and the real autoscaler. Package stage says which programs it needs.
package e2e

import (
	"os"
	"testing"

	"github.com/tidyscale/tidyscale/test/stage"
)

func TestMain(m *testing.M) { os.Exit(stage.Main(m)) }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
