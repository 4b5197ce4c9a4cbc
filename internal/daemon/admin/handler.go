// Package admin is the HTTP interface for operators: metrics, health checks,
// status, and the two interventions. It holds both the handler and the client.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/tidyscale/tidyscale/internal/daemon/engine"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// Status is one replica's view.
type Status struct {
	Version string `json:"version"`
	// Time is the server's, against which to read every other.
	Time time.Time `json:"time"`
	// NodeWatch is why the Nodes may be out of date.
	NodeWatch string `json:"nodeWatch,omitempty"`
	engine.Status
}

// Server is what the handler shows and acts on.
type Server struct {
	Version string
	Engine  *engine.Engine
	// Cluster is nil without Kubernetes.
	Cluster engine.Cluster
	Metrics http.Handler
	// Ready reports whether gRPC calls are being answered.
	Ready func() bool
}

// Handler serves every path.
func (s Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.Metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.HandleFunc("GET /status", s.status)
	mux.HandleFunc("GET /resolve", func(w http.ResponseWriter, r *http.Request) {
		reply(w, Resolve(s.Engine.Groups, r.URL.Query().Get("node")))
	})
	mux.Handle("POST /release", intervention("group", s.Engine.Groups.Release))
	mux.Handle("POST /drop", intervention("key", s.Engine.Drop))
	return http.NewCrossOriginProtection().Handler(mux)
}

// ready asks nothing of a cloud or the Lease. A replica that is not ready gets
// no calls, and one that gets no calls never leads.
func (s Server) ready(w http.ResponseWriter, _ *http.Request) {
	if !s.Ready() {
		http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (s Server) status(w http.ResponseWriter, _ *http.Request) {
	status := Status{Version: s.Version, Time: time.Now(), Status: s.Engine.Status()}
	if s.Cluster != nil {
		if _, err := s.Cluster.Nodes(); err != nil {
			status.NodeWatch = err.Error()
		}
	}
	reply(w, status)
}

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The client has left.
}

func intervention(parameter string, act func(context.Context, string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !fromLoopback(r) {
			http.Error(w, "changes are accepted only over loopback; run `tidyscale status` in the pod, or through kubectl port-forward", http.StatusForbidden)
			return
		}
		switch err := act(r.Context(), r.URL.Query().Get(parameter)); {
		case err == nil:
			w.WriteHeader(http.StatusNoContent)
		case errors.Is(err, nodegroups.ErrUnknownGroup), errors.Is(err, nodegroups.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, nodegroups.ErrRefused):
			http.Error(w, err.Error(), http.StatusConflict)
		default:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
}

// fromLoopback looks at more than the connection. A web page can point its own
// name at 127.0.0.1, and a proxy in the pod makes every caller look local.
func fromLoopback(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	name := (&url.URL{Host: r.Host}).Hostname()
	host, _ := netip.ParseAddr(name)
	proxied := r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Forwarded-Proto") != ""
	namesLoopback := host.IsLoopback() || name == "localhost"
	return peer.Addr().IsLoopback() && namesLoopback && !proxied
}
