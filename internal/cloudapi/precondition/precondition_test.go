package precondition_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

func TestOnlyAWriteIsStoppedAndMayBeTriedLater(t *testing.T) {
	errUnknown := errors.New("the watch is down")
	for name, tt := range map[string]struct {
		method    string
		withdrawn bool
		err, want error
	}{
		"still wanted":    {method: http.MethodDelete},
		"withdrawn":       {method: http.MethodDelete, withdrawn: true, want: precondition.ErrWithdrawn},
		"nobody can tell": {method: http.MethodPost, err: errUnknown, want: errUnknown},
		"a read":          {method: http.MethodGet, withdrawn: true},
	} {
		ctx := precondition.Unless(t.Context(), func() (bool, error) { return tt.withdrawn, tt.err })
		err := precondition.Check(httptest.NewRequestWithContext(ctx, tt.method, "/", nil))
		if !errors.Is(err, tt.want) || err != nil && !fault.Is(err, fault.TryLater) {
			t.Errorf("%s: got %v (%v)", name, err, fault.ClassOf(err))
		}
	}
}
