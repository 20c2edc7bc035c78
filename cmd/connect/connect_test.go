package connect

import (
	"fmt"
	"testing"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

func TestStandaloneRunsItsFilesAndStoresNothing(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	w := r.start(inCluster,
		harness.WriteFile(t, dir, "a.json", creation("a", r.sink())),
		harness.WriteFile(t, dir, "b.properties", "\ufeffname = b \r\nconnector.class: SplunkSinkConnector\r\ntopics=\\\r\n  logs\r\n"+
			"splunk.hec.raw=FALSE\r\nsplunk.hec.uri="+r.hec.URL+"\r\nsplunk.hec.token="+hectest.Token+"\r\n"))
	same(t, "connectors", w.expect("GET /connectors", "", 200), `["a","b"]`)
	r.produce(3)
	r.awaitEvents(6)
	same(t, "topics", r.topics(), []string{"logs"})
}

func TestMistakesInFilesNameTheFileAndTheProperty(t *testing.T) {
	r := newRig(t)
	good := harness.WriteFile(t, t.TempDir(), "good.json", creation("a", r.sink()))
	bad := harness.WriteFile(t, t.TempDir(), "bad.json", creation("b", r.sink("splunk.hec.raw", "maybe")))
	for _, c := range []struct {
		worker     string
		connectors []string
		want       string
	}{
		{"listeners=localhost:8083", nil, "worker.properties: listeners: "},
		{"listeners=https://:8443", nil, "worker.properties: ssl.keystore.location: "},
		{"session.timeout.ms=10s", nil, "worker.properties: session.timeout.ms: "},
		{"security.protocol=TELNET", nil, "worker.properties: security.protocol: "},
		{"rest.extension.classes=BasicAuthSecurityRestExtension", nil, "DATAFLOW_ADMIN_TOKEN"},
		{"group.id=g\nconfig.storage.topic=dataflow-connect-g", nil, "worker.properties: config.storage.topic: "},
		{"", []string{good, bad}, "bad.json: splunk.hec.raw: "},
		{"", []string{good, good}, "an earlier file has the connector a"},
		{"", []string{good + ".missing"}, "cannot read"},
	} {
		_, err := Load(r.workerFile(":8083", c.worker), c.connectors)
		contains(t, fmt.Sprint(err), c.want)
	}
}

func TestListenersAreOnLoopbackUnlessAHostIsNamed(t *testing.T) {
	r := newRig(t)
	for properties, want := range map[string]string{
		"listeners=":                 "127.0.0.1:8083",
		"listeners=HTTP://:9000":     "127.0.0.1:9000",
		"listeners=\nrest.port=9001": "127.0.0.1:9001",
		"listeners=http://0.0.0.0:1": "0.0.0.0:1",
	} {
		w, err := Load(r.workerFile(":1", properties), nil)
		harness.Must(t, err)
		same(t, properties, w.settings.listeners[0].address(), want)
	}
}
