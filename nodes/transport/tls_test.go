package transport_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/dataflow/dataflow/nodes/transport"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

func serveTLS(t *testing.T, config *tls.Config) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// saver returns a function that writes what an encoder returned to a new file.
func saver(t *testing.T) func([]byte, error) string {
	return func(content []byte, err error) string {
		path := filepath.Join(t.TempDir(), "file")
		if err == nil {
			err = os.WriteFile(path, content, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
}

// jks holds the authority, and the pair if there is one, under the passwords "store" and "key".
func jks(authority *tlstest.Authority, pair *tlstest.Pair) ([]byte, error) {
	store, content := keystore.New(), new(bytes.Buffer)
	err := store.SetTrustedCertificateEntry("root", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: authority.Certificate.Raw}})
	if err == nil && pair != nil {
		key, _ := x509.MarshalPKCS8PrivateKey(pair.Key)
		chain := []keystore.Certificate{{Type: "X.509", Content: pair.Certificate.Raw}}
		err = store.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{PrivateKey: key, CertificateChain: chain}, []byte("key"))
	}
	if err == nil {
		err = store.Store(content, []byte("store"))
	}
	return content.Bytes(), err
}

func savedOnWindows(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return []byte("\ufeff" + strings.ReplaceAll(string(content), "\n", "\r\n")), err
}

func TestCertificatesAreVerified(t *testing.T) {
	authority := tlstest.NewAuthority(t)
	server := serveTLS(t, authority.Issue(t).Config())
	for settings, want := range map[string]string{
		"{}":                                "name the authority that signed it in `tls.ca`",
		"tls: {insecure_skip_verify: true}": "hello",
		fmt.Sprintf("tls: {ca: %q}", authority.File):                         "hello",
		fmt.Sprintf("tls: {ca: %q}", tlstest.NewAuthority(t).File):           "unknown authority",
		fmt.Sprintf("tls: {ca: %q, server_name: elsewhere}", authority.File): "not elsewhere",

		fmt.Sprintf("tls: {ca: %q, server_name: elsewhere, verify_name: false}", authority.File): "hello",
		fmt.Sprintf("tls: {ca: %q, verify_name: false}", tlstest.NewAuthority(t).File):           "unknown authority",
		fmt.Sprintf("tls: {ca: %q}", saver(t)(savedOnWindows(authority.File))):                   "hello",
	} {
		wantText(t, outcome(t.Context(), clientWith(t, "%s", settings), transport.Request{URL: server.URL}), want)
	}
}

func TestMutualTLSFromEachKindOfFile(t *testing.T) {
	authority, save := tlstest.NewAuthority(t), saver(t)
	pair, root := authority.Issue(t), []*x509.Certificate{authority.Certificate}
	pem := fmt.Sprintf("{ca: %q, cert: %q, key: %q}", authority.File, pair.File, pair.KeyFile)
	for _, settings := range []string{
		pem,
		fmt.Sprintf("{truststore: {path: %q}, keystore: {path: %q, password: store, key_password: key}}", save(jks(authority, nil)), save(jks(authority, &pair))),
		fmt.Sprintf("{truststore: {path: %q, password: store}, keystore: {path: %q, password: store}}",
			save(pkcs12.Modern.EncodeTrustStore(root, "store")), save(pkcs12.Legacy.Encode(pair.Key, pair.Certificate, root, "store"))),
	} {
		var listener transport.TLS
		server := serveTLS(t, listener.Server(decode(&listener, "%s", settings)))
		wantText(t, outcome(t.Context(), clientWith(t, "tls: %s", settings), transport.Request{URL: server.URL}), "hello")
		if got := outcome(t.Context(), clientWith(t, "tls: {ca: %q}", authority.File), transport.Request{URL: server.URL}); got == "hello" {
			t.Errorf("%s lets in a client with no certificate", settings)
		}
	}
}

func TestWrongTLSFilesAreExplained(t *testing.T) {
	authority, save := tlstest.NewAuthority(t), saver(t)
	pair := authority.Issue(t)
	trust, keys := save(jks(authority, nil)), save(jks(authority, &pair))
	trust12 := save(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{authority.Certificate}, "store"))
	for settings, want := range map[string]string{
		fmt.Sprintf("truststore: {path: %q, password: guess}", trust):                "`password` is wrong",
		fmt.Sprintf("truststore: {path: %q, password: guess}", trust12):              "`password` is wrong",
		fmt.Sprintf("truststore: {path: %q}", authority.File):                        "neither JKS nor PKCS12",
		fmt.Sprintf("truststore: {path: %q}", save([]byte("\xFE\xED\xFE\xED"), nil)): "not a valid JKS file",
		fmt.Sprintf("keystore: {path: %q, password: store}", keys):                   "give it in `key_password`",
		fmt.Sprintf("keystore: {path: %q, password: store}", trust):                  "holds no private key",
		fmt.Sprintf("keystore: {path: %q, password: store}", trust12):                "holds no private key",
		fmt.Sprintf("{ca: %q, truststore: {path: %q}}", authority.File, trust):       "`ca` has no effect",
		fmt.Sprintf("ca: %q", trust):                                                 "holds no PEM certificate",
		fmt.Sprintf("cert: %q", pair.File):                                           "go together",
		"verify_name: false":                                                         "needs `ca` or `truststore`",
		fmt.Sprintf("{cert: %q, key: %q}", pair.File, authority.KeyFile):             "does not match",
	} {
		var config transport.TLS
		c := decode(&config, "%s", settings)
		config.Client(c)
		wantText(t, c.Doc.Diagnostics().Error(), want)
	}
}

func TestKerberosSettings(t *testing.T) {
	keys, save := keytab.New(), saver(t)
	if err := keys.AddEntry("svc/host", "EXAMPLE.COM", "password", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96); err != nil {
		t.Fatal(err)
	}
	content, err := keys.Marshal()
	good, torn := save(content, err), save(content[:len(content)-3], nil)
	for _, c := range []struct{ principal, keytab, want string }{
		{"svc/host", good, "svc/host in EXAMPLE.COM."},
		{"svc/host@EXAMPLE.COM", good, "svc/host in EXAMPLE.COM."},
		{"svc/host@OTHER.COM", good, "it has keys for `svc/host@EXAMPLE.COM`"},
		{"svc/host", torn, "is not a keytab"},
	} {
		var settings transport.Kerberos
		context := decode(&settings, "{principal: %q, keytab: %q}", c.principal, c.keytab)
		id := settings.Compile(context)
		got := fmt.Sprintf("%s in %s.%s", id.Username, id.Realm, context.Doc.Diagnostics().Error())
		if wantText(t, got, c.want); strings.Contains(got, string(keys.Entries[0].Key.KeyValue[:8])) {
			t.Error("the message shows the key")
		}
	}
}
