package splunk_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

func TestConnectorRecipes(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{})
	rig.Run(strings.Replace(pipeline(server.URL), "[in]", "[steps]", 1)+`
transforms:
  steps:
    type: map
    inputs: [in]
    steps:
      - set: {$event: "{{ payload }}", $meta.time: "{{ parse_time(1, 'unix') }}"}
      - remove: [$meta.time]
        when: untimed
`, `{"schema":{},"payload":{"a":1}}`, `{"schema":{},"payload":{"untimed":true}}`)
	times := map[string]string{}
	for _, e := range server.Events() {
		times[e.Text()] = e.Time
	}
	equal(t, times, map[string]string{`{"a":1}`: "1", `{"untimed":true}`: ""})
}

func TestMetricsFromLineProtocol(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{})
	yaml := pipeline(server.URL, `metrics: "{{ {(measurement): fields} }}"`, `fields: "{{ tags }}"`)
	rig.Run(strings.Replace(yaml, "stdin", "stdin, format: influx", 1), "cpu,host=a idle=0.5,cores=2i 1500000000")
	e := server.Events()[0]
	equal(t, fmt.Sprintf("%s %s %s", e.Time, e.Body, e.Fields), `1.5 "metric" {"host":"a","metric_name:cpu.idle":0.5,"metric_name:cpu.cores":2}`)
}

func TestConcurrencySetsRequestsAndChannels(t *testing.T) {
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Intercept: func(*hectest.Request) *hectest.Reply {
		<-gate
		return nil
	}})
	rig.Start(pipeline(server.URL, oneByOne, "concurrency: 3")).Send(numbered(0, 60)...)
	pipetest.Eventually(t, "three requests at once", func() bool { return server.Requests(hectest.EventEndpoint) == 3 })
	open()
	rig.Finish()
	channels := map[string]bool{}
	for _, e := range server.Events() {
		channels[e.Channel] = true
	}
	equal(t, len(channels), 6)
}

func TestTheMigrationGuideNamesTestsThatExist(t *testing.T) {
	repo := os.DirFS("../..")
	var tests strings.Builder
	err := fs.WalkDir(repo, ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, "_test.go") {
			var content []byte
			content, err = fs.ReadFile(repo, path)
			tests.Write(content)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	guide, err := fs.ReadFile(repo, "docs/migrate/splunk-connect.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("`(Test\\w+)`|`([\\w-]+)\\.yaml`").FindAllStringSubmatch(string(guide), -1) {
		_, err := os.Stat(filepath.Join("../../pipelines", match[2]+".test.yaml"))
		if err != nil && !strings.Contains(tests.String(), "func "+match[1]+"(t ") {
			t.Errorf("there is no test %s", match[0])
		}
	}
}
