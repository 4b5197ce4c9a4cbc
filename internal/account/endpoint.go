package account

import (
	"net/netip"
	"net/url"
	"strings"
)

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
