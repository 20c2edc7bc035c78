package statsd_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/statsd"
)

// serve returns a server's address, and its datagrams, each on a line.
func serve(t *testing.T) (string, *pipetest.Buffer) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	got := &pipetest.Buffer{}
	go func() {
		for buffer := make([]byte, 1<<16); ; {
			n, _, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			fmt.Fprintln(got, strings.ReplaceAll(string(buffer[:n]), "\n", " "))
		}
	}()
	return conn.LocalAddr().String(), got
}

func pipeline(address, settings string) string {
	return fmt.Sprintf(`
sources: {in: {type: stdin}}
transforms: {weighed: {type: map, inputs: [in], steps: [{set: {$meta.sample_rate: "{{ weight }}"}}]}}
sinks: {out: {type: statsd, inputs: [weighed], address: %q, %s}}`, address, settings)
}

func TestMetrics(t *testing.T) {
	for _, c := range []struct {
		settings     string
		events, want []string
		rejected     int
	}{
		{`name: "app.{{ s }}"`, []string{`{"s":"a"}`, `{"s":"b"}`, `{"s":"a","weight":10}`, `{}`}, []string{"app.a:11|c app.b:1|c"}, 1},
		{`name: n, value: "{{ v }}"`, []string{`{"v":9007199254740993}`, `{"v":2}`, `{}`, `{"v":"x"}`, `{"v":1e999}`}, []string{"n:9007199254740995|c"}, 2},
		{`name: n, value: "{{ v }}"`, []string{`{"v":1}`, `{"v":0.25,"weight":2}`}, []string{"n:1.5|c"}, 0},
		{`name: n, metric: gauge, value: "{{ v }}"`, []string{`{"v":1}`, `{"v":-2,"weight":5}`}, []string{"n:0|g n:-2|g"}, 0},
		{`name: n, metric: set, value: "{{ v }}"`, []string{`{"v":"a|b"}`, `{"v":7}`, `{"v":7}`}, []string{"n:a_b|s n:7|s"}, 0},
		{`name: n, metric: timer, value: "{{ v }}", tags: {a: b}`, []string{`{"v":5}`, `{"v":5,"weight":4}`}, []string{"n:5|ms|#a:b n:5|ms|@0.25|#a:b"}, 0},
		{`name: "{{ s }}", max_packet_bytes: 11`, []string{`{"s":"a"}`, `{"s":"b"}`, `{"s":"c"}`}, []string{"a:1|c b:1|c", "c:1|c"}, 0},
		{`name: "n,s={{ s }}", tags: {a: "{{ s }}", b: "{{ none }}", c: 1}`, []string{`{"s":"x:9|g\ny,z=#"}`}, []string{"n,s=x_9_g_y_z__:1|c|#a:x_9_g_y_z__,c:1"}, 0},
		{`name: n, tag_style: influx, tags: {a: "{{ s }}", c: 1}`, []string{`{"s":"x y"}`, `{"s":"` + strings.Repeat("x", 9000) + `"}`}, []string{"n,a=x_y,c=1:1|c"}, 1},
		{`name: n, tag_style: graphite, tags: {a: "{{ s }}"}`, []string{`{"s":"x;y"}`}, []string{"n;a=x_y:1|c"}, 0},
	} {
		address, got := serve(t)
		rig := pipetest.New(t, statsd.Nodes)
		rig.Run(pipeline(address, "interval: 1h, "+c.settings), c.events...)
		pipetest.Eventually(t, "the datagrams", func() bool { return len(got.Lines()) >= len(c.want) })
		if !slices.Equal(got.Lines(), c.want) || len(rig.Rejected()) != c.rejected {
			t.Errorf("%s: got %q and %d rejected, want %q and %d", c.settings, got.Lines(), len(rig.Rejected()), c.want, c.rejected)
		}
	}
}

func TestEachIntervalStartsFromZero(t *testing.T) {
	address, got := serve(t)
	rig := pipetest.New(t, statsd.Nodes).Start(pipeline(address, "name: n, interval: 10ms"))
	for _, want := range []string{"n:1|c\n", "n:1|c\nn:1|c\n"} {
		rig.Send("{}")
		pipetest.Eventually(t, want, func() bool { return got.String() == want })
	}
}

func TestMistakes(t *testing.T) {
	for settings, want := range map[string]string{
		"name: 'a:b'": "cannot hold", "name: n, metric: gauge": "needs a `value`", "name: n, value: size": "takes a float",
		"name: n, tags: {a b: c}": "a tag's name", "name: [a]": "one value", "": "needs `name`",
	} {
		if got := pipetest.New(t, statsd.Nodes).Problems(pipeline("127.0.0.1:8125", settings)); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}
