//go:build e2e

package e2e

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

const jmxProperty = "-Dcom.sun.management.jmxremote."

var jmxClasses = harness.Shared(func(t testing.TB) string {
	dir := t.TempDir()
	harness.Output(t, "javac", "-J-XX:TieredStopAtLevel=1", "-d", dir, "testdata/jmx/Fixture.java", "testdata/jmx/Client.java")
	return dir
})

// jmxAgent returns the JVM options of an open JMX agent. Later options override them.
func jmxAgent(address string) []string {
	host, port, _ := net.SplitHostPort(address)
	return []string{
		jmxProperty + "host=" + host, jmxProperty + "port=" + port, jmxProperty + "authenticate=false", jmxProperty + "ssl=false",
		"-Djava.rmi.server.hostname=" + host,
	}
}

func jmxFixture(t testing.TB, address string, beans int, options ...string) *harness.Process {
	jvm := harness.Start(t, harness.Java(jmxClasses(t), slices.Concat(jmxAgent(address), options, []string{"Fixture", fmt.Sprint(beans)})...))
	jvm.AwaitLog(t, "ready")
	return jvm
}

// jmxBeans holds attributes by bean and name.
type jmxBeans map[string]map[string]any

// jmxJavaPolls polls with the JDK's client, and returns the last poll and the seconds of each.
func jmxJavaPolls(t testing.TB, address, pattern string, polls int, options ...string) (beans jmxBeans, seconds []float64) {
	url := "service:jmx:rmi:///jndi/rmi://" + address + "/jmxrmi"
	client := harness.Start(t, harness.Java(jmxClasses(t), append(options, "Client", url, pattern, fmt.Sprint(polls))...))
	for range polls {
		harness.Eventually(t, "Java to poll", func() bool { return len(client.Log.Lines()) > len(seconds) })
		took, err := strconv.ParseFloat(client.Log.Lines()[len(seconds)], 64)
		harness.Must(t, err)
		seconds = append(seconds, took)
	}
	client.Wait(t)
	harness.Must(t, json.Unmarshal([]byte(client.Out.String()), &beans))
	return beans, seconds
}

// jmxDataflow runs a command on a pipeline that prints each bean, with no java to be found.
func jmxDataflow(t testing.TB, address, settings string, command ...string) *harness.Process {
	path := harness.WriteFile(t, t.TempDir(), "jmx.yaml", fmt.Sprintf(`
sources:
  jvm: {type: jmx, url: %q, %s}
transforms:
  named: {type: map, inputs: [jvm], steps: [{set: {$event: {bean: "{{ $meta.bean }}", attributes: "{{ $event }}"}}}]}
sinks:
  out: {type: stdout, inputs: [named]}
`, address, settings))
	return harness.Dataflow(t, []string{"PATH=", "JAVA_HOME="}, append(command, path)...)
}

// jmxPoll returns a whole poll: what comes until a bean comes again.
func jmxPoll(t testing.TB, address, settings string) (beans jmxBeans) {
	flow := jmxDataflow(t, address, "interval: 200ms, "+settings, "run")
	defer flow.Stop(t)
	beans, seen := jmxBeans{}, 0
	harness.Eventually(t, "a second poll", func() bool {
		lines := strings.Split(flow.Out.String(), "\n")
		for ; seen < len(lines)-1; seen++ {
			var e struct {
				Bean       string
				Attributes map[string]any
			}
			harness.Must(t, json.Unmarshal([]byte(lines[seen]), &e))
			if beans[e.Bean] != nil {
				return true
			}
			beans[e.Bean] = e.Attributes
		}
		return false
	})
	return beans
}

func jmxExpectEqual(t *testing.T, got, want any) {
	t.Helper()
	gotJSON, _ := json.Marshal(got)
	if wantJSON, _ := json.Marshal(want); string(gotJSON) != string(wantJSON) {
		t.Errorf(" got %.3000s\nwant %.3000s", gotJSON, wantJSON)
	}
}

func jmxExpectRefusal(t *testing.T, address, settings, reason string) {
	t.Helper()
	probe := jmxDataflow(t, address, settings, "validate", "--connect")
	if status, said := probe.Wait(t), probe.Out.String()+probe.Log.String(); status != 1 || !strings.Contains(said, reason) {
		t.Errorf("with %s: status %d, and no %q in:\n%s", settings, status, reason, said)
	}
}

func TestJMXOpenJVM(t *testing.T) {
	address := harness.FreeAddress(t)
	jvm := jmxFixture(t, address, 0)

	t.Run("strings match Java's", func(t *testing.T) {
		want, _ := jmxJavaPolls(t, address, "same:*", 1)
		jmxExpectEqual(t, jmxPoll(t, address, `beans: "same:*", values: string`), want)
	})
	t.Run("a bad value costs only itself", func(t *testing.T) {
		jmxExpectEqual(t, jmxPoll(t, address, `beans: "bad:*"`), jmxBeans{"bad:type=NoBulk": {"Good": 1}, "bad:type=Values": {"A": 1, "M": 2, "Z": 3}})
	})
	t.Run("the probe", func(t *testing.T) {
		if status := jmxDataflow(t, address, `beans: "same:*"`, "validate", "--connect").Wait(t); status != 0 {
			t.Errorf("status %d", status)
		}
		jmxExpectRefusal(t, address, `beans: "absent:*"`, "no bean matches absent:*")
		jmxExpectRefusal(t, address, `tls: {insecure_skip_verify: true}`, "offers only plain connections")
		jmxExpectRefusal(t, address, `tls: {insecure_skip_verify: true}, registry_tls: true`, "remove `registry_tls`")
	})
	t.Run("a new attribute and a new JVM are picked up", func(t *testing.T) {
		flow := jmxDataflow(t, address, `beans: "live:*", interval: 20ms, reconnect: {backoff: 10ms}`, "run")
		harness.Eventually(t, "the new attribute", func() bool { return strings.Contains(flow.Out.String(), "Added") })
		jvm.Kill()
		flow.AwaitLog(t, "cannot connect to")
		before := len(flow.Out.Lines())
		jmxFixture(t, address, 0)
		flow.AwaitLog(t, "recovered")
		harness.Eventually(t, "more polls", func() bool { return len(flow.Out.Lines()) > before+2 })
		if flow.Stop(t); strings.Count(flow.Log.String(), "trying again") != 1 {
			t.Error("the outage was not reported exactly once")
		}
	})
}

func TestJMXPasswordsAndTLS(t *testing.T) {
	dir := t.TempDir()
	authority := tlstest.NewAuthority(t)
	pair := authority.Issue(t)
	keys, err := pkcs12.Modern.Encode(pair.Key, pair.Certificate, nil, "changeit")
	harness.Must(t, err)
	trusted, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{authority.Certificate}, "changeit")
	harness.Must(t, err)
	password := []string{
		jmxProperty + "authenticate=true",
		jmxProperty + "password.file=" + harness.WriteFile(t, dir, "passwords", "reader s3cret-pw\n"),
		jmxProperty + "access.file=" + harness.WriteFile(t, dir, "access", "reader readonly\n"),
		// The stubs name a host at which the JVM does not listen.
		"-Djava.rmi.server.hostname=127.0.0.2",
	}
	tls := []string{
		jmxProperty + "ssl=true",
		"-Djavax.net.ssl.keyStore=" + harness.WriteFile(t, dir, "keys.p12", string(keys)), "-Djavax.net.ssl.keyStorePassword=changeit",
	}
	mutual := []string{
		jmxProperty + "registry.ssl=true", jmxProperty + "ssl.need.client.auth=true",
		"-Djavax.net.ssl.trustStore=" + harness.WriteFile(t, dir, "trusted.p12", string(trusted)), "-Djavax.net.ssl.trustStorePassword=changeit",
	}
	const login = "username: reader, password: s3cret-pw"
	trust, identity := fmt.Sprintf("tls: {ca: %s}", authority.File), fmt.Sprintf("tls: {ca: %s, cert: %s, key: %s}", authority.File, pair.File, pair.KeyFile)

	for name, test := range map[string]struct {
		options  []string
		settings string
		refusals map[string]string
	}{
		"password": {password, login, map[string]string{"username: reader, password: wrong": "Invalid username or password", "timeout: 1m": "Credentials required"}},
		"TLS":      {tls, trust, map[string]string{"timeout: 1m": "set `tls`", "tls: {enabled: true}": "certificate"}},
		"mutual TLS, a TLS registry and a password": {
			slices.Concat(password, tls, mutual), login + ", registry_tls: true, " + identity,
			map[string]string{identity: "registry_tls: true", "registry_tls: true, " + trust: "cannot connect to"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			address := harness.FreeAddress(t)
			jmxFixture(t, address, 0, test.options...)
			jmxExpectEqual(t, jmxPoll(t, address, test.settings+`, beans: "bad:type=Values"`), jmxBeans{"bad:type=Values": {"A": 1, "M": 2, "Z": 3}})
			for settings, reason := range test.refusals {
				jmxExpectRefusal(t, address, settings, reason)
			}
		})
	}
}

var jmxNumber = regexp.MustCompile(`-?\d+(\.\d+)?(E-?\d+)?|NaN`)

func TestJMXKafkaBroker(t *testing.T) {
	address := harness.FreeAddress(t)
	broker := harness.StartKafka(t, harness.KafkaOptions{JVM: jmxAgent(address)})
	topic := broker.Topic(t, 1)

	t.Run("strings match Java's", func(t *testing.T) {
		before, _ := jmxJavaPolls(t, address, "*:*", 1, "-Dbulk=true")
		got := jmxPoll(t, address, "values: string")
		after, _ := jmxJavaPolls(t, address, "*:*", 1, "-Dbulk=true")
		var compared, equal int
		for bean, attributes := range before {
			for name, want := range attributes {
				value, read := got[bean][name]
				if !read && after[bean] != nil {
					t.Errorf("%s %s is missing", bean, name)
				}
				// A value that moves cannot be compared; nor can an array, which Java gives as a hash.
				if text := fmt.Sprint(want); want != after[bean][name] || strings.HasPrefix(text, "[") && strings.Contains(text, "@") {
					continue
				}
				if compared++; value == want {
					equal++
				} else if jmxNumber.ReplaceAllString(fmt.Sprint(value), "0") != jmxNumber.ReplaceAllString(fmt.Sprint(want), "0") {
					t.Errorf("%s %s:\n got %.500v\nwant %.500v", bean, name, value, want)
				} else {
					t.Logf("%s %s: got %.50v, want %.50v", bean, name, value, want)
				}
			}
		}
		t.Logf("%d beans; %d of %d steady values are equal", len(got), equal, compared)
		// A few numbers move, and move back.
		if compared < 2000 || compared-equal > 20 {
			t.Fail()
		}
	})
	t.Run("jmx-to-kafka", func(t *testing.T) {
		flow := harness.Dataflow(t, []string{"PATH=", "JMX_URL=" + address, "JMX_BEANS=kafka.server:type=ReplicaManager,name=LeaderCount",
			"KAFKA_BROKERS=" + broker.Address, "KAFKA_TOPIC=" + topic}, "run", "../pipelines/jmx-to-kafka.yaml")
		record := broker.Consume(t, topic, 1)[0]
		flow.Stop(t)
		key := regexp.MustCompile(`^\{"jmx.url":"/jndi/rmi://` + address + `/jmxrmi","bean":"kafka.server:name=LeaderCount,type=ReplicaManager","timestamp":\d{13}\}$`)
		if !key.Match(record.Key) || string(record.Value) != `{"Value":"1"}` {
			t.Errorf("got %s %s", record.Key, record.Value)
		}
	})
	t.Run("jmx-to-influxdb", func(t *testing.T) {
		db, database := harness.SharedInfluxDB(t), harness.Unique("jmx")
		flow := harness.Dataflow(t, []string{"PATH=", "JMX_URL=" + address, "INFLUXDB_URL=" + db.URL, "INFLUXDB_DATABASE=" + database},
			"run", "../pipelines/jmx-to-influxdb.yaml")
		harness.Eventually(t, "the points", func() bool {
			return len(db.Query(t, database, `SELECT * FROM "kafka.server" WHERE "name" = 'LeaderCount' AND "Value" = 1`)) > 0 &&
				len(db.Query(t, database, `SELECT * FROM "java.lang" WHERE "type" = 'Memory' AND "HeapMemoryUsage.used" > 0`)) > 0
		})
		if flow.Stop(t); strings.Contains(flow.Log.String(), "rejected") {
			t.Error("some beans were rejected")
		}
	})
}

// BenchmarkJMXPoll polls 2,000 beans of ten attributes from one JVM, with a Java
// client making kafka-connect-jmx's calls and then with dataflow. It reports the
// median of each one's last five polls, when the JVMs are warm, and dataflow's first.
func BenchmarkJMXPoll(b *testing.B) {
	const beans, polls, warm = 2000, 8, 5
	median := func(seconds []float64) float64 {
		return slices.Sorted(slices.Values(seconds[len(seconds)-warm:]))[warm/2]
	}
	address, admin := harness.FreeAddress(b), harness.FreeAddress(b)
	const fullJIT = "-XX:TieredStopAtLevel=4"
	jmxFixture(b, address, beans, fullJIT)
	_, java := jmxJavaPolls(b, address, "load:*", polls, fullJIT)

	flow := harness.Run(b, b.TempDir(), fmt.Sprintf(`
sources:
  jvm: {type: jmx, url: %q, beans: "load:*", values: string, interval: 2s}
sinks:
  out: {type: discard, inputs: [jvm]}
`, address), "--admin", admin)
	flow.AwaitPort(b, admin)
	metric := func(name string) float64 {
		response, err := http.Get("http://" + admin + "/metrics")
		harness.Must(b, err)
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		match := regexp.MustCompile(`(?m)^dataflow_` + name + `\{.*node="jvm".*\} (.+)$`).FindSubmatch(text)
		if match == nil {
			return 0
		}
		value, _ := strconv.ParseFloat(string(match[1]), 64)
		return value
	}
	var ours []float64
	for len(ours) < polls {
		harness.Eventually(b, "a poll", func() bool {
			time.Sleep(250 * time.Millisecond) // so that asking costs little
			return metric("jmx_polls_total") > float64(len(ours))
		})
		ours = append(ours, metric("jmx_poll_seconds"))
	}
	if read := metric("events_in_total"); read < beans*polls || metric("jmx_attributes_failed_total") > 0 {
		b.Fatalf("%v beans were read, or some attributes were not", read)
	}
	b.ReportMetric(flow.PeakMiB(b), "peak-MiB")
	flow.Stop(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(java), "java-s/poll")
	b.ReportMetric(median(ours), "s/poll")
	b.ReportMetric(ours[0], "s/first-poll")
	b.ReportMetric(flow.CPU().Seconds()/polls, "cpu-s/poll")
	b.ReportMetric(median(java)/median(ours), "times-as-fast")
}
