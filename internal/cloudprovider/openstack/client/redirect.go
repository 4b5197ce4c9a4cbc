package openstackclient

import (
	"net/http"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

const mostRedirects = 5

// checkRedirect follows only reads, because net/http would turn a redirected
// write into a GET and report its success. It stays with one origin, because
// the token goes along.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	switch {
	case first.Method != http.MethodGet:
		return fault.Errorf(fault.Permanent, "a %s was redirected; check the address of %s", first.Method, first.URL.Host)
	case next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host:
		return fault.Errorf(fault.Permanent, "redirected from %s://%s to another origin; if a proxy is in front of the service, set enable_proxy_headers_parsing there",
			first.URL.Scheme, first.URL.Host)
	case len(via) > mostRedirects:
		return fault.Errorf(fault.Permanent, "redirected more than %d times", mostRedirects)
	}
	return nil
}
