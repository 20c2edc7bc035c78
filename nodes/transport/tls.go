// Package transport holds what network nodes share: TLS, listeners, and the
// HTTP client with its default status policy.
package transport

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
)

// TLS sets up an encrypted connection. Certificates are verified by default.
type TLS struct {
	// Enabled turns TLS on. Giving `tls` at all does that, so this is for turning it off.
	Enabled bool `yaml:"enabled"`
	// CA is a PEM file of the authorities to trust, in place of the system's. A
	// listener with one asks clients for a certificate that it has signed.
	CA dsl.File `yaml:"ca"`
	// Cert is a PEM file with this end's certificate and its chain.
	Cert dsl.File `yaml:"cert"`
	// Key is a PEM file with the private key of `cert`.
	Key dsl.File `yaml:"key"`
	// Truststore is a JKS or PKCS12 file, in place of `ca`.
	Truststore *Truststore `yaml:"truststore"`
	// Keystore is a JKS or PKCS12 file, in place of `cert` and `key`.
	Keystore *Keystore `yaml:"keystore"`
	// ServerName is the name to expect in the server's certificate, if it is not the host's.
	ServerName string `yaml:"server_name"`
	// InsecureSkipVerify accepts any certificate, and so anyone in between.
	InsecureSkipVerify bool `yaml:"insecure_skip_verify"`
}

// SetDefaults implements dsl.Defaulter.
func (t *TLS) SetDefaults() { t.Enabled = true }

// Client compiles the settings for the end that connects. It returns nil if t is
// nil or not enabled.
func (t *TLS) Client(c *spec.Context) *tls.Config {
	if t == nil || !t.Enabled {
		return nil
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12, RootCAs: t.authorities(c), Certificates: t.certificates(c),
		ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify,
	}
}

// Server is Client for the end that listens.
func (t *TLS) Server(c *spec.Context) *tls.Config {
	if t == nil || !t.Enabled {
		return nil
	}
	c.NoEffect("on a listener", &t.ServerName, &t.InsecureSkipVerify)
	if t.Cert == "" && c.IsKnown(&t.Cert) && t.Keystore == nil {
		c.Errorf(t, "a listener with `tls` needs `cert` and `key`, or a `keystore`")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientCAs: t.authorities(c), Certificates: t.certificates(c)}
	if config.ClientCAs != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config
}

func (t *TLS) authorities(c *spec.Context) *x509.CertPool {
	if t.Truststore != nil {
		c.NoEffect("beside `truststore`", &t.CA)
		return t.Truststore.authorities(c)
	}
	pem, ok := c.ReadFile(&t.CA)
	if !ok {
		return nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		c.Errorf(&t.CA, "%s holds no PEM certificate", t.CA)
	}
	return pool
}

func (t *TLS) certificates(c *spec.Context) []tls.Certificate {
	if t.Keystore != nil {
		c.NoEffect("beside `keystore`", &t.Cert, &t.Key)
		return t.Keystore.certificates(c)
	}
	if (t.Cert == "") != (t.Key == "") && c.IsKnown(&t.Cert) && c.IsKnown(&t.Key) {
		c.Errorf(t, "`cert` and `key` go together")
	}
	cert, hasCert := c.ReadFile(&t.Cert)
	key, hasKey := c.ReadFile(&t.Key)
	if !hasCert || !hasKey {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		c.Errorf(&t.Cert, "cannot use the certificate and key: %v", err)
	}
	return []tls.Certificate{pair}
}
