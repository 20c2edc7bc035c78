package listen

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// keeper is an Output that leaves the event in its view.
type keeper struct{ engine.Output }

func (keeper) Emit(int, *event.View) {}

func decoderAt(now string) *syslogDecoder {
	at, _ := time.Parse(time.RFC3339, now)
	return &syslogDecoder{clock: clock{zone: time.FixedZone("", 3600), now: func() time.Time { return at }}}
}

func decode(p engine.Processor, record []byte) (*event.View, error) {
	v := event.NewIndex().NewView(nil)
	v.Body = record
	return v, p.Process(v, keeper{})
}

const (
	received = "2027-01-04T12:00:00Z"
	notice   = `"facility":1,"severity":5`
	tag32    = "docker/name/0123456789ab/image-x"
)

var syslogCases = []struct{ line, time, body string }{
	{`<13>1 2027-01-04T18:37:35.728322+00:00 h app - - [timeQuality tzKnown="1" isSynced="0"] text`, "2027-01-04T18:37:35.728322Z",
		`"text","host":"h","app":"app",` + notice + `,"structured":{"timeQuality":{"isSynced":"0","tzKnown":"1"}}`},
	{"<191>1 2027-01-04T10:00:00-05:30 h a 12 m - \ufeff two\nlines\n", "2027-01-04T15:30:00Z",
		`" two\nlines","host":"h","app":"a","pid":"12","msgid":"m","facility":23,"severity":7`},
	{`<0>1 - - - - - -`, received, `"","facility":0,"severity":0`},
	{`<13>1 - - - - - [a x="\"q\" \\ \] \n ]" ip="1" ip="2"][b@1]`, received, `"",` + notice + `,"structured":{"a":{"ip":["1","2"],"x":"\"q\" \\ ] \\n ]"},"b@1":{}}`},
	{`<13>1 - - - - - [a x="open] text`, received, `"[a x=\"open] text",` + notice},
	{`<13>1 - h a - - no structured data`, received, `"no structured data","host":"h","app":"a",` + notice},
	{`<13>1 apple a day`, received, `"1 apple a day",` + notice},
	{`<13>1 9999-01-01T00:00:00Z - - - - - far`, received, `"far",` + notice},
	{`<13>Jan  4 18:37:35 h app: text`, "2027-01-04T17:37:35Z", `"text","host":"h","app":"app",` + notice},
	{"<30>Jan 14 10:00:00 docker/n/1/img:1.2[77]: {\"a\": 1}\n", "2027-01-14T09:00:00Z", `"{\"a\": 1}","app":"docker/n/1/img:1.2","pid":"77","facility":3,"severity":6`},
	{`<13>Jan 4 10:00:00.25 fe80::1 app[1]:text here`, "2027-01-04T09:00:00.25Z", `"text here","host":"fe80::1","app":"app","pid":"1",` + notice},
	{`<13>Jan  4 10:00:00 h ` + tag32 + ` text`, "2027-01-04T09:00:00Z", `"text","host":"h","app":"` + tag32 + `",` + notice},
	{`<13>Jan  4 10:00:00 h no tag`, "2027-01-04T09:00:00Z", `"no tag","host":"h",` + notice},
	{`<13>Jan  4 10:00:00 {"a": [1]}`, "2027-01-04T09:00:00Z", `"{\"a\": [1]}",` + notice},
	{`57 <13>2027-01-04T10:00:00.5+02:00 h app[1]: text`, "2027-01-04T08:00:00.5Z", `"text","host":"h","app":"app","pid":"1",` + notice},
	{`<13>2027-01-04T10:00:00 h app: text`, "2027-01-04T09:00:00Z", `"text","host":"h","app":"app",` + notice},
	{`<13>41: *Mar  1 2020 18:46:11.002 UTC: %SYS-5-CONFIG_I: text`, "2020-03-01T18:46:11.002Z", `"text","app":"%SYS-5-CONFIG_I",` + notice},
	{`<13>Mar  1 18:46:11 2020 h app: year last`, "2020-03-01T17:46:11Z", `"year last","host":"h","app":"app",` + notice},
	{`<13>2027-01-04 10:00:00.5 h app: no T`, "2027-01-04T09:00:00.5Z", `"no T","host":"h","app":"app",` + notice},
	{"\ufeff<11>app: after a BOM", received, `"after a BOM","app":"app","facility":1,"severity":3`},
	{`Jan  4 10:00:00 h app: no priority`, "2027-01-04T09:00:00Z", `"no priority","host":"h","app":"app",` + notice},
	{"<13>app: no time\x00", received, `"no time","app":"app",` + notice},
	{`<13>h app[1]: no time`, received, `"no time","host":"h","app":"app","pid":"1",` + notice},
	{`<13>Connection failed: twice`, received, `"Connection failed: twice",` + notice},
	{`<192>error: out of range`, received, `"<192>error: out of range",` + notice},
	{"caf\xe9", received, "\"caf\ufffd\"," + notice},
}

func TestSyslogMessages(t *testing.T) {
	d := decoderAt(received)
	for _, c := range syslogCases {
		v, _ := decode(d, []byte(c.line))
		at := time.Unix(0, v.Time).UTC().Format(time.RFC3339Nano)
		if want := `{"message":` + c.body + "}"; string(v.Body) != want || at != c.time {
			t.Errorf("%q:\n got %s %s\nwant %s %s", c.line, at, v.Body, c.time, want)
		}
	}
}

func TestSyslogTakesTheNearestYear(t *testing.T) {
	for _, c := range []struct{ now, stamp, want string }{
		{"2027-01-01T00:00:05Z", "Dec 31 23:59:59", "2026-12-31T22:59:59Z"},
		{"2026-12-31T22:59:59Z", "Jan  1 00:00:05", "2026-12-31T23:00:05Z"},
		{"2028-03-01T00:00:00Z", "Feb 29 12:00:00", "2028-02-29T11:00:00Z"},
	} {
		v, _ := decode(decoderAt(c.now), []byte("<13>"+c.stamp+" h a: text"))
		if got := time.Unix(0, v.Time).UTC().Format(time.RFC3339); got != c.want {
			t.Errorf("%s at %s: got %s, want %s", c.stamp, c.now, got, c.want)
		}
	}
}

func FuzzSyslog(f *testing.F) {
	for _, c := range syslogCases {
		f.Add(c.line)
	}
	d := decoderAt(received)
	f.Fuzz(func(t *testing.T, line string) {
		v, err := decode(d, []byte(line))
		var got struct{ Message string }
		if err != nil || json.Unmarshal(v.Body, &got) != nil {
			t.Fatalf("got %q, %v", v.Body, err)
		}
		if whole := strings.TrimRight(string([]rune(line)), "\r\n\x00"); !strings.HasSuffix(whole, got.Message) {
			t.Fatalf("the message %q is not the end of the line", got.Message)
		}
	})
}

func BenchmarkSyslog(b *testing.B) {
	for name, line := range map[string]string{"5424": syslogCases[0].line, "3164": syslogCases[8].line} {
		b.Run(name, func(b *testing.B) {
			d, v, record := decoderAt(received), event.NewIndex().NewView(&event.Arena{}), []byte(line+strings.Repeat(" and more", 20))
			out := &keeper{}
			b.ReportAllocs()
			for b.Loop() {
				v.Arena.Reset()
				v.Body = record
				_ = d.Process(v, out)
			}
		})
	}
}
