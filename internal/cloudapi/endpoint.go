// Package cloudapi says how any cloud is called. It checks endpoints and
// bounds replies. Its subpackages classify errors (fault), pace tries (retry),
// rank requests (budget) and stop a write that is no longer wanted (precondition).
package cloudapi

import (
	"net/netip"
	"net/url"
	"strings"
)

// IsHTTP reports whether the scheme of u is http or https.
func IsHTTP(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

// IsPlainURL reports whether u is an HTTP host and path, and nothing more.
func IsPlainURL(u *url.URL) bool {
	hasExtras := u.User != nil || u.RawQuery != "" || u.Fragment != ""
	return IsHTTP(u) && u.Host != "" && !hasExtras
}

// InClear reports whether requests to an endpoint leave this host unencrypted,
// credentials and all.
func InClear(endpoint string) bool {
	u, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil || u.Scheme != "http" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return !ip.IsLoopback() && u.Hostname() != "localhost"
}
