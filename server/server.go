// Package server is tidyscale's gRPC edge. It owns the listener, its TLS and
// its limits, and translates between every era of the externalgrpc wire and a
// [Provider]. It decides nothing about scaling.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

const (
	maxCallsPerConnection = 128

	handshakeTimeout = 10 * time.Second
	// stopTimeout outlasts the autoscaler's deadline for a call. Only a stream
	// that its client holds open, such as a health watch, takes that long.
	stopTimeout = 6 * time.Second
)

// Config says where and how to serve.
type Config struct {
	// Address is a host and a port.
	Address string
	// TLS turns on mutual TLS. The zero value means plain text.
	TLS TLS
	// Insecure allows plain text on an address other than loopback.
	Insecure bool
	// Called, if set, runs before each call that shows an autoscaler at work:
	// all but health, reflection and Cleanup. It must not block.
	Called func()
	// Interceptors wrap every unary call, and see its final status code.
	Interceptors []grpc.UnaryServerInterceptor
	Log          *slog.Logger
}

// Server is a bound listener.
type Server struct {
	listener net.Listener
	grpc     *grpc.Server
	health   *health.Server
}

// Listen checks the configuration and binds the address. Calls wait until
// [Server.Serve].
func Listen(provider Provider, config Config) (*Server, error) {
	log := cmp.Or(config.Log, slog.Default())
	address, err := net.ResolveTCPAddr("tcp", config.Address)
	if err != nil {
		return nil, fmt.Errorf("listen address %q: %w", config.Address, err)
	}
	transport, err := config.transport(address.IP, log)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, health: health.NewServer()}
	s.grpc = grpc.NewServer(
		grpc.Creds(transport),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(maxMessageSize),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.ChainUnaryInterceptor(config.Interceptors...),
		grpc.ChainUnaryInterceptor(intercept(config.Called, log)),
	)
	s.grpc.RegisterService(withLimits(pb.CloudProvider_ServiceDesc), &service{provider: provider, log: log})
	s.health.SetServingStatus(pb.CloudProvider_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	return s, nil
}

// Addr is the bound address, with the port that the system chose for port 0.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve answers calls until ctx ends, and then finishes those in flight.
func (s *Server) Serve(ctx context.Context) error {
	failed := make(chan error, 1)
	go func() { failed <- s.grpc.Serve(s.listener) }()
	select {
	case err := <-failed:
		s.grpc.Stop()
		return fmt.Errorf("serving gRPC on %s: %w", s.Addr(), err)
	case <-ctx.Done():
	}
	s.health.Shutdown()
	defer time.AfterFunc(stopTimeout, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
	<-failed
	return nil
}

// Close frees the address of a server that will not serve after all.
func (s *Server) Close() error { return s.listener.Close() }
