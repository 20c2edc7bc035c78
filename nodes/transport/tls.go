// Package transport holds what network nodes share: TLS, listeners, and the
// HTTP client with its default status policy.
package transport

import (
	"bytes"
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
	// VerifyName can be turned off for a certificate with no usable name, such as the one
	// that Splunk makes for itself. Any that `ca` or `truststore` has signed is then accepted.
	VerifyName bool `yaml:"verify_name"`
	// InsecureSkipVerify accepts any certificate, and so anyone in between.
	InsecureSkipVerify bool `yaml:"insecure_skip_verify"`
}

// SetDefaults implements dsl.Defaulter.
func (t *TLS) SetDefaults() { t.Enabled, t.VerifyName = true, true }

// Client compiles the settings for the end that connects. It returns nil if t is
// nil or not enabled.
func (t *TLS) Client(c *spec.Context) *tls.Config {
	if t == nil || !t.Enabled {
		return nil
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS12, RootCAs: t.authorities(c), Certificates: t.certificates(c),
		ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify,
	}
	if !t.VerifyName && !t.InsecureSkipVerify && c.IsKnown(&t.VerifyName) {
		if !c.IsSet(&t.CA) && t.Truststore == nil {
			c.Errorf(&t.VerifyName, "`verify_name: false` needs `ca` or `truststore`, since anyone can get a certificate from a public authority")
		}
		// crypto/tls checks the chain and the name together, or neither.
		config.InsecureSkipVerify, config.VerifyConnection = true, signedBy(config.RootCAs)
	}
	return config
}

func signedBy(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

// Server is Client for the end that listens.
func (t *TLS) Server(c *spec.Context) *tls.Config {
	if t == nil || !t.Enabled {
		return nil
	}
	c.NoEffect("on a listener", &t.ServerName, &t.VerifyName, &t.InsecureSkipVerify)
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
	pem, ok := readPEM(c, &t.CA)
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
	cert, hasCert := readPEM(c, &t.Cert)
	key, hasKey := readPEM(c, &t.Key)
	if !hasCert || !hasKey {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		c.Errorf(&t.Cert, "cannot use the certificate and key: %v", err)
	}
	return []tls.Certificate{pair}
}

// readPEM drops a byte order mark, which would hide the first block.
func readPEM(c *spec.Context, setting *dsl.File) ([]byte, bool) {
	content, ok := c.ReadFile(setting)
	return bytes.TrimPrefix(content, []byte("\ufeff")), ok
}
