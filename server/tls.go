package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tidyscale/tidyscale/internal/textfile"
)

// ErrExposed means that plain text was asked for on an address that other
// hosts can reach.
var ErrExposed = errors.New("plain-text gRPC is allowed on loopback only, because whoever can call it can delete machines")

// TLS holds the paths of three PEM files. They are read for each new
// connection, so a rotation needs no restart. Open connections are kept.
type TLS struct {
	Cert, Key string
	// ClientCA holds the authorities whose clients may call.
	ClientCA string
}

func (c Config) transport(ip net.IP, log *slog.Logger) (credentials.TransportCredentials, error) {
	switch {
	case c.TLS != TLS{}:
		return newMutualTLS(c.TLS, log)
	case ip.IsLoopback():
	case c.Insecure:
		log.Warn("Serving without TLS: whoever can reach this address can delete machines", "address", c.Address)
	default:
		return nil, fmt.Errorf("listen address %q: %w", c.Address, ErrExposed)
	}
	return insecure.NewCredentials(), nil
}

func (t TLS) load() (*tls.Config, error) {
	if t.Cert == "" || t.Key == "" || t.ClientCA == "" {
		return nil, errors.New("mutual TLS needs all three of a certificate, its key and the clients' CA")
	}
	cert, certErr := textfile.Read(t.Cert)
	key, keyErr := textfile.Read(t.Key)
	authorities, authoritiesErr := textfile.Read(t.ClientCA)
	if err := errors.Join(certErr, keyErr, authoritiesErr); err != nil {
		return nil, fmt.Errorf("reading the TLS files: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("certificate %s with key %s: %w", t.Cert, t.Key, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("client CA %s holds no PEM certificate", t.ClientCA)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    pool,
		// Every connection proves itself against the CA of the day.
		SessionTicketsDisabled: true,
	}, nil
}

type mutualTLS struct {
	credentials.TransportCredentials
	files TLS
	good  atomic.Pointer[tls.Config]

	log                 *slog.Logger
	unreadable, refused rate.Sometimes
}

func newMutualTLS(files TLS, log *slog.Logger) (credentials.TransportCredentials, error) {
	config, err := files.load()
	if err != nil {
		return nil, err
	}
	m := &mutualTLS{files: files, log: log, unreadable: rate.Sometimes{Interval: time.Minute}, refused: rate.Sometimes{First: 5, Interval: time.Minute}}
	m.good.Store(config)
	m.TransportCredentials = credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: m.current})
	return m, nil
}

// current falls back to the last good files, because a rotation may be caught
// between writing the certificate and writing its key.
func (m *mutualTLS) current(*tls.ClientHelloInfo) (*tls.Config, error) {
	if config, err := m.files.load(); err == nil {
		m.good.Store(config)
	} else {
		m.unreadable.Do(func() { m.log.Warn("Keeping the previous TLS files", "error", err) })
	}
	return m.good.Load(), nil
}

// ServerHandshake logs why a client was turned away, which the client itself
// is rarely told. One that hangs up at once is a TCP probe.
func (m *mutualTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := m.TransportCredentials.ServerHandshake(raw)
	if err != nil && !errors.Is(err, io.EOF) {
		m.refused.Do(func() { m.log.Warn("Refused a connection", "client", raw.RemoteAddr().String(), "error", err) })
	}
	return conn, info, err
}
