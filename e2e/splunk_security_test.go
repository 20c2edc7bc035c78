//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/service"
	"github.com/jcmturner/gokrb5/v8/spnego"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

// runToHEC sends a file of three events, one to a request.
func runToHEC(t *testing.T, url, settings string) *harness.Process {
	dir := t.TempDir()
	harness.WriteFile(t, dir, "in.ndjson", "1\n2\n3\n")
	return harness.Run(t, dir, fmt.Sprintf(`
sources:
  in: {type: file, paths: in.ndjson}
sinks:
  hec: {type: splunk_hec, inputs: [in], urls: %q, token: %s, batch: {max_events: 1}, %s}
`, url, hectest.Token, settings))
}

func TestSplunkKerberos(t *testing.T) {
	kdc, indexer := harness.SharedKDC(t), hectest.Start(t, hectest.Options{Ack: true})
	serviceKeys, err := keytab.Load(kdc.Keytab(t, "HTTP/localhost"))
	harness.Must(t, err)
	// The gateway checks the ticket, and passes the token on.
	gateway := httptest.NewServer(spnego.SPNEGOKRB5Authenticate(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header["Authorization"] = r.Header["Authorization"][1:]
		indexer.ServeHTTP(w, r)
	}), serviceKeys, service.DecodePAC(false)))
	defer gateway.Close()
	url := strings.Replace(gateway.URL, "127.0.0.1", "localhost", 1)
	settings := fmt.Sprintf("kerberos: {principal: forwarder, keytab: %q, config: %q}", kdc.Keytab(t, "forwarder"), kdc.Config)

	if status := runToHEC(t, url, settings).Wait(t); status != 0 || indexer.Count() != 3 {
		t.Errorf("exit status %d, %d events", status, indexer.Count())
	}
	runToHEC(t, url, "ack: auto").AwaitLog(t, "wants a Kerberos ticket")
	runToHEC(t, gateway.URL, settings).AwaitLog(t, "cannot get a Kerberos ticket for HTTP/127.0.0.1")
	runToHEC(t, url, strings.Replace(settings, "forwarder", "someone", 1)).AwaitLog(t, "it has keys for `forwarder@"+harness.Realm)
}

// The stores are made the way Kafka's documentation teaches: the authority is
// imported into the key store before the signed certificate.
func TestSplunkStoresMadeByKeytool(t *testing.T) {
	dir, authority := t.TempDir(), tlstest.NewAuthority(t)
	keytool := func(store, kind string, args ...string) string {
		return harness.Output(t, "keytool", slices.Concat(args, []string{
			"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-noprompt", "-keystore", filepath.Join(dir, store), "-storetype", kind, "-storepass", "store-secret",
		})...)
	}
	for kind, keyPassword := range map[string]string{"JKS": "key-secret", "PKCS12": "store-secret"} {
		t.Run(kind, func(t *testing.T) {
			trust, keys := "trust."+kind, "keys."+kind
			keytool(trust, kind, "-importcert", "-alias", "root", "-file", authority.File)
			content, err := os.ReadFile(filepath.Join(dir, trust))
			harness.Must(t, err)
			harness.WriteFile(t, dir, keys, string(content))
			keytool(keys, kind, "-genkeypair", "-alias", "me", "-keyalg", "EC", "-dname", "CN=forwarder", "-keypass", keyPassword)
			signed := authority.Sign(t, keytool(keys, kind, "-certreq", "-alias", "me", "-keypass", keyPassword))
			keytool(keys, kind, "-importcert", "-alias", "me", "-file", signed, "-keypass", keyPassword)

			config := authority.Issue(t).Config()
			config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
			config.ClientCAs.AddCert(authority.Certificate)
			indexer := hectest.Start(t, hectest.Options{TLS: config})
			for i, trusted := range []string{trust, keys} {
				run := runToHEC(t, indexer.URL, fmt.Sprintf("tls: {truststore: {path: %q, password: store-secret}, keystore: {path: %q, password: store-secret, key_password: %s}}",
					filepath.Join(dir, trusted), filepath.Join(dir, keys), keyPassword))
				if status := run.Wait(t); status != 0 || indexer.Count() != 3*(i+1) {
					t.Errorf("trusting %s: exit status %d, %d events", trusted, status, indexer.Count())
				}
			}
		})
	}
}
