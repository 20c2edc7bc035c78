package connect

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

func TestBadRequestsNameTheCauseAndChangeNothing(t *testing.T) {
	r := newRig(t)
	w := r.start("")
	before := w.expect("POST /connectors", creation("x", r.sink()), 201)
	for _, c := range []struct {
		request, body string
		code          int
		cause         string
	}{
		{"PUT /connectors/x/config", asJSON(r.sink("connector.class", "com.example.Other")), 400, "connector.class: "},
		{"PUT /connectors/x/config", asJSON(r.sink("splunk.hec.raw", "maybe")), 400, "splunk.hec.raw: "},
		{"PUT /connectors/x/config", asJSON(r.sink("splunk.hec.uri", "not a URL")), 400, "splunk.hec.uri: "},
		{"PUT /connectors/x/config", asJSON(r.sink("topics", "a b")), 400, "topics: "},
		{"PUT /connectors/x/config", asJSON(r.sink("tasks.max", "0")), 400, "tasks.max: "},
		{"PUT /connectors/x/config", asJSON(r.sink("tasks.max", "1001")), 400, "tasks.max: must be a whole number from 1 to 1000"},
		{"PUT /connectors/x/config", asJSON(r.sink("name", "y")), 400, "doesn't match"},
		{"PUT /connectors/x/config", `{"topics": ["a"]}`, 400, "topics"},
		{"PUT /connectors/x/config", "{\n\"topics\": \"a\",\n}", 400, "line 3"},
		{"PUT /connectors/x/config", "", 400, "not JSON"},
		{"PUT /connectors/x/config", "[]", 400, "array"},
		{"PUT /connectors/x/config", asJSON(r.sink("note", strings.Repeat("x", maxBodyBytes))), 413, "256KiB"},
		{"PATCH /connectors/x/config", `{"splunk.hec.token": null}`, 400, "splunk.hec.token: "},
		{"POST /connectors", asJSON(r.sink("name", "flat")), 400, "config: "},
		{"POST /connectors", creation(" ", r.sink()), 400, "name: "},
		{"POST /connectors", creation("a\nb", r.sink()), 400, "name: "},
		{"POST /connectors", creation(strings.Repeat("n", 201), r.sink()), 400, "name: "},
		{"POST /connectors", creation("copy", r.sink("splunk.hec.token", mask)), 400, "splunk.hec.token: is masked"},
		{"POST /connectors", `{"name": "y", "config": {}, "initial_state": "FAILED"}`, 400, "initial_state"},
	} {
		w.expect(c.request, c.body, c.code, c.cause)
	}
	same(t, "connectors", w.expect("GET /connectors", "", 200), `["x"]`)
	same(t, "connector", w.expect("GET /connectors/x", "", 200), before)
}

func TestSecretsAreMaskedAndSurviveARoundTrip(t *testing.T) {
	r := newRig(t)
	w := r.start("")
	config := r.sink("name", "x", "note", "see https://ann:hunter2@wiki.example/")
	shown := w.expect("POST /connectors", creation("x", config), 201, "https://ann:********@wiki.example/")
	shown += w.expect("PUT /connector-plugins/SplunkSinkConnector/config/validate", asJSON(config), 200, `"error_count":0`)
	for _, path := range []string{"/x", "/x/config", "/x/tasks", "?expand=info&expand=status"} {
		shown += w.expect("GET /connectors"+path, "", 200, `"splunk.hec.token":"********"`)
	}

	edited := strings.Replace(w.expect("GET /connectors/x/config", "", 200), "{", `{"splunk.sources":"edited",`, 1)
	shown += w.expect("PUT /connector-plugins/SplunkSink/config/validate", edited, 200, `"error_count":0`)
	shown += w.expect("PUT /connectors/x/config", edited, 200)
	r.produce(1)
	r.awaitEvents(1)
	same(t, "source", r.hec.Events()[0].Source, "edited")
	if shown += w.log.String(); strings.Contains(shown, hectest.Token) || strings.Contains(shown, "hunter2") {
		t.Errorf("a secret shows in:\n%s", shown)
	}
}

func TestRequestsReadTheWorkersFilesOnlyThroughItsProviders(t *testing.T) {
	r := newRig(t)
	secrets := harness.WriteFile(t, t.TempDir(), "secrets.properties", "token="+hectest.Token)
	token := "${file:" + secrets + ":token}"
	text := `${PATH} ${env:PATH} {{ env("PATH") }} ${file:` + secrets + "} " + token
	plain := r.start("")
	plain.expect("POST /connectors", creation("x", r.sink("splunk.sources", text)), 201)
	r.produce(1)
	r.awaitEvents(1)
	same(t, "source", r.hec.Events()[0].Source, text)

	providing := r.start("config.providers=file\nconfig.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider")
	providing.expect("POST /connectors", creation("y", r.sink("splunk.hec.token", token)), 201, token)
	r.awaitEvents(2)
}

func TestValidationPutsEachErrorAtItsProperty(t *testing.T) {
	r := newRig(t)
	config := r.sink("name", "x", "splunk.hec.raw", "maybe", "transforms", "t", "transforms.t.type", "com.example.Mine")
	var result validation
	harness.Must(t, json.Unmarshal([]byte(r.start("").expect("PUT /connector-plugins/"+splunkClass+"/config/validate", asJSON(config), 200)), &result))
	var wrong []string
	for _, c := range result.Configs {
		if len(c.Value.Errors) > 0 {
			wrong = append(wrong, c.Value.Name+"="+*c.Value.Value)
		}
	}
	same(t, "properties", wrong, []string{"splunk.hec.raw=maybe", "transforms.t.type=com.example.Mine"})
	same(t, "error_count", result.ErrorCount, 2)
}

func TestAnyNameStaysAName(t *testing.T) {
	r := newRig(t)
	w := r.start("")
	names := []string{"../up", "a/b", "a_b", "a b?#%", "ünï: ${HOME}"}
	for _, name := range names {
		w.expect("POST /connectors/", creation(name, r.sink()), 201)
		same(t, "name", w.awaitStatus(url.PathEscape(name), running, running).Name, name)
	}
	r.produce(1)
	r.awaitEvents(len(names))
	folders, err := os.ReadDir(w.dataDir)
	harness.Must(t, err)
	same(t, "data folders", len(folders), len(names))
}

func TestOnlyLocalRequestsAndThoseWithTheTokenGetIn(t *testing.T) {
	w := newRig(t).start("")
	for _, c := range []struct {
		request string
		headers []string
		code    int
	}{
		{"GET /connectors", []string{"Origin", "https://evil.example"}, 403},
		{"GET /connectors", []string{"Host", "evil.example"}, 401},
		{"DELETE /connectors/x", []string{"X-Forwarded-For", "192.0.2.1"}, 401},
		{"GET /connectors", []string{"Host", "connect.example", "Authorization", "Bearer " + adminToken}, 200},
		{"GET /health", []string{"Host", "connect.example"}, 200},
	} {
		code, _ := w.call(c.request, "", c.headers...)
		same(t, c.request+" "+strings.Join(c.headers, " "), code, c.code)
	}
}

func TestHTTPSListener(t *testing.T) {
	r, authority := newRig(t), tlstest.NewAuthority(t)
	pair, address := authority.Issue(t), harness.FreeAddress(t)
	store, err := pkcs12.Modern.Encode(pair.Key, pair.Certificate, nil, "it's ${secret}")
	harness.Must(t, err)
	path := filepath.ToSlash(harness.WriteFile(t, t.TempDir(), "worker.p12", string(store)))
	w := r.launch(address, "listeners=HTTPS://"+address+"\nlisteners.https.ssl.keystore.location="+path+"\nlisteners.https.ssl.keystore.password=it's ${secret}")
	roots := x509.NewCertPool()
	roots.AddCert(authority.Certificate)
	w.url, w.client = "https://"+address, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	w.awaitHealth()
	w.expect("GET /connector-plugins", "", 200, splunkClass)
}
