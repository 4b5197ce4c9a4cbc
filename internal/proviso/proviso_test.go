package proviso_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidyscale/tidyscale/internal/fault"
	"github.com/tidyscale/tidyscale/internal/proviso"
)

func TestOnlyAWriteIsStoppedAndMayBeTriedLater(t *testing.T) {
	errUnknown := errors.New("the watch is down")
	for name, tt := range map[string]struct {
		method    string
		withdrawn bool
		err, want error
	}{
		"still wanted":    {method: http.MethodDelete},
		"withdrawn":       {method: http.MethodDelete, withdrawn: true, want: proviso.ErrWithdrawn},
		"nobody can tell": {method: http.MethodPost, err: errUnknown, want: errUnknown},
		"a read":          {method: http.MethodGet, withdrawn: true},
	} {
		ctx := proviso.Unless(t.Context(), func() (bool, error) { return tt.withdrawn, tt.err })
		err := proviso.Check(httptest.NewRequestWithContext(ctx, tt.method, "/", nil))
		if !errors.Is(err, tt.want) || err != nil && !fault.Is(err, fault.TryLater) {
			t.Errorf("%s: got %v (%v)", name, err, fault.ClassOf(err))
		}
	}
}
