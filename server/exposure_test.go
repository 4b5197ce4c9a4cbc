package server

import (
	"errors"
	"log/slog"
	"net"
	"testing"
)

// The decision is tested apart from Listen, so that no test binds beyond loopback.
func TestPlainTextStaysOnLoopbackUnlessInsecure(t *testing.T) {
	for host, want := range map[string]error{"127.0.0.1": nil, "::1": nil, "": ErrExposed, "0.0.0.0": ErrExposed, "::": ErrExposed, "192.0.2.1": ErrExposed} {
		log := slog.New(slog.DiscardHandler)
		if _, err := (Config{}).transport(net.ParseIP(host), log); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", host, err, want)
		}
		if _, err := (Config{Insecure: true}).transport(net.ParseIP(host), log); err != nil {
			t.Errorf("%q, insecure: %v", host, err)
		}
	}
}
