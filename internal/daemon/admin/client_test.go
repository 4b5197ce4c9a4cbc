package admin

import (
	"net"
	"net/http/httptest"
	"strings"
	"testing"
)

// People give the client what they gave the server, wildcard and all.
func TestAWildcardAddressMeansLoopback(t *testing.T) {
	server := httptest.NewServer(standby(true))
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	for _, host := range []string{"", "0.0.0.0"} {
		err := Client{Address: net.JoinHostPort(host, port)}.Drop(t.Context(), "a")
		if err == nil || !strings.Contains(err.Error(), "no unfinished work") {
			t.Errorf("%q: got %v", host, err)
		}
	}
}
