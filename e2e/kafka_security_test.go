//go:build e2e

package e2e

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

// securedKafka is a broker with a listener for each kind of security. Its ACLs
// allow everyone but mallory, and it ends a SASL session after three seconds.
type securedKafka struct {
	*harness.Kafka
	authority             *tlstest.Authority
	kdc                   *harness.KDC
	mutual, sasl, saslTLS string
}

func startSecuredKafka(t *testing.T) *securedKafka {
	k := &securedKafka{
		authority: tlstest.NewAuthority(t), kdc: harness.SharedKDC(t),
		mutual: harness.FreeAddress(t), sasl: harness.FreeAddress(t), saslTLS: harness.FreeAddress(t),
	}
	dir, server := t.TempDir(), k.authority.Issue(t)
	key, err := x509.MarshalPKCS8PrivateKey(server.Key)
	harness.Must(t, err)
	certificate, err := os.ReadFile(server.File)
	harness.Must(t, err)
	properties := map[string]string{
		"ssl.keystore.type": "PEM", "ssl.truststore.type": "PEM", "ssl.truststore.location": k.authority.File,
		"ssl.keystore.location":             harness.WriteFile(t, dir, "server.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))+string(certificate)),
		"listener.name.ssl.ssl.client.auth": "required",

		"sasl.kerberos.service.name": "kafka", "connections.max.reauth.ms": "3000",
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":           "User:ANONYMOUS", "allow.everyone.if.no.acl.found": "true",

		"listener.name.sasl_plaintext.sasl.enabled.mechanisms": "GSSAPI,SCRAM-SHA-256",
		"listener.name.sasl_ssl.sasl.enabled.mechanisms":       "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
	}
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required"
	for mechanism, module := range map[string]string{
		"sasl_plaintext.scram-sha-256": scram, "sasl_ssl.scram-sha-512": scram,
		"sasl_ssl.plain":       `org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="wonderland" user_mallory="wonderland"`,
		"sasl_ssl.oauthbearer": `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"`,
		"sasl_plaintext.gssapi": fmt.Sprintf(`com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab=%q principal="kafka/127.0.0.1@%s"`,
			k.kdc.Keytab(t, "kafka/127.0.0.1"), harness.Realm),
	} {
		properties["listener.name."+mechanism+".sasl.jaas.config"] = module + ";"
	}
	k.Kafka = harness.StartKafka(t, harness.KafkaOptions{
		Listeners:  map[string]string{"SSL": k.mutual, "SASL_PLAINTEXT": k.sasl, "SASL_SSL": k.saslTLS},
		Properties: properties,
		JVM:        []string{"-Djava.security.krb5.conf=" + k.kdc.Config},
		Format:     []string{"--add-scram", "SCRAM-SHA-256=[name=alice,password=wonderland]", "--add-scram", "SCRAM-SHA-512=[name=alice,password=wonderland]"},
	})
	return k
}

// serveUnsignedTokens is a token endpoint whose tokens Kafka's own test validator takes.
func serveUnsignedTokens(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		claims := fmt.Appendf(nil, `{"sub":%q,"iat":%d,"exp":%d}`, user, time.Now().Unix()-5, time.Now().Unix()+600)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s."}`, base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)), base64.RawURLEncoding.EncodeToString(claims))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// The parts share a broker of their own, since starting one takes most of the time.
func TestKafkaSecured(t *testing.T) {
	k := startSecuredKafka(t)
	client, trust := k.authority.Issue(t), fmt.Sprintf("tls: {ca: %q}", k.authority.File)
	password := func(address, mechanism string) string {
		return fmt.Sprintf("brokers: %s, sasl: {mechanism: %s, username: alice, password: wonderland}", address, mechanism)
	}
	logins := map[string]string{
		"mutual TLS":    fmt.Sprintf("brokers: %s, tls: {ca: %q, cert: %q, key: %q}", k.mutual, k.authority.File, client.File, client.KeyFile),
		"plain":         password(k.saslTLS, "plain") + ", " + trust,
		"scram-sha-256": password(k.sasl, "scram-sha-256"),
		"scram-sha-512": password(k.saslTLS, "scram-sha-512") + ", " + trust,
		"oauthbearer": fmt.Sprintf("brokers: %s, %s, sasl: {mechanism: oauthbearer, token_url: %q, client_id: app, client_secret: wonderland}",
			k.saslTLS, trust, serveUnsignedTokens(t)),
		"gssapi": fmt.Sprintf("brokers: %s, sasl: {mechanism: gssapi, kerberos: {principal: alice, keytab: %q, config: %q}}",
			k.sasl, k.kdc.Keytab(t, "alice"), k.kdc.Config),
	}
	t.Run("logins outlast their sessions", func(t *testing.T) { testKafkaLogins(t, k, logins) })
	t.Run("mistakes are named", func(t *testing.T) {
		topic := k.Topic(t, 1)
		k.forbid(t, topic, "mallory")
		for settings, want := range map[string]string{
			strings.Replace(logins["plain"], "wonderland", "not-wonderland", 1):             "check `sasl.username` and `sasl.password`",
			strings.Replace(logins["scram-sha-256"], "wonderland", "not-wonderland", 1):     "check `sasl.username` and `sasl.password`",
			strings.Replace(logins["plain"], "alice", "mallory", 1):                         "may not use topic " + topic,
			strings.Replace(logins["gssapi"], "kerberos:", "service_name: x, kerberos:", 1): "`sasl.service_name`",
			password(k.sasl, "plain"):         "does not offer this `sasl.mechanism`",
			password(k.Address, "plain"):      "remove `sasl`",
			"brokers: " + k.sasl:              "`sasl`",
			"brokers: " + k.mutual:            "`tls`",
			"tls: {}, brokers: " + k.mutual:   "`tls.ca`",
			trust + ", brokers: " + k.mutual:  "`tls",
			trust + ", brokers: " + k.Address: "`tls`",
		} {
			for _, p := range []*harness.Process{kafkaRead(t, topic, "group", settings), kafkaWrite(t, strings.NewReader("1"), "topic: "+topic+", "+settings)} {
				p.AwaitLog(t, "holding the flow")
				p.Kill()
				log := p.Log.String()
				if !strings.Contains(log, want) || strings.Contains(log, "wonderland") {
					t.Errorf("with %s the log should say %q, and no password:\n%s", settings, want, log)
				}
			}
		}
	})
	t.Run("a broker restart repeats no write", func(t *testing.T) { testKafkaRestart(t, k.Kafka, logins["scram-sha-256"]) })
}

func (k *securedKafka) forbid(t *testing.T, topic, user string) {
	acl := kadm.NewACLs().Deny("User:" + user).DenyHosts().Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll)
	results, err := kadm.NewClient(k.Client(t)).CreateACLs(t.Context(), acl)
	harness.Must(t, err)
	harness.Must(t, results[0].Err)
}

func testKafkaLogins(t *testing.T, k *securedKafka, logins map[string]string) {
	readers, writers := map[string]*harness.Process{}, map[string]*harness.Process{}
	var inputs []io.Writer
	for name, settings := range logins {
		topic := k.Topic(t, 1)
		lines, input, err := os.Pipe()
		harness.Must(t, err)
		defer input.Close()
		inputs = append(inputs, input)
		readers[name], writers[name] = kafkaRead(t, topic, topic, settings), kafkaWrite(t, lines, "topic: "+topic+", "+settings)
	}
	for i, start := 0, time.Now(); i < 2 || time.Since(start) < 4*time.Second; i++ {
		fmt.Fprintln(io.MultiWriter(inputs...), i)
		for name, p := range readers {
			harness.Eventually(t, "a record through "+name, func() bool { return len(p.Out.Lines()) == i+1 })
		}
		if i == 0 {
			start = time.Now()
		}
		time.Sleep(200 * time.Millisecond)
	}
	for name := range logins {
		if log := readers[name].Log.String() + writers[name].Log.String(); log != "" {
			t.Errorf("%s: %s", name, log)
		}
	}
}

func testKafkaRestart(t *testing.T, k *harness.Kafka, login string) {
	topic, group := k.Topic(t, 3), harness.Unique("group")
	lines, input := io.Pipe()
	reader, writer := kafkaRead(t, topic, group, login), kafkaWrite(t, lines, fmt.Sprintf(`topic: %s, key: "{{ $event %% 10 }}", %s`, topic, login))
	restarted, written := make(chan struct{}), make(chan int)
	go func() {
		defer input.Close()
		for i := 0; ; i++ {
			select {
			case <-restarted:
				written <- i
				return
			case <-t.Context().Done():
				return
			case <-time.After(time.Millisecond):
				fmt.Fprintln(input, i)
			}
		}
	}()
	harness.Eventually(t, "the flow", func() bool { return len(reader.Out.Lines()) > 100 })
	k.Process.Kill()
	writer.AwaitLog(t, "holding the flow")
	reader.AwaitLog(t, "holding the flow")
	k.Start(t)
	close(restarted)
	count := <-written
	if status := writer.Wait(t); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	kafkaAwaitNoLag(t, k, group, topic)
	reader.Stop(t)

	stored, last := kafkaValues(k.Consume(t, topic, count)), map[int]int{}
	kafkaSame(t, stored, kafkaNumbers(count))
	for _, value := range stored {
		n, _ := strconv.Atoi(value)
		if n < last[n%10] {
			t.Fatalf("%d was stored after %d", n, last[n%10])
		}
		last[n%10] = n
	}
	// The reader repeats what it could not commit if the group has dropped it meanwhile.
	kafkaSame(t, slices.Compact(slices.Sorted(slices.Values(reader.Out.Lines()))), stored)
}
