package event_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/engine/event"
)

func decode(t rapid.TB, raw []byte) any {
	t.Helper()
	if raw == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil || !json.Valid(raw) {
		t.Fatalf("%q is not JSON: %v", raw, err)
	}
	return value
}

func dig(value any, keys []string) any {
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

var testPaths = [][]string{{"a"}, {"b"}, {"a", "a"}, {"a", "b"}, {"b", "a"}, {"a", "b", "a"}}

func newView() (*event.View, []*event.Field) {
	index := event.NewIndex()
	var fields []*event.Field
	for _, keys := range testPaths {
		fields = append(fields, index.Field(event.BodyPath(keys...)))
	}
	return index.NewView(new(event.Arena)), fields
}

func checkReads(t rapid.TB, view *event.View, fields []*event.Field, want any) {
	t.Helper()
	if got := decode(t, view.Body); !reflect.DeepEqual(got, want) {
		t.Fatalf("body is %s, want %v", view.Body, want)
	}
	for _, field := range fields {
		keys := field.Path.Keys
		for _, raw := range [][]byte{view.Raw(field), event.Lookup(view.Body, keys...)} {
			if !reflect.DeepEqual(decode(t, raw), dig(want, keys)) {
				t.Fatalf("%s of %s is %s", field.Path, view.Body, raw)
			}
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{
		`{"a":{"b":[1,2.5e-3,"x\u00e9\ud83d\ude00"]},"b":null}`, `{"a":1,"\u0061":{"a":true}}`, ` [ ] `, `-0`, `01`,
		`{"a":1,}`, "\"\x01\"", `"\ud800x"`, `1.`, `-`, `-.5`, `1.e3`, `1e+`, `{"a" : "0123456789\\\"abcdef"}`, "\"\xff\"", `tru`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		view, fields := newView()
		err := view.ParseJSON(text)
		if err != nil && strings.Contains(err.Error(), "nested more than") && len(text) > 2*event.MaxDepth {
			return
		}
		if valid := json.Valid(event.TrimJSON(text)); valid != (err == nil) {
			t.Fatalf("encoding/json says %v, the scanner says %v", valid, err)
		}
		if err != nil {
			return
		}
		want := decode(t, event.TrimJSON(text))
		checkReads(t, view, fields, want)
		if got := decode(t, event.AppendCompact(nil, view.Body)); !reflect.DeepEqual(got, want) {
			t.Fatalf("compacting gave %v", got)
		}
		if text, ok := want.(string); ok && string(event.AppendUnquoted(nil, view.Body)) != text {
			t.Fatalf("unquoting gave %q, want %q", event.AppendUnquoted(nil, view.Body), text)
		}
	})
}

func FuzzAppendString(f *testing.F) {
	f.Add("plain text, then \"quotes\", a \\, \x00\x1f\n and \xff\xfe")
	f.Fuzz(func(t *testing.T, text string) {
		if got, want := decode(t, event.AppendString(nil, []byte(text))), string([]rune(text)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func drawJSON(t *rapid.T, depth int) string {
	if depth == 0 || depth < 3 && rapid.Bool().Draw(t, "leaf") {
		return rapid.SampledFrom([]string{`1.0`, `"x,}"`, `null`, `[{"a":1}]`, `12345678901234567890`}).Draw(t, "value")
	}
	space := rapid.SampledFrom([]string{"", "", " \n"})
	var members []string
	for range rapid.IntRange(0, 3).Draw(t, "members") {
		key := rapid.SampledFrom([]string{`"a"`, `"b"`, `"c"`, `"\u0061"`}).Draw(t, "key")
		members = append(members, space.Draw(t, "")+key+space.Draw(t, "")+":"+space.Draw(t, "")+drawJSON(t, depth-1)+space.Draw(t, ""))
	}
	return "{" + strings.Join(members, ",") + space.Draw(t, "") + "}"
}

// modelSet is what Set should do, on maps.
func modelSet(object map[string]any, keys []string, value any) bool {
	if len(keys) == 1 {
		object[keys[0]] = value
		return true
	}
	if object[keys[0]] == nil {
		object[keys[0]] = map[string]any{}
	}
	inner, ok := object[keys[0]].(map[string]any)
	return ok && modelSet(inner, keys[1:], value)
}

func editsAgreeWithMaps(t *rapid.T) {
	view, fields := newView()
	text := []byte(drawJSON(t, 3))
	if err := view.ParseJSON(text); err != nil {
		t.Fatal(err)
	}
	model := decode(t, text).(map[string]any)
	for range rapid.IntRange(1, 5).Draw(t, "edits") {
		field := rapid.SampledFrom(fields).Draw(t, "field")
		keys := field.Path.Keys
		switch rapid.IntRange(0, 2).Draw(t, "edit") {
		case 0:
			value := []byte(drawJSON(t, 2))
			if err := view.SetRaw(field, value); (err == nil) != modelSet(model, keys, decode(t, value)) {
				t.Fatalf("setting %s in %s: %v", field.Path, view.Body, err)
			}
		case 1:
			view.Remove(field)
			parent, _ := dig(model, keys[:len(keys)-1]).(map[string]any)
			delete(parent, keys[len(keys)-1])
		default:
			overlay := []byte(drawJSON(t, 3))
			view.SetBody(event.JSON, event.AppendMerge(nil, view.Body, overlay))
			maps.Copy(model, decode(t, overlay).(map[string]any))
		}
		checkReads(t, view, fields, model)
	}
}

func TestEditsAgreeWithMaps(t *testing.T) { rapid.Check(t, editsAgreeWithMaps) }

func FuzzEdits(f *testing.F) { f.Fuzz(rapid.MakeFuzz(editsAgreeWithMaps)) }

func TestRemoveHitsEveryDuplicate(t *testing.T) {
	view, fields := newView()
	if err := view.ParseJSON([]byte(`{"a":{"b":"first"},"v":1.0,"\u0061":{"c":2}}`)); err != nil {
		t.Fatal(err)
	}
	view.Remove(fields[3])
	if want := `{"a":{},"v":1.0,"\u0061":{"c":2}}`; string(view.Body) != want {
		t.Fatalf("got %s, want %s", view.Body, want)
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	if err := event.Validate(nested(event.MaxDepth)); err != nil {
		t.Fatal(err)
	}
	// The standard library has a higher limit, and its own words for it.
	for _, depth := range []int{event.MaxDepth + 1, 100_000} {
		if err := event.Validate(nested(depth)); err == nil || !strings.Contains(err.Error(), "1000 levels") {
			t.Errorf("at %d levels, got %v", depth, err)
		}
	}
}

func TestPathsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := event.Path{Meta: rapid.Bool().Draw(t, "meta"), Keys: rapid.SliceOfN(rapid.String(), 0, 4).Draw(t, "keys")}
		if got, err := event.ParsePath(path.String()); err != nil || !got.Equal(path) {
			t.Fatalf("%s came back as %v, %v", path, got, err)
		}
	})
}

func TestMask(t *testing.T) {
	mask := event.Mask{event.BodyPath("users", "key"), event.MetaPath("headers", "auth")}
	for body, want := range map[string]string{
		`{"users":[{"key":"s3cret","n":1}],"x":1.0}`: `{"users":[{"key":"***","n":1}],"x":1.0}`,
		`{"users":"{\"key\":\"s3cret\"}"}`:           `{"users":"***"}`,
		`{"users":{"key":"s3cret"`:                   `***`,
	} {
		got := mask.Apply(&event.Event{Body: []byte(body), Headers: []event.Header{{Name: []byte("auth"), Value: []byte("t0ken")}}})
		if string(got.Body) != want || string(got.Meta) != `{"sample_rate":1,"headers":{"auth":"***"}}` {
			t.Errorf("%s became %s with %s", body, got.Body, got.Meta)
		}
		if message := got.Scrub("bad t0ken"); message != "bad ***" {
			t.Errorf("the message became %q", message)
		}
	}
}

func TestALoneFieldHasItsLastValue(t *testing.T) {
	index := event.NewIndex()
	field := index.Field(event.BodyPath("a"))
	view := index.NewView(new(event.Arena))
	for _, body := range []string{`{"a":2,"b":1}`, `{"a":1,"b":0,"a":2}`, `{"a":1,"\u0061":2}`, `{"b":{"a":1},"a":2,"c":{"a":3}}`} {
		if view.SetBody(event.JSON, []byte(body)); string(view.Raw(field)) != "2" {
			t.Errorf("%s gives %s", body, view.Raw(field))
		}
	}
}

func BenchmarkParseJSON(b *testing.B) {
	body := []byte(`{"ts":"2026-03-01T10:00:00.123456Z","level":"INFO","service":"checkout","host":"web-17.prod.example.com","trace_id":"4bf92f3577b34da6a3ce929d0e0e4736","duration_ms":12.75,"http":{"method":"GET","path":"/api/v2/orders/81723","status":200,"user_agent":"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36"},"user":{"id":918273,"email":"someone@example.com"},"tags":["a","bc"],"msg":"request finished after a \"retry\" of the upstream call"}`)
	index := event.NewIndex()
	index.Field(event.BodyPath("level"))
	view := index.NewView(new(event.Arena))
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		if err := view.ParseJSON(body); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAppendString(b *testing.B) {
	text, dst := []byte(strings.Repeat(`"level":"INFO","host":"web-17.example.com",`, 10)), make([]byte, 0, 1024)
	for b.Loop() {
		event.AppendString(dst, text)
	}
}
