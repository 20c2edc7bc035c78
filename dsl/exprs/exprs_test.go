package exprs

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// compileTemplate compiles the YAML value in source, and loads body for it.
func compileTemplate(t rapid.TB, source, body string) (*Expr, *event.View, dsl.Diagnostics) {
	t.Helper()
	doc := dsl.Parse("test.yaml", []byte("v: "+source), dsl.Environment{LookupEnv: func(name string) (string, bool) {
		value, ok := map[string]string{"BRACES": "{{x}}", "TOKEN": "s3cret"}[name]
		return value, ok
	}})
	scope := Scope{Doc: doc, Port: types.PortOf(types.Any), Index: event.NewIndex(), Now: func() time.Time { return time.Unix(1767225600, 0) }}
	e := scope.Template(dsl.Template{Node: doc.Root.Get("v")})
	view := scope.Index.NewView(new(event.Arena))
	view.Load(&event.Event{Origin: &event.Origin{Topic: "logs"}, Headers: []event.Header{
		{Name: []byte("h"), Value: []byte("first")}, {Name: []byte("h"), Value: []byte("last")},
	}})
	if err := view.ParseJSON([]byte(body)); err != nil {
		t.Fatal(err)
	}
	return e, view, doc.Diagnostics()
}

func quoted(expression string) string { return fmt.Sprintf("%q", "{{ "+expression+" }}") }

const sample = `{"n":3,"f":1.0,"id":12345678901234567890,"big":9007199254740993,"s":"Héllo","type":"t","count":2,"duration":5,
	"o":{"z":1.50,"a":null},"l":[{"k":2,"b":1.0},{"k":1}],"@ts":"x","j":"{\"id\":9007199254740993}","yes":true}`

func TestValues(t *testing.T) {
	check := func(source, want string) {
		t.Helper()
		e, view, problems := compileTemplate(t, source, sample)
		if len(problems) > 0 {
			t.Errorf("%s: %v", source, problems)
			return
		}
		raw, err := e.JSON(view)
		if got := string(raw); err != nil && (want == "" || !strings.Contains(err.Error(), want)) || err == nil && got != want {
			t.Errorf("%s gave %s, %v; want %s", source, got, err, want)
		}
	}
	for expression, want := range map[string]string{
		`id`: `12345678901234567890`, `f`: `1.0`, `big + 1`: `9007199254740994`, `missing ?? id`: `12345678901234567890`,
		`$event["@ts"]`: `"x"`, `type + string(count + duration)`: `"t7"`, `type(missing)`: `"nil"`, `type(l)`: `"array"`,
		`missing.a.b`: ``, `s.x`: ``, `l[5].k`: ``, `l[-1].k`: `1`, `o?.a?.b`: ``, `lower(missing)`: ``, `missing[1:]`: ``,
		`missing > 1`: `false`, `1 <= missing`: `false`, `not missing`: `true`, `missing or yes`: `true`, `missing ? 1 : 2`: `2`,
		`1 < n < 5`: `true`, `n in ["a", "b"]`: `false`, `missing in ["", "b"]`: `false`, `missing in o`: `false`,
		`filter(l, .k > 1)`: `[{"k":2,"b":1.0}]`, `any(l, .nope)`: `false`, `map(missing, .k)`: ``, `let n = n + 1; n * 2`: `8`,
		`toJSON(o)`: `"{\"z\":1.50,\"a\":null}"`, `fromJSON(j).id`: `9007199254740993`, `{b: 1, a: {c: "}}"}}`: `{"b":1,"a":{"c":"}}"}}`,
		`$meta.headers.h`: `"last"`, `$meta.headers`: `{"h":"last"}`, `$meta.sample_rate`: `1`, `$meta.topic`: `"logs"`,
		`env("NOPE", "d")`: `"d"`, `env("NOPE")`: ``, `env("NOPE") ?? n`: `3`, `env("NOPE") + "x"`: `nil + string`, `secret("TOKEN")`: `"s3cret"`,
		`sha256("")`:                       `"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"`,
		`regex_replace(s, "(l+)", "[$1]")`: `"Hé[ll]o"`, `upper(s)`: `"HÉLLO"`, `n / 2`: `1.5`, `now().Year()`: `2026`,
		`parse_time(1700000000123, "epoch")`:                     `"2023-11-14T22:13:20.123Z"`,
		`parse_time("900000000.000000001", "epoch")`:             `"1998-07-09T16:00:00.000000001Z"`,
		`parse_time("1.495174443806e+09", "unix")`:               `"2017-05-19T06:14:03.806Z"`,
		`parse_time("nonsense", "rfc3339")`:                      ``,
		`parse_time("Dec 31 23:59:59", "Jan _2 15:04:05")`:       `"2025-12-31T23:59:59Z"`,
		`parse_time("2026-07-01 12", "2006-01-02 15", "+02:00")`: `"2026-07-01T10:00:00Z"`,
		`format_time(now() + duration("1h"), "15:04", "-01:00")`: `"00:00"`,
		`big * big`: "does not fit", `-big * 1024 - big`: "does not fit", `n / 0`: "division by zero", `n / 0 > 1`: `true`,
		`s[0:2] + s[-4:] + s[1:3]`: `"Hélloé"`, `l[1:]`: `[{"k":1}]`, `upper(n)`: "given int where it takes string",
		`toJSON({b: s[:1], a: {z: 1, y: 2}})`: `"{\"b\":\"H\",\"a\":{\"z\":1,\"y\":2}}"`,
		`int(upper(secret("TOKEN")) + s)`:     "failed on a secret", `let x = repeat("x", 9999); replace(x, "x", x)`: "memory budget",
		`missing + 1`: "in `missing + 1`", `s > 1`: "string > int", `s and yes`: "must be a bool", `fromJSON(s)`: "invalid JSON",
	} {
		check(quoted(expression), want)
	}
	check(`"n={{ n }} o={{ o }} ${BRACES} $${x}"`, `"n=3 o={\"z\":1.50,\"a\":null} {{x}} ${x}"`)
	check(`"a {{ missing }}"`, "`missing` is nil inside longer text")
	check(`{z: "{{ f }}", gone: "{{ missing }}", a: [1.0, "{{ missing }}", 007], none: null}`, `{"z":1.0,"a":[1.0,null,"007"],"none":null}`)
	check("|\n  {{ n }}\n", `3`)
	check(`""`, `""`)
}

func TestConstantArgumentsAreChecked(t *testing.T) {
	for expression, want := range map[string]string{`now() - duration("1x")`: `unknown unit "x"`, `date("2026-13-01")`: "invalid date"} {
		if _, _, problems := compileTemplate(t, quoted(expression), `{}`); !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: got %v, want %s", expression, problems, want)
		}
	}
}

func TestFromEvent(t *testing.T) {
	e, _, _ := compileTemplate(t, `"idx-{{ s ?? 'main' }}"`, `{}`)
	if e.FromEvent([]byte("idx-main")) || !e.FromEvent([]byte("idx-other")) {
		t.Fatalf("the fixed values are %q", e.Fixed())
	}
}

func drawExpression(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{"a", "b", "c", "a.x", "b[0]", "c[a]", "nil", "true", "0", "2", "2.5", `"x"`, `""`, `"12"`}).Draw(t, "leaf")
	}
	part := func() string { return drawExpression(t, rapid.IntRange(0, depth-1).Draw(t, "depth")) }
	shape := rapid.SampledFrom([]string{
		"(_ == _)", "(_ != _)", "(_ < _)", "(_ >= _)", "(_ and _)", "(_ or _)", "(not _)", "(_ ?? _)", "(_ ? _ : _)", "(-_)",
		"(_ + _)", "(_ - _)", "(_ * _)", "(_ / _)", "(_ % _)", "(_ in _)", `(_ in ["x", 2, nil])`, "[_, _]", "{x: _}",
		"(_ contains _)", "(_ startsWith _)", "(_ endsWith _)", `(_ matches "^x")`, "lower(_)", "upper(_)", "trim(_)", "len(_)",
		"int(_)", "float(_)", "round(_)", "floor(_)", "ceil(_)", "split(_, _)", "replace(_, _, _)", "indexOf(_, _)",
		"hasPrefix(_, _)", "hasSuffix(_, _)", "trimPrefix(_, _)", "trimSuffix(_, _)", "type(_)",
	}).Draw(t, "shape")
	pieces := strings.Split(shape, "_")
	for i := range pieces[1:] {
		pieces[i] += part()
	}
	return strings.Join(pieces, "")
}

func loweredAgreesWithVM(t *rapid.T) {
	value := rapid.SampledFrom([]string{
		`null`, `true`, `false`, `0`, `2`, `-7`, `2.5`, `9007199254740993`, `-9223372036854775808`, `-1`, `"x"`, `"xÉ y "`, `"12"`, `""`, `[]`, `[2,"x"]`, `{"x":2}`,
	})
	body := fmt.Sprintf(`{"a":%s,"b":%s,"c":%s}`, value.Draw(t, "a"), value.Draw(t, "b"), value.Draw(t, "c"))
	expression := drawExpression(t, 3)
	e, view, problems := compileTemplate(t, quoted(expression), body)
	if len(problems) > 0 || e.constant != nil {
		return
	}
	if e.quick == nil {
		t.Fatalf("%s was not lowered", expression)
	}
	quick := e.quick(view)
	if quick.Type == unsure {
		return
	}
	general, err := e.general(view)
	var got, want any
	_, _ = json.Unmarshal(quick.JSON(nil), &got), json.Unmarshal(general.JSON(nil), &want)
	if err != nil || quick.Type != general.Type || !reflect.DeepEqual(got, want) || quick.Type == event.Int && quick.Int() != general.Int() {
		t.Fatalf("%s on %s: lowered gives %s, the VM %s, %v", expression, body, quick.JSON(nil), general.JSON(nil), err)
	}
}

func TestLoweredAgreesWithVM(t *testing.T) {
	for range 20 {
		rapid.Check(t, loweredAgreesWithVM)
	}
}

func FuzzLowered(f *testing.F) { f.Fuzz(rapid.MakeFuzz(loweredAgreesWithVM)) }
