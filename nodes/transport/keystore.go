package transport

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
)

// Truststore is a Java trust store.
type Truststore struct {
	// Path is a JKS or PKCS12 file.
	Path dsl.File `yaml:"path" required:"true"`
	// Password opens the store. A JKS trust store can be read without it.
	Password dsl.Secret `yaml:"password"`
}

// Keystore is a Java key store.
type Keystore struct {
	// Path is a JKS or PKCS12 file.
	Path dsl.File `yaml:"path" required:"true"`
	// Password opens the store.
	Password dsl.Secret `yaml:"password"`
	// KeyPassword opens the key in a JKS store, if `password` does not.
	KeyPassword dsl.Secret `yaml:"key_password"`
}

const jksSalt = "Mighty Aphrodite"

var (
	jksMagic = []byte{0xFE, 0xED, 0xFE, 0xED}

	errStorePassword = errors.New("`password` is wrong, or the file is damaged")
	errKeyPassword   = errors.New("the key has another password: give it in `key_password`")
	errNoKey         = errors.New("it holds no private key; a store of authorities goes in `truststore`")
)

func (s *Truststore) authorities(c *spec.Context) *x509.CertPool {
	content, ok := c.ReadFile(&s.Path)
	if !ok || !c.IsKnown(&s.Password) {
		return nil
	}
	read := trustedInPKCS12
	if bytes.HasPrefix(content, jksMagic) {
		read = trustedInJKS
	}
	certificates, err := read(content, s.Password.Reveal())
	if err == nil && len(certificates) == 0 {
		err = errors.New("it holds no certificate")
	}
	if err != nil {
		c.Errorf(&s.Path, "cannot use the trust store %s: %v", s.Path, err)
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

func (s *Keystore) certificates(c *spec.Context) (pairs []tls.Certificate) {
	content, ok := c.ReadFile(&s.Path)
	if !ok || !c.IsKnown(&s.Password) || !c.IsKnown(&s.KeyPassword) {
		return nil
	}
	var err error
	if password := s.Password.Reveal(); bytes.HasPrefix(content, jksMagic) {
		pairs, err = keysInJKS(content, password, cmp.Or(s.KeyPassword.Reveal(), password))
	} else {
		pairs, err = keysInPKCS12(content, password)
	}
	if err != nil {
		c.Errorf(&s.Path, "cannot use the key store %s: %v", s.Path, err)
	}
	return pairs
}

// openJKS skips the check of the digest if there is no password, as Java does.
func openJKS(content []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases())
	if password == "" && len(content) > sha1.Size {
		// The library always checks, so it is given the digest that the empty password has.
		entries := content[:len(content)-sha1.Size]
		digest := sha1.Sum(append([]byte(jksSalt), entries...))
		content = slices.Concat(entries, digest[:])
	}
	switch err := store.Load(bytes.NewReader(content), []byte(password)); {
	case err == nil:
		return store, nil
	case strings.Contains(err.Error(), "invalid digest"):
		return store, errStorePassword
	default:
		return store, fmt.Errorf("it is not a valid JKS file: %w", err)
	}
}

// trustedInJKS trusts what Java does: the trusted entries, and each key's own certificate.
func trustedInJKS(content []byte, password string) (trusted []*x509.Certificate, _ error) {
	store, err := openJKS(content, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		var der []byte
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			der = entry.Certificate.Content
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			der = chain[0].Content
		}
		// As in a PEM bundle, one authority that Go cannot read does not spoil the rest.
		if certificate, err := x509.ParseCertificate(der); err == nil {
			trusted = append(trusted, certificate)
		}
	}
	return trusted, nil
}

func keysInJKS(content []byte, password, keyPassword string) (pairs []tls.Certificate, _ error) {
	store, err := openJKS(content, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range slices.DeleteFunc(store.Aliases(), store.IsTrustedCertificateEntry) {
		entry, err := store.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return nil, errKeyPassword
		}
		var pair tls.Certificate
		if pair.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey); err != nil {
			return nil, fmt.Errorf("the key `%s` is not RSA, ECDSA or Ed25519", alias)
		}
		for _, certificate := range entry.CertificateChain {
			pair.Certificate = append(pair.Certificate, certificate.Content)
		}
		pairs = append(pairs, pair)
	}
	if pairs == nil {
		return nil, errNoKey
	}
	return pairs, nil
}

// trustedInPKCS12 also takes a key store, and then trusts every certificate in it.
func trustedInPKCS12(content []byte, password string) ([]*x509.Certificate, error) {
	trusted, err := pkcs12.DecodeTrustStore(content, password)
	if err == nil {
		return trusted, nil
	}
	if _, first, rest, err := pkcs12.DecodeChain(content, password); err == nil {
		return append(rest, first), nil
	}
	return nil, explainPKCS12(err)
}

func keysInPKCS12(content []byte, password string) ([]tls.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(content, password)
	if err != nil {
		return nil, explainPKCS12(err)
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, errors.New("its key is not RSA, ECDSA or Ed25519")
	}
	// keytool writes entries in the order they were added, so an authority may come
	// before the key's own certificate. The chain is rebuilt from that one.
	unused := append([]*x509.Certificate{first}, rest...)
	follows := func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	}
	pair := tls.Certificate{PrivateKey: key}
	for i := slices.IndexFunc(unused, follows); i >= 0; i = slices.IndexFunc(unused, follows) {
		link := unused[i]
		pair.Certificate, unused = append(pair.Certificate, link.Raw), slices.DeleteFunc(unused, link.Equal)
		follows = func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, link.RawIssuer) }
	}
	if pair.Certificate == nil {
		return nil, errors.New("it holds no certificate for its key")
	}
	return []tls.Certificate{pair}, nil
}

func explainPKCS12(err error) error {
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return errStorePassword
	case strings.Contains(err.Error(), "private key missing"):
		return errNoKey
	case strings.Contains(err.Error(), "asn1:"):
		return errors.New("it is neither JKS nor PKCS12; PEM files go in `ca`, `cert` and `key`")
	default:
		return err
	}
}
