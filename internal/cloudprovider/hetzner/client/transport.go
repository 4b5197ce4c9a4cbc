package hetznerclient

import (
	"net/http"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

// transport paces and signs each request.
type transport struct {
	next  http.RoundTripper
	token func() (string, error)
	pacer *pacer
}

// unsent is the error, with a class, of a request that never left.
type unsent struct{ error }

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	token, err := t.token()
	if err == nil {
		err = t.pacer.admit(r.Context())
	}
	if err == nil {
		err = precondition.Check(r)
	}
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, unsent{fault.Wrap(fault.TryLater, "", err)}
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	reply, err := t.next.RoundTrip(r)
	if err == nil {
		t.pacer.learn(reply)
	}
	return reply, err
}
