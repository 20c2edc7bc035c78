package format_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

func TestInfluxFormat(t *testing.T) {
	const edit = `{set: {tags.dc: "a b"}}`
	for name, c := range map[string]struct{ in, step, out, input, want, rejected string }{
		"unchanged": {
			"format: influx", "{remove: [tags.absent]}", "format: influx",
			"# note\nm,z=1,a=2  v=1,n=007i,b=T  5 \nm v=.5", "m,z=1,a=2  v=1,n=007i,b=T  5\nm v=.5", "",
		},
		"as JSON": {
			"format: influx", `{set: {at: "{{ $meta.time }}"}}`, "format: json", `a\ b,t=x\,y v=1,n=2i,u=18446744073709551615u,s="C:\new \"x\"" 1500000000`,
			`{"measurement":"a b","tags":{"t":"x,y"},"fields":{"v":1.0,"n":2,"u":18446744073709551615,"s":"C:\\new \"x\""},"at":"1970-01-01T00:00:01.5Z"}`, "",
		},
		"an edit keeps the types": {
			"format: influx", edit, "format: influx", "m,z=1 v=1,n=2i,u=3u 5\nm u=3i 6", "m,dc=a\\ b,z=1 v=1.0,n=2i,u=3u 5\nm,dc=a\\ b u=3i 6", "",
		},
		"an edit under a condition keeps them too": {
			"format: influx", `{set: {fields.n: "{{ fields.n * 2 }}"}, when: measurement == "m"}`, "format: influx", "m n=2i 5\nm n=2 6", "m n=4i 5\nm n=4.0 6", "",
		},
		"a new time": {
			"format: influx", `{set: {$meta.time: "{{ now() }}"}}`, "format: influx, precision: s", "m v=1i 5", "m v=1i 1700000000", "",
		},
		"no time":   {"format: influx", edit, "format: influx", "m v=1i\nm v=2i", "m,dc=a\\ b v=1i 1700000000000000000\nm,dc=a\\ b v=2i 1700000000000000001", ""},
		"precision": {"format: influx, precision: ms", "{remove: [tags.absent]}", "format: influx, precision: us", "m v=1 5\nm v=1 1700000000000000000", "m v=1 5000", "`precision`"},
		"from JSON": {
			"format: json", edit, "format: influx", `{"measurement":"m","fields":{"v":5,"s":"a\nb"}}` + "\n" + `{"measurement":"#m","fields":{"v":5}}`,
			`m,dc=a\ b v=5,s="a\nb"`, "starts with #",
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig := pipetest.New(t)
			rig.Host.Clock = func() time.Time { return time.Unix(1700000000, 0) }
			got := rig.Run(fmt.Sprintf(`
sources: {in: {type: stdin, %s}}
transforms: {edit: {type: map, inputs: [in], steps: [%s]}}
sinks: {out: {type: stdout, inputs: [edit], %s}}`, c.in, c.step, c.out), c.input)
			if strings.Join(got, "\n") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if rejected := rig.Rejected(); len(rejected) != min(len(c.rejected), 1) || c.rejected != "" && !strings.Contains(rejected[0].Error, c.rejected) {
				t.Errorf("rejected %v, want %q", rejected, c.rejected)
			}
		})
	}
}
