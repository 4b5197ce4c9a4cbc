package cleanup

import (
	"testing"

	"github.com/tidyscale/tidyscale/internal/journal/journaltest"
)

func TestFormat1OpensWhole(t *testing.T) { journaltest.OpensWhole[record](t) }
