package openstackclient

import (
	"net/http"
	"sync/atomic"

	"github.com/tidyscale/tidyscale/internal/cloudapi"
)

// passwords tells the transport beneath it what no reply may quote. It finds the
// token by itself, but only a sign-in carries the password.
type passwords struct {
	next    http.RoundTripper
	current atomic.Pointer[Credentials]
}

func (p *passwords) RoundTrip(r *http.Request) (*http.Response, error) {
	if c := p.current.Load(); c != nil {
		r = r.WithContext(cloudapi.WithSecrets(r.Context(), c.Password, c.ApplicationCredentialSecret))
	}
	return p.next.RoundTrip(r)
}
