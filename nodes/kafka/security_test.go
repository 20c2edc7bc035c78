package kafka

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

// probed returns what `validate --connect` would say of a pipeline's Kafka nodes.
func probed(t *testing.T, r *pipetest.Rig, pipeline string) string {
	t.Helper()
	compiled := r.Compile(pipeline)
	if problems := compiled.Doc.Diagnostics(); problems.Failed() {
		t.Fatal(problems)
	}
	var text strings.Builder
	for _, node := range compiled.Nodes {
		if node.Probe != nil {
			if err := node.Probe(t.Context(), nil); err != nil {
				text.WriteString(err.Error())
			}
		}
	}
	return text.String()
}

func TestPasswords(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			b := newBroker(t, 1, kfake.EnableSASL(), kfake.Superuser(mechanism, "alice", "wonderland"))
			sasl := "sasl: {mechanism: " + mechanism + ", username: alice, password: wonderland}"
			b.rig().Run(writing("topic: t, "+sasl), "1")
			r := b.rig()
			same(t, "events", awaitLines(t, r.Start(reading("topics: t, "+sasl, "stdout")), 1), []string{"1"})
			same(t, "probe", probed(t, r, reading("topics: t, "+sasl, "stdout")), "")
			contains(t, probed(t, r, writing("topic: t")), "`sasl`")
			contains(t, probed(t, r, writing("topic: t, "+strings.Replace(sasl, "wonderland", "guess", 1))), "`sasl")
		})
	}
}

func TestTLS(t *testing.T) {
	authority := tlstest.NewAuthority(t)
	b := newBroker(t, 1, kfake.TLS(authority.Issue(t).Config()))
	r, settings := b.rig(), fmt.Sprintf("tls: {ca: %q}", authority.File)
	r.Run(writing("topic: t, "+settings), "1")
	same(t, "events", awaitLines(t, r.Start(reading("topics: t, "+settings, "stdout")), 1), []string{"1"})
	contains(t, probed(t, r, writing("topic: t, tls: {}")), "unknown authority", "`tls.ca`")
	contains(t, probed(t, r, writing("topic: t")), "`tls`")
}

func TestProbesNameWhatIsWrong(t *testing.T) {
	b := newBroker(t, 1, kfake.AllowAutoTopicCreation())
	r := b.rig()
	contains(t, probed(t, r, writing("topic: typo")), "topic typo does not exist", "`topic`")
	contains(t, probed(t, r, reading("topics: typo", "stdout")), "topic typo does not exist", "`topics`")
	contains(t, probed(t, r, reading("topics_regex: x.*", "stdout")), "`topics_regex`")
	same(t, "a topic that varies", probed(t, r, writing(`topic: "{{ to }}"`)), "")
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	contains(t, probed(t, r, reading("topics: t", "stdout")), "may not use group g")

	web := httptest.NewServer(nil)
	defer web.Close()
	r.Vars["BROKERS"] = web.Listener.Addr().String()
	contains(t, probed(t, r, writing("topic: t, tls: {}")), "does not speak TLS")
}

func TestADeadBrokerIsReportedOnceAndLosesNothing(t *testing.T) {
	t.Parallel()
	// The port stays taken, by a listener that hangs up until the broker has it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	door := &door{Listener: listener}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.GroupMinSessionTimeout(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return door, nil }))
	must(t, err)
	defer cluster.Close()
	b := &broker{Cluster: cluster, t: t}
	source, sink := b.rig().Start(reading("topics: t", "stdout")), b.rig().Start(writing("topic: t"))
	sink.Send("1")
	pipetest.Eventually(t, "several attempts", func() bool { return sink.Node("out").Stats.Counter("retries_total").Get() >= 3 })
	for _, r := range []*pipetest.Rig{source, sink} {
		awaitLog(t, r, "broker "+listener.Addr().String()+" closed the connection")
		same(t, "log lines", len(r.Stderr.Lines()), 1)
	}
	door.open.Store(true)
	same(t, "events", awaitLines(t, source, 1), []string{"1"})
	stop(t, source, sink)
}

type door struct {
	net.Listener
	open atomic.Bool
}

func (d *door) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil || d.open.Load() {
			return conn, err
		}
		_ = conn.Close()
	}
}

// offeredToken returns the OAUTHBEARER message with which a sink tries to log in.
func offeredToken(t *testing.T, sasl string) (message, problem string) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL())
	must(t, err)
	defer cluster.Close()
	offered := make(chan string, 1)
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return request.ResponseKind(), nil, true
	})
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		offered <- string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
		reply := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		reply.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return reply, nil, true
	})
	problem = probed(t, (&broker{Cluster: cluster, t: t}).rig(), writing("topic: t, sasl: "+sasl))
	if len(offered) > 0 {
		message = <-offered
	}
	return message, problem
}

func TestOAuthClientCredentials(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id == "app" && secret == "hush-hush" && r.FormValue("grant_type") == "client_credentials" {
			fmt.Fprintf(w, `{"access_token":"for %s"}`, r.FormValue("scope"))
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, `{"error":"invalid_client","error_description":"not-the-one is wrong"}`)
	}))
	defer server.Close()
	sasl := "{mechanism: oauthbearer, token_url: '" + server.URL + "', client_id: app, client_secret: hush-hush, scopes: [a, b], extensions: {pool: p}}"
	message, problem := offeredToken(t, sasl)
	contains(t, message, "auth=Bearer for a b\x01", "pool=p")
	contains(t, problem, "refused the login", "`sasl.client_id`")

	_, problem = offeredToken(t, strings.Replace(sasl, "hush-hush", "not-the-one", 1))
	same(t, "problem", problem, "`sasl.token_url` answered 401 Unauthorized invalid_client: check `sasl.client_id`, `sasl.client_secret` and `sasl.scopes`")
}

func TestAmazonIAMSignsAToken(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "AKIAMADEUP", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_SESSION_TOKEN": "",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent,
	} {
		t.Setenv(name, value)
	}
	message, problem := offeredToken(t, "{mechanism: aws_msk_iam, region: eu-west-1}")
	_, token, _ := strings.Cut(strings.Trim(message, "\x01"), "auth=Bearer ")
	signed, err := base64.RawURLEncoding.DecodeString(token)
	must(t, err)
	contains(t, string(signed), "https://kafka.eu-west-1.amazonaws.com", "Action=kafka-cluster%3AConnect", "X-Amz-Credential=AKIAMADEUP", "X-Amz-Signature=")
	contains(t, problem, "`sasl.region`")
}
