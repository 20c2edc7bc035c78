package influxdb

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

func pipeline(source, url, settings string) string {
	return fmt.Sprintf("sources: {in: {type: stdin, %s}}\nsinks: {out: {type: influxdb, inputs: [in], url: %q, %s}}", source, url, settings)
}

func newRig(t *testing.T) *pipetest.Rig {
	rig := pipetest.New(t, Nodes)
	rig.Host.Clock = func() time.Time { return time.Unix(0, 100) }
	return rig
}

func rejectedPayloads(rig *pipetest.Rig) (payloads []string) {
	for _, record := range rig.Rejected() {
		payloads = append(payloads, record.Payload)
	}
	slices.Sort(payloads)
	return payloads
}

var versions = map[string]struct{ settings, auth string }{
	"1.x": {"database: db, username: u, password: pass", "Basic dTpwYXNz"},
	"2.x": {"org: acme, bucket: db, token: s3cret, compression: gzip", "Token s3cret"},
	"3.x": {"version: 3, database: db, token: s3cret", "Bearer s3cret"},
}

func TestOnlyTheOffendingPointsAreRejected(t *testing.T) {
	for name, version := range versions {
		t.Run(name, func(t *testing.T) {
			server, rig := newTestServer(t, "db"), newRig(t)
			server.auth = version.auth
			var good []string
			for i := range 200 {
				good = append(good, fmt.Sprintf("m v=1i %d", 1000+i))
			}
			lines := slices.Insert(slices.Clone(good), 30, "conflict v=1 1", "garbled v=1 2")
			rig.Run(pipeline("format: influx", server.URL, version.settings), append(lines, "conflict v=1 3")...)
			if server.stored("db") != strings.Join(good, "\n") || rig.Node("out").Stats.Out.Get() != 200 {
				t.Errorf("stored %s", server.stored("db"))
			}
			if got := rejectedPayloads(rig); len(got) != 3 || !strings.Contains(got[1], "conflict") || !strings.Contains(got[2], "garbled") {
				t.Errorf("rejected %q", got)
			}
			if name == "3.x" && server.writes != 1 {
				t.Errorf("%d writes, though the server listed the lines", server.writes)
			}
		})
	}
}

func TestPointsOfOneMillisecondStayApartOverAReload(t *testing.T) {
	server, rig := newTestServer(t, "db"), newRig(t)
	file := pipeline("format: json", server.URL, "database: db, measurement: m, fields: {v: 1}")
	rig.Start(file)
	for offset := range 2 {
		record := event.Event{Body: []byte("{}"), Origin: &event.Origin{Topic: "t"}, Offset: int64(offset), Timestamp: 5e9}
		record.SetTime(record.Timestamp)
		done := make(chan struct{})
		if err := rig.Inject(t.Context(), "in", &engine.Batch{Events: []event.Event{record}, Done: func() { close(done) }}); err != nil {
			t.Fatal(err)
		}
		<-done
		rig.Reload(file)
	}
	if rig.Finish(); strings.Count(server.stored("db"), "m v=1i 5000") != 2 {
		t.Errorf("stored %q", server.stored("db"))
	}
}

func TestTooLargeIsSplit(t *testing.T) {
	server, rig := newTestServer(t, "db"), newRig(t)
	server.maxBytes = 30
	rig.Run(pipeline("format: influx", server.URL, "database: db"), "m v=1 1", "m v=1 2", `m s="`+strings.Repeat("x", 30)+`" 3`, "m v=1 4", "m v=1 5")
	if got := server.stored("db"); got != "m v=1 1\nm v=1 2\nm v=1 4\nm v=1 5" || len(rig.Rejected()) != 1 {
		t.Errorf("stored %q, rejected %v", got, rig.Rejected())
	}
}

func TestBadDestinationsHold(t *testing.T) {
	for _, c := range []struct {
		status       int
		body, logged string
	}{
		{401, `{"error":"authorization failed"}`, "authorization failed"},
		{404, "404 page not found", "a wrong path"},
		{404, `{"code":"not found","message":"organization name \"acme\" not found"}`, "organization name"},
		{400, "<html>plain HTTP was sent to an HTTPS port</html>", "HTML page"},
		{200, "<html>log in</html>", "HTML page"},
		{429, "", "429"},
		{500, `{"error":"retention policy not found: year"}`, "retention policy not found: year"},
		{500, `{"error":"partial write"}`, "partial write"},
	} {
		t.Run(c.logged, func(t *testing.T) {
			t.Parallel()
			server, rig := newTestServer(t, "m"), newRig(t)
			server.answerAll(c.status, c.body)
			// None of these is the fault of the database, so it does not matter that the event chose it.
			rig.Start(pipeline("format: influx", server.URL, `database: "{{ measurement }}"`)).Send("m v=1")
			pipetest.Eventually(t, "the fault in the log", func() bool { return strings.Contains(rig.Stderr.String(), c.logged) })
			server.answerAll(0, "")
			if rig.Finish(); server.stored("m") != "m v=1 100" || len(rig.Rejected()) > 0 {
				t.Errorf("stored %q, rejected %v", server.stored("m"), rig.Rejected())
			}
		})
	}
}

func TestAPointIsNotMistakenForItsBucket(t *testing.T) {
	for _, message := range []string{
		"partial write has occurred, errors encountered on line(s): line 1: the column 'bucket' has another type",
		"the field latency_bucket is not permitted by the schema",
	} {
		server, rig := newTestServer(t, "db"), newRig(t)
		server.answerAll(400, `{"code":"invalid","message":"`+message+`"}`)
		if rig.Run(pipeline("format: influx", server.URL, "org: acme, bucket: db"), "m v=1"); len(rig.Rejected()) != 1 {
			t.Errorf("%s: rejected %v", message, rig.Rejected())
		}
	}
}

func TestMissingBucket(t *testing.T) {
	server, rig := newTestServer(t, "a"), newRig(t)
	const settings = `org: acme, bucket: "{{ tags.team ?? 'other' }}"`
	rig.Start(pipeline("format: influx", server.URL, settings)).Send("m,team=a v=1 1", "m,team=b v=1 2", "m v=1 3")
	pipetest.Eventually(t, "one rejection and one hold", func() bool { return len(rig.Rejected()) == 1 && rig.Node("out").Fault != nil })
	rig.Reload(pipeline("format: influx", server.URL, settings+", create: true"))
	rig.Send("m,team=c v=1 4")
	rig.Finish()
	if got := server.stored("a") + server.stored("other") + server.stored("c"); got != "m,team=a v=1 1m v=1 3m,team=c v=1 4" {
		t.Errorf("stored %q", got)
	}
	if got := rejectedPayloads(rig); len(got) != 1 || !strings.Contains(got[0], `"team":"b"`) {
		t.Errorf("rejected %q", got)
	}
}

func TestLines(t *testing.T) {
	const whole = `measurement: m, tags: "{{ t }}", fields: "{{ f }}"`
	for _, c := range []struct{ source, settings, input, want string }{
		{"", whole, `{"t":{"z":1,"a":"x,y","e":"","n":null,"time":"t","b":"c\\","a":"a\nb"},"f":{"v":5}}`, `m,a=a\nb,b=c,z=1 v=5 100`},
		{"", whole, `{"f":{"o":{"a": [1]},"b":true,"n":null,"id":9007199254740993}}`, `m o="{\"a\":[1]}",b=true,id=9007199254740993 100`},
		{"schema: {t: any, f: {n: int, v: float}}", whole, `{"f":{"n":5,"v":5,"other":5}}`, `m n=5i,v=5,other=5 100`},
		{"schema: {t: any, f: {n: int}}", whole + ", integers: float", `{"f":{"n":5}}`, `m n=5 100`},
		{"", `measurement: "{{ name }}", fields: {v: "{{ v }}", n: 1}, time: "{{ at }}"`, `{"name":"a b","v":2,"tags":{"x":"y"},"at":"1970-01-01T00:00:01Z"}`, `a\ b v=2,n=1i 1000000000`},
		{"", "", `{"measurement":"m","tags":{"x":"y"},"fields":{"v":5}}`, `m,x=y v=5 100`},
		{"format: influx", `measurement: "x_{{ measurement }}"`, `m,x=y v=5i,u=1u 7`, `x_m,x=y v=5i,u=1u 7`},
		{"format: influx, precision: s", "integers: signed", `m v=5i,u=1u 7`, `m v=5i,u=1i 7000000000`},
		{"", whole, `{"f":{"n":null}}`, "!no field with a value"},
		{"", whole, `{"f":{"v":1e999}}`, "!cannot hold"},
		{"", whole, `{"t":[1],"f":{"v":1}}`, "!the tags must be an object"},
		{"", whole + `, time: "{{ at }}"`, `{"f":{"v":1},"at":5}`, "!convert it with parse_time"},
		{"", "", `{"fields":{"v":1}}`, "!the measurement is missing"},
	} {
		server, rig := newTestServer(t, "db"), newRig(t)
		rig.Run(pipeline(c.source, server.URL, "database: db, "+c.settings), c.input)
		if reason, bad := strings.CutPrefix(c.want, "!"); bad && !strings.Contains(fmt.Sprint(rig.Rejected()), reason) || !bad && server.stored("db") != c.want {
			t.Errorf("%s stored %q and rejected %v, want %q", c.input, server.stored("db"), rig.Rejected(), c.want)
		}
	}
}

func TestSettingsAreChecked(t *testing.T) {
	for _, c := range []struct{ source, settings, want string }{
		{"format: text", "database: db", "needs a point"},
		{"schema: {name: string}", "database: db, measurement: m", "no object named `fields`"},
		{"", "create: true", "needs a `database`"},
		{"", "bucket: b", "needs its `org`"},
		{"", "org: o, bucket: b, database: db", "`database` has no effect"},
		{"", "database: db, version: 4", "1, 2 or 3"},
		{"", "database: db, token: abcd, username: u", "not both"},
		{"", "database: db, tags: {time: x}", "no tag or field named `time`"},
		{"", "database: db, fields: body", `write "{{ body }}"`},
		{"precision: s", "database: db", "`precision` has no effect"},
	} {
		if got := newRig(t).Problems(pipeline(c.source, "http://localhost:8086", c.settings)); strings.Count(got, c.want) != 1 {
			t.Errorf("%s gave %q, want %q once", c.settings, got, c.want)
		}
	}
}
