package connect

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/importer"
	plugins "github.com/dataflow/dataflow/cmd/importer/connector"
	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes/kafka"
	"github.com/dataflow/dataflow/nodes/transport"
)

// DefaultPort is Kafka Connect's.
const DefaultPort = "8083"

// storagePrefix, before the worker file's group.id, names the topic and the group.
// They are thus never those of a Kafka Connect cluster with the same file.
const storagePrefix = "dataflow-connect-"

// settings are what the worker file says of the worker itself.
type settings struct {
	kafka     *kafka.Connector
	listeners []listener
	workerID  string
	// storage is empty if the file names no group.
	storage  string
	replicas int16
	session  time.Duration
}

type listener struct {
	host, port string
	tls        *tls.Config
}

// workerFile is a worker's properties, with what is wrong with them.
type workerFile struct {
	values   map[string]string
	problems importer.Problems
}

func (f *workerFile) get(property string) string { return strings.TrimSpace(f.values[property]) }

func (f *workerFile) fail(property, format string, args ...any) {
	f.problems = append(f.problems, importer.Problem{Property: property, Message: fmt.Sprintf(format, args...)})
}

func (f *workerFile) number(property string, fallback, least, most int) int {
	if f.get(property) == "" {
		return fallback
	}
	n, err := strconv.Atoi(f.get(property))
	if err != nil || n < least || n > most {
		f.fail(property, "must be a whole number from %d to %d, not %q", least, most, f.get(property))
	}
	return n
}

func readSettings(worker map[string]string) (*settings, error) {
	resolved, err := plugins.ResolveWorker(worker)
	if err != nil {
		return nil, err
	}
	f := &workerFile{values: resolved}
	s := &settings{
		listeners: f.listeners(),
		replicas:  int16(f.number("config.storage.replication.factor", 0, -1, 1000)),
		session:   time.Duration(f.number("session.timeout.ms", 10_000, 100, 3_600_000)) * time.Millisecond,
	}
	if group := f.get("group.id"); group != "" {
		s.storage = storagePrefix + group
	}
	for _, property := range []string{"config.storage.topic", "offset.storage.topic", "status.storage.topic"} {
		if s.storage != "" && f.get(property) == s.storage {
			f.fail(property, "is the name of dataflow's own topic, which must not be one of Kafka Connect's: choose another group.id")
		}
	}
	if f.get("rest.extension.classes") != "" {
		f.fail("rest.extension.classes", "Java extensions cannot run here, so the API would be without their login: remove this, and set %s", admin.TokenVariable)
	}
	if f.problems != nil {
		return nil, f.problems
	}
	first := s.listeners[0]
	if host := net.ParseIP(first.host); first.host == "" || host != nil && host.IsUnspecified() {
		first.host, _ = os.Hostname()
	}
	s.workerID = net.JoinHostPort(cmp.Or(f.get("rest.advertised.host.name"), first.host), cmp.Or(f.get("rest.advertised.port"), first.port))
	s.kafka, err = workerConnection(worker)
	return s, err
}

// listeners falls back on the two properties that Kafka had before version 3.
func (f *workerFile) listeners() (listeners []listener) {
	fallback := "http://" + net.JoinHostPort(f.get("rest.host.name"), cmp.Or(f.get("rest.port"), DefaultPort))
	for text := range strings.SplitSeq(cmp.Or(f.get("listeners"), fallback), ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" {
			f.fail("listeners", "%q is not like http://host:8083 or https://host:8443", strings.TrimSpace(text))
			continue
		}
		l := listener{host: u.Hostname(), port: u.Port()}
		if u.Scheme == "https" {
			l.tls = f.serverTLS()
		}
		listeners = append(listeners, l)
	}
	return listeners
}

// address is on loopback unless a host is named.
func (l listener) address() string { return net.JoinHostPort(cmp.Or(l.host, "127.0.0.1"), l.port) }

// serverTLS follows Kafka Connect, where one property with the listener's prefix
// hides all those without.
func (f *workerFile) serverTLS() *tls.Config {
	prefix := "ssl."
	for property := range f.values {
		if strings.HasPrefix(property, "listeners.https.") {
			prefix = "listeners.https.ssl."
		}
	}
	if f.get(prefix+"keystore.location") == "" {
		f.fail(prefix+"keystore.location", "an https listener needs a key store")
		return nil
	}
	// The values stay text, since they go in as variables.
	yaml := "keystore: {path: '${keystore_location}', password: '${keystore_password}', key_password: '${key_password}'}\n"
	if strings.EqualFold(f.get(prefix+"keystore.type"), "PEM") {
		yaml = "cert: ${keystore_location}\nkey: ${keystore_location}\n"
	}
	switch required := strings.EqualFold(f.get(prefix+"client.auth"), "required"); {
	case required && strings.EqualFold(f.get(prefix+"truststore.type"), "PEM"):
		yaml += "ca: ${truststore_location}"
	case required:
		yaml += "truststore: {path: '${truststore_location}', password: '${truststore_password}'}"
	}
	doc := dsl.Parse("tls", []byte(yaml), dsl.Environment{LookupEnv: func(name string) (string, bool) {
		return f.get(prefix + strings.ReplaceAll(name, "_", ".")), true
	}})
	var settings transport.TLS
	doc.Decode(doc.Root, doc.Root, "the listener", &settings)
	config := settings.Server(&spec.Context{Doc: doc, Key: doc.Root})
	for _, problem := range doc.Diagnostics() {
		if problem.Severity == dsl.Error {
			f.fail(prefix+"*", "%s", problem.Message)
		}
	}
	return config
}

// workerConnection takes the connection out of the source that the importer writes for it.
func workerConnection(worker map[string]string) (*kafka.Connector, error) {
	result, err := plugins.WorkerConnection(worker)
	if err != nil {
		return nil, err
	}
	doc := dsl.Parse("worker.yaml", result.YAML, result.Environment)
	node := doc.Root.Get("sources").Get("records")
	var source kafka.Source
	doc.Decode(node, node, "the worker's connection", &source, "type")
	connector := source.Connector(&spec.Context{Doc: doc, Key: node})
	if problems := doc.Diagnostics(); problems.Failed() {
		return nil, problems
	}
	return connector, nil
}
