package transform_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

// example is one line through one transform.
type example struct {
	name string
	// source holds further settings of the stdin source.
	source, node, in string
	// out holds the lines printed, or `!` and the end of the rejection's error.
	out string
}

func pipeline(source, node string) string {
	return fmt.Sprintf("sources:\n  in: {type: stdin, %s}\ntransforms:\n  it: {inputs: [in], %s}\nsinks:\n  out: {type: stdout, inputs: [it]}\n", source, node)
}

func runExamples(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			rig := pipetest.New(t)
			got := rig.Run(pipeline(e.source, e.node), e.in)
			for _, record := range rig.Rejected() {
				got = append(got, "!"+record.Error)
			}
			if diff := cmp.Diff(e.out, strings.Join(got, "\n")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func steps(list string) string { return "type: map, steps: [" + list + "]" }

func TestParse(t *testing.T) {
	const text, access = "format: text", `regex: '^(?P<verb>\w+) (?P<status>\S+)(?: (?P<ms>\S+))?$', schema: {status: int, ms: float}`
	runExamples(t, []example{
		{"merges at the root", "", "type: parse, field: m", `{"a":1,"m":"{\"a\":2.0,\"b\":9007199254740993}"}`, `{"a":2.0,"m":"{\"a\":2.0,\"b\":9007199254740993}","b":9007199254740993}`},
		{"in place", "", steps("parse: {field: m, into: m}"), `{"m":"[1, 2]","z":0}`, `{"m":[1, 2],"z":0}`},
		{"as the body", "", steps("parse: {field: m, into: $event}"), `{"m":"{\"a\":1}"}`, `{"a":1}`},
		{"text gives way", text, "type: parse", ` {"a":1}`, `{"a":1}`},
		{"text into a field", text, "type: parse, into: a.b", `[1]`, `{"a":{"b":[1]}}`},
		{"text into metadata", text, steps(`parse: {format: logfmt, into: $meta.kv}, set: {$event: "{{ $meta.kv.a }}: {{ $event }}"}`), `a=1`, `"1: a=1"`},
		{"a list does not merge", "", "type: parse, field: m", `{"m":"[1]"}`, `!cannot parse m: cannot merge a value of type list, which is not an object`},
		{"bad JSON", "", "type: parse, field: m", `{"m":"{\"a\""}`, `!cannot parse m: invalid JSON at byte 4: unexpected end of JSON input`},
		{"missing", "", "type: parse, field: m", `{}`, `!cannot parse m: it is missing`},
		{"keep", "", "type: parse, field: m, on_error: keep", `{"m":"plain"}`, `{"m":"plain"}`},
		{"keep text", text, "type: parse, on_error: keep", `42`, `"42"`},
		{"JSON is checked", text, "type: parse, schema: {a: [{b: int}]}", `{"a":[{"b":1},{"b":"x"}]}`, `!cannot parse $event: a[1].b is declared as int, but is a value of type string`},
		{"logfmt", "", "type: parse, field: m, format: logfmt, into: m, schema: {n: int, ok: bool}", `{"m":"n=007 ok=true s=\"a b\" v=1"}`, `{"m":{"n":7,"ok":true,"s":"a b","v":"1"}}`},
		{"regex", text, "type: parse, " + access, `GET 200 1.50`, `{"verb":"GET","status":200,"ms":1.50}`},
		{"an unused group is left out", text, "type: parse, " + access, `GET 200`, `{"verb":"GET","status":200}`},
		{"a dash is null", text, "type: parse, " + access, `GET - .5`, `{"verb":"GET","status":null,"ms":0.5}`},
		{"no match", text, "type: parse, " + access, `GET`, `!cannot parse $event: the regex does not match`},
		{"no conversion", text, "type: parse, " + access, `GET 200 NaN`, `!cannot parse $event: ms is declared as float, but does not read as one`},
		{"a shared name", text, `type: parse, regex: 'a(?P<n>\d)|b(?P<n>\d)'`, `b2`, `{"n":"2"}`},
		{"captures stay text", text, `type: parse, regex: '(?P<all>.*)'`, "\",\"x\":\"\xff", `{"all":"\",\"x\":\"` + "\ufffd" + `"}`},
	})
}

func TestSplit(t *testing.T) {
	runExamples(t, []example{
		{"in place", "", "type: split, field: l", `{"a":1,"l":[1.0,null,{"b":2}],"z":2}`, `{"a":1,"l":1.0,"z":2}` + "\n" + `{"a":1,"l":null,"z":2}` + "\n" + `{"a":1,"l":{"b":2},"z":2}`},
		{"into a field", "", "type: split, field: l, into: x.y", `{"l":[1,2],"z":2}`, `{"z":2,"x":{"y":1}}` + "\n" + `{"z":2,"x":{"y":2}}`},
		{"into the body", "", "type: split, field: l, into: $event", `{"l":[{"a":1},"s"],"z":2}`, `{"a":1}` + "\n" + `"s"`},
		{"the body", "", "type: split", `[{"a":1},{"a":2}]`, `{"a":1}` + "\n" + `{"a":2}`},
		{"the body into a field", "", "type: split, into: n", `[1]`, `{"n":1}`},
		{"an object", "", "type: split", `{"a\n":1,"b":[2]}`, `{"key":"a\n","value":1}` + "\n" + `{"key":"b","value":[2]}`},
		{"empty", "", "type: split, field: l", `{"l":[]}`, ``},
		{"missing", "", "type: split, field: l", `{}`, `!cannot split l: it is nil, not a list or an object`},
		{"blocked", "", "type: split, field: l, into: a.b", `{"a":1,"l":[1,2]}`, `!cannot set a.b: a value on the way to it is not an object`},
		{
			"too much", "", "type: split, field: l", `{"pad":"` + strings.Repeat("x", 100_000) + `","l":[` + strings.Repeat("0,", 1000) + `0]}`,
			`!splitting l would make more than 64MiB of events (max_bytes)`,
		},
	})
}

func TestSecretsFollowTheValue(t *testing.T) {
	for _, e := range []example{
		{name: "set", source: "secrets: [a]", node: steps(`set: {b: "x{{ a }}"}`), in: `{"a":"hunter2"}`},
		{name: "rename", source: "secrets: [a.b]", node: steps(`rename: {a: $meta.c}`), in: `{"a":{"b":"hunter2"}}`},
		{name: "merge", source: "secrets: [a.b]", node: steps(`merge: a`), in: `{"a":{"b":"hunter2"}}`},
		{name: "parsed out of one", source: "secrets: [m]", node: "type: parse, field: m", in: `{"m":"{\"p\":\"hunter2\"}"}`},
		{name: "captured out of one", source: "secrets: [m]", node: `type: parse, field: m, regex: '=(?P<p>.*)'`, in: `{"m":"p=hunter2"}`},
		{name: "named inside the string", source: "secrets: [m.p]", node: "type: parse, field: m, into: x", in: `{"m":"{\"p\":\"hunter2\"}"}`},
		{name: "named as parsed", source: "secrets: [p]", node: "type: parse, field: m, format: logfmt", in: `{"m":"p=hunter2"}`},
		{name: "split list", source: "secrets: [l.p]", node: "type: split, field: l, into: x", in: `{"l":[{"p":"hunter2"}]}`},
		{name: "split object", source: "secrets: [o.p]", node: "type: split, field: o, into: x", in: `{"o":{"p":"hunter2"}}`},
	} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			rig := pipetest.New(t)
			rig.Run(strings.Replace(pipeline(e.source, e.node), "sinks:\n  out: {type: stdout, inputs: [it]}",
				"  no: {type: map, inputs: [it], steps: [reject: no]}\nsinks:\n  out: {type: stdout, inputs: [no]}", 1), e.in)
			records := rig.Rejected()
			if len(records) != 1 || records[0].Node != "no" || strings.Contains(records[0].Payload+string(records[0].Meta), "hunter2") {
				t.Errorf("want one masked rejection by `no`, got %+v", records)
			}
		})
	}
}
