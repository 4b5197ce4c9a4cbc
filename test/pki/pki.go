// Package pki makes short-lived certificates for tests on loopback.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Authority is a CA.
type Authority struct {
	// File is the path of its certificate.
	File string
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Identity is the paths of a certificate, its key, and the CA that it trusts.
type Identity struct{ Cert, Key, CA string }

// NewAuthority returns a CA that nothing else trusts.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{}
	a.cert, a.key = a.sign(t, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	a.File = save(t, "CERTIFICATE", a.cert.Raw)
	return a
}

// Issue returns an identity for a client, or for a server on 127.0.0.1.
func (a *Authority) Issue(t testing.TB) Identity {
	t.Helper()
	cert, key := a.sign(t, &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	return Identity{Cert: save(t, "CERTIFICATE", cert.Raw), Key: save(t, "PRIVATE KEY", encoded), CA: a.File}
}

// ClientConfig presents the certificate, if there is one, even to a server
// that asks for another CA's.
func (i Identity) ClientConfig(t testing.TB) *tls.Config {
	t.Helper()
	trusted, err := os.ReadFile(i.CA)
	check(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(trusted)
	if i.Cert != "" {
		pair, err := tls.LoadX509KeyPair(i.Cert, i.Key)
		check(t, err)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config
}

// sign self-signs for as long as the authority has no certificate.
func (a *Authority) sign(t testing.TB, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template.Subject = pkix.Name{CommonName: rand.Text()}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := a.cert, a.key
	if parent == nil {
		parent, signer = template, key
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	check(t, err)
	cert, err := x509.ParseCertificate(raw)
	check(t, err)
	return cert, key
}

func save(t testing.TB, kind string, raw []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: raw}), 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
