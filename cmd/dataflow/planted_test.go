package main

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/e2e/contract"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes"
	"github.com/dataflow/dataflow/nodes/format/registry"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

var credentialName = regexp.MustCompile(`(?i)token$|password|secret$|api_?key`)

// secretSettings lists the dotted paths of a config's settings that can hold a
// secret: those of that type, those named like one, and URLs, which have a password.
func secretSettings(config reflect.Type) (paths []string) {
	for _, setting := range dsl.Settings(config) {
		t := setting.Field.Type
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		if setting.Name == "registry" {
			t = reflect.TypeFor[registry.Settings]()
		}
		switch {
		case setting.Name == "urls": // HEC's take no password
		case t == reflect.TypeFor[dsl.Secret](), credentialName.MatchString(setting.Name), t == reflect.TypeFor[dsl.URL](),
			t == reflect.TypeFor[dsl.Template]() && setting.Name == "url":
			paths = append(paths, setting.Name)
		case t == reflect.TypeFor[dsl.Named[dsl.Template]]() && setting.Name == "headers":
			paths = append(paths, "headers.Authorization", "headers.X-Api-Key")
		case t.Kind() == reflect.Struct:
			for _, inner := range secretSettings(t) {
				paths = append(paths, setting.Name+"."+inner)
			}
		}
	}
	return paths
}

// settings are a node's, by their dotted paths.
type settings map[string]string

// flow spells them in YAML's flow style, without the outer braces.
func (s settings) flow() string {
	var entries []string
	groups := map[string]settings{}
	for path, value := range s {
		if name, rest, nested := strings.Cut(path, "."); !nested {
			entries = append(entries, fmt.Sprintf("%s: '%s'", path, value))
		} else if groups[name] == nil {
			groups[name] = settings{rest: value}
		} else {
			groups[name][rest] = value
		}
	}
	for name, group := range groups {
		entries = append(entries, name+": {"+group.flow()+"}")
	}
	slices.Sort(entries)
	return strings.Join(entries, ", ")
}

// garden is a pipeline with a node for each secret setting in the catalog. Each
// has a secret of its own, and a server that refuses it.
type garden struct {
	t *testing.T
	// web, broker and mute are the addresses of the servers. The last only hangs up.
	web, broker, mute string
	pair              tlstest.Pair
	sources, sinks    []string
	// planted says where each secret is, and env holds those that come from variables.
	planted map[string]string
	env     []string
}

// echo repeats a request's credentials in its refusal, as careless servers do.
func echo(w http.ResponseWriter, r *http.Request) {
	var said []string
	for _, name := range []string{"Authorization", "Proxy-Authorization", "X-Api-Key", "X-Honeycomb-Team"} {
		pair, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Header.Get(name), "Basic "))
		said = append(said, r.Header.Get(name), string(pair))
	}
	http.Error(w, "echo "+strings.Join(said, " ")+r.FormValue("client_secret"), http.StatusUnauthorized)
}

func plantGarden(t *testing.T) *garden {
	web := httptest.NewServer(http.HandlerFunc(echo))
	t.Cleanup(web.Close)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "user", "another"))
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	mute := contract.NewLink(t, web.Listener.Addr().String())
	mute.Cut(true)
	g := &garden{
		t: t, web: web.Listener.Addr().String(), broker: cluster.ListenAddrs()[0], mute: mute.Address,
		pair: tlstest.NewAuthority(t).Issue(t), planted: map[string]string{},
	}
	for _, node := range nodes.Catalog {
		for _, path := range secretSettings(node.Config) {
			// All formats share one registry client, which one sink and one source show.
			if !strings.HasPrefix(path, "registry.") || node.Type == "http" {
				g.plant(node, path)
			}
		}
	}
	return g
}

// secret makes up a secret. Every other one is written as a variable.
func (g *garden) secret(where string) (value, written string) {
	value = fmt.Sprintf("hush%03dhush", len(g.planted))
	if g.planted[value] = where; len(g.planted)%2 == 0 {
		return value, value
	}
	name := fmt.Sprint("V", len(g.planted))
	g.env = append(g.env, name+"="+value)
	return value, "${" + name + "}"
}

func (g *garden) plant(node spec.Node, path string) {
	where := fmt.Sprintf("%s of the %s %s", path, node.Type, node.Role)
	value, written := g.secret(where)
	s := g.required(node)
	s[path] = written
	group, name := path[:strings.LastIndex(path, ".")+1], path[strings.LastIndex(path, ".")+1:]
	if strings.HasPrefix(path, "registry.") {
		maps.Copy(s, settings{"format": "avro", "registry.url": "http://" + g.web})
		if node.Role == engine.SinkRole {
			maps.Copy(s, settings{"registry.subject": "s", "body": "single"})
		}
	}
	switch {
	case strings.HasSuffix(group, "store."):
		s[group+"path"], s[group+"password"] = g.keystore(value), written
		if node.Role == engine.SourceRole && s["listen"] != "" && path == "tls.truststore.password" {
			maps.Copy(s, settings{"tls.cert": g.pair.File, "tls.key": g.pair.KeyFile})
		}
	case path == "sasl.password":
		maps.Copy(s, settings{"brokers": g.broker, "sasl.mechanism": "plain", "sasl.username": "user"})
	case group == "sasl.":
		maps.Copy(s, settings{"brokers": g.broker, "sasl.mechanism": "oauthbearer", "sasl.client_id": "user", "sasl.client_secret": written, "sasl.token_url": "http://" + g.web})
	case name == "password":
		s[group+"username"] = "user"
	}
	if strings.Contains(name, "url") || name == "proxy" {
		s[path] = "http://user:" + written + "@" + g.web
	}
	if node.Role == engine.SourceRole {
		g.sources = append(g.sources, fmt.Sprintf("  in%d: {type: %s, %s}\n", len(g.sources), node.Type, s.flow()))
	} else {
		g.sinks = append(g.sinks, fmt.Sprintf("  out%d: {type: %s, inputs: marked, %s}\n", len(g.sinks), node.Type, s.flow()))
	}
}

// required gives a node what it needs to compile. Sinks give up at once, so that
// their errors also reach rejected records.
func (g *garden) required(node spec.Node) settings {
	url, address := "http://"+g.web, harness.FreeAddress(g.t)
	s, known := map[string]settings{
		"source kafka":    {"brokers": g.mute, "topics": "t", "group": "g"},
		"source http":     {"listen": address},
		"source gelf":     {"listen": "tcp://" + address},
		"source syslog":   {"listen": "tcp://" + address},
		"source socket":   {"listen": "tcp://" + address},
		"source jmx":      {"url": g.mute, "reconnect.attempts": "1"},
		"sink kafka":      {"brokers": g.mute, "topic": "t"},
		"sink http":       {"url": url},
		"sink splunk_hec": {"urls": url, "token": "not-planted"},
		"sink influxdb":   {"url": url, "database": "d", "measurement": "m", "fields.id": "{{ id }}"},
		"sink honeycomb":  {"url": url, "api_key": "not-planted", "dataset": "d"},
		"sink cassandra":  {"hosts": g.mute, "keyspace": "k", "table": "t"},
	}[fmt.Sprint(node.Role, " ", node.Type)]
	if !known {
		g.t.Fatalf("the %s %s has a secret setting: list what else it needs here", node.Type, node.Role)
	}
	if node.Role == engine.SinkRole {
		s["retry.max_attempts"] = "1"
	}
	return s
}

func (g *garden) keystore(password string) (path string) {
	key, err := x509.MarshalPKCS8PrivateKey(g.pair.Key)
	harness.Must(g.t, err)
	store, chain := keystore.New(), []keystore.Certificate{{Type: "X509", Content: g.pair.Certificate.Raw}}
	harness.Must(g.t, store.SetPrivateKeyEntry("key", keystore.PrivateKeyEntry{PrivateKey: key, CertificateChain: chain}, []byte(password)))
	var content bytes.Buffer
	harness.Must(g.t, store.Store(&content, []byte(password)))
	return harness.WriteFile(g.t, g.t.TempDir(), "store.jks", content.String())
}

// pipeline also has the two kinds of secret that events carry: a field that the
// source lists, and what secret() gives. A transform moves the first and trips on both.
func (g *garden) pipeline() string {
	var sources []string
	for i := range g.sources {
		sources = append(sources, fmt.Sprint("in", i))
	}
	return `sources:
  events: {type: stdin, secrets: [card]}
` + strings.Join(g.sources, "") + `transforms:
  marked: {type: map, inputs: events, steps: [rename: {card: moved}, set: {key: '{{ secret("KEY") }}', copy: 'no. {{ moved }}'}]}
  tripped: {type: map, inputs: marked, steps: [set: {n: '{{ int(moved + key) }}'}]}
sinks:
  nowhere: {type: discard, inputs: [tripped, ` + strings.Join(sources, ", ") + "]}\n" + strings.Join(g.sinks, "")
}

// search fails for each secret that an output holds, as it is or as basic authentication spells it.
func (g *garden) search(name, output string) {
	g.t.Helper()
	if strings.TrimSpace(output) == "" {
		g.t.Errorf("%s is empty", name)
	}
	for secret, where := range g.planted {
		for _, spelling := range []string{secret, base64.RawStdEncoding.EncodeToString([]byte("user:" + secret))} {
			if at := strings.Index(output, spelling); at >= 0 {
				g.t.Errorf("%s shows the %s: …%q", name, where, output[max(at-80, 0):at+len(spelling)])
			}
		}
	}
}
