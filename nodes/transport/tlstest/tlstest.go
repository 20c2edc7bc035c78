// Package tlstest makes certificates for tests.
package tlstest

import (
	"crypto"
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

// Pair is a certificate and its key.
type Pair struct {
	Certificate *x509.Certificate
	Key         *ecdsa.PrivateKey
	// File and KeyFile hold them as PEM.
	File, KeyFile string
}

// Authority signs certificates.
type Authority struct{ Pair }

// NewAuthority makes a root that nothing trusts yet.
func NewAuthority(t testing.TB) *Authority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	root := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	self := Authority{Pair{Certificate: root, Key: key}}
	return &Authority{self.sign(t, root, key.Public()).withKey(t, key)}
}

// Issue makes a pair that serves for a client, and for a server on loopback.
func (a *Authority) Issue(t testing.TB) Pair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return a.sign(t, leaf(), key.Public()).withKey(t, key)
}

// Sign answers a certificate request in PEM, and returns the certificate's file.
func (a *Authority) Sign(t testing.TB, requestPEM string) string {
	block, _ := pem.Decode([]byte(requestPEM))
	request, err := x509.ParseCertificateRequest(block.Bytes)
	must(t, err)
	return a.sign(t, leaf(), request.PublicKey).File
}

// Config sets up a server that presents the pair.
func (p Pair) Config() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{p.Certificate.Raw}, PrivateKey: p.Key}}}
}

func leaf() *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
}

func (a *Authority) sign(t testing.TB, template *x509.Certificate, public crypto.PublicKey) Pair {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, public, a.Key)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	return Pair{Certificate: certificate, File: writePEM(t, "CERTIFICATE", der)}
}

func (p Pair) withKey(t testing.TB, key *ecdsa.PrivateKey) Pair {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	p.Key, p.KeyFile = key, writePEM(t, "PRIVATE KEY", der)
	return p
}

func writePEM(t testing.TB, kind string, der []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
