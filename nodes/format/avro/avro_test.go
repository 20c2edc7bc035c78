package avro

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	reference "github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

func mustParse(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func logical(plain, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, plain, name)
}

const (
	money = `{"type":"bytes","logicalType":"decimal","precision":25,"scale":2}`
	pair  = `{"type":"record","name":"P","fields":[{"name":"a","type":"int","aliases":["old"]},
		{"name":"b","type":["string","null"],"default":"x"},{"name":"c","type":["null","int"]}]}`
	chain = `{"type":"record","name":"n.L","fields":[{"name":"next","type":["null","L"]}]}`
)

func TestBothWays(t *testing.T) {
	for _, c := range [][3]string{
		{`"long"`, "ffffffffffffffffff01", "-9223372036854775808"},
		{`"float"`, "cdcccc3d", "0.1"},
		{`"double"`, "0000000000001440", "5.0"},
		{`"boolean"`, "01", "true"},
		{`"string"`, "08c3a9220a", `"é\"\n"`},
		{`"bytes"`, "04ff00", `"/wA="`},
		{`{"type":"fixed","name":"F","size":2}`, "ff00", `"/wA="`},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, "02", `"B"`},
		{`{"type":"array","items":"int"}`, "04020400", "[1,2]"},
		{`{"type":"map","values":"int"}`, "0202610200", `{"a":1}`},
		{`["null","int","long","float","double"]`, "048080808020", "4294967296"},
		{`["int","float","double"]`, "040000000000001440", "5.0"},
		{`["int","float"]`, "020000a040", "5.0"},
		{`["bytes","string"]`, "020861626364", `"abcd"`},
		{`[{"type":"record","name":"A","fields":[]},` + pair + `]`, "02020200", `{"a":1,"b":null,"c":null}`},
		{chain, "0200", `{"next":{"next":null}}`},
		{money, "02ff", "-0.01"},
		{money, "04" + "04e2", "12.50"},
		{money, "14" + "ff000000000000000000", "-47223664828696452136.96"},
		{`{"type":"fixed","name":"D","size":4,"logicalType":"decimal","precision":4}`, "ffffff80", "-128"},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, "000102030405060708090a0b0c0d0e0f", `"00010203-0405-0607-0809-0a0b0c0d0e0f"`},
		{logical("int", "date"), "01", `"1969-12-31"`},
		{logical("int", "time-millis"), "b817", `"00:00:01.5"`},
		{logical("long", "timestamp-millis"), "01", `"1969-12-31T23:59:59.999Z"`},
		{logical("long", "timestamp-micros"), "02", `"1970-01-01T00:00:00.000001Z"`},
		{logical("long", "local-timestamp-nanos"), "02", `"1970-01-01T00:00:00.000000001"`},
		{logical("long", "timestamp-millis"), "feffffffffffffffff01", "9223372036854775807"},
		{logical("long", "made-up"), "02", "1"},
	} {
		s := mustParse(t, c[0])
		data, _ := hex.DecodeString(c[1])
		if got, err := s.appendJSON(nil, data); err != nil || string(got) != c[2] {
			t.Errorf("%s: %s read as %s, %v; want %s", c[0], c[1], got, err, c[2])
		}
		if got, err := s.NewEncoder()(nil, []byte(c[2]), nil); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s: %s written as %x, %v; want %s", c[0], c[2], got, err, c[1])
		}
	}
}

// Each case gives the JSON, or a part of the error.
func TestReading(t *testing.T) {
	for _, c := range [][3]string{
		{`"double"`, "000000000000f87f", "null"},
		{`"string"`, "02ff", "\"\uFFFD\""},
		{`{"type":"array","items":"int"}`, "03040204020600", "[1,2,3]"},
		{`"int"`, "8080808020", "more than 32 bits"},
		{`"boolean"`, "02", "neither 0 nor 1"},
		{`"string"`, "01", "negative"},
		{`"string"`, "feffffffffffffff7f", "ends in the middle"},
		{`["null","int"]`, "04", "branch 2, but the schema has 2"},
		{`{"type":"array","items":"null"}`, "feffffffffffffff7f", "over the limit"},
		{`{"type":"array","items":"int"}`, "ffffffffffffffffff0100", "ends in the middle"},
		{chain, strings.Repeat("02", 1000), "field next.next.next.next.next.next.next.next.next.next.next.next.…: it is nested more"},
		{money, "d00f" + strings.Repeat("11", 1000), "more than 1000 digits"},
	} {
		data, _ := hex.DecodeString(c[1])
		got, err := mustParse(t, c[0]).appendJSON(nil, data)
		if err == nil && string(got) != c[2] || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %.80s, %v; want %s", c[0], got, err, c[2])
		}
	}
}

// Each case gives the bytes, or a part of the error.
func TestWriting(t *testing.T) {
	for _, c := range [][3]string{
		{pair, `{"a":1}`, "0200027800"},
		{pair, `{"c":2, "old":1.0, "other":null, "b":null}`, "02020204"},
		{pair, `{}`, "field a: it is missing"},
		{pair, `{"a":"1"}`, "field a: the schema wants a number, but the value is of type string"},
		{pair, `{"a":1.5}`, "a whole number"},
		{pair, `{"a":2147483648}`, "32 bits"},
		{pair, `{"a":1e30000}`, "more than 1000 digits"},
		{`"double"`, `"-Infinity"`, "000000000000f0ff"},
		{`"float"`, "1e39", "does not fit"},
		{money, "1.005", "2 digits after the point"},
		{money, "1e23", "precision"},
		{logical("long", "timestamp-millis"), `"1970-01-01T01:00:00.0019+01:00"`, "02"},
		{logical("long", "timestamp-nanos"), `"9000-01-01T00:00:00Z"`, "span only"},
	} {
		got, err := mustParse(t, c[0]).NewEncoder()(nil, []byte(c[1]), nil)
		if err == nil && hex.EncodeToString(got) != c[2] || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %x, %v; want %s", c[1], got, err, c[2])
		}
	}
}

func TestUnionsInUnionsAreBounded(t *testing.T) {
	s := mustParse(t, `{"type":"record","name":"A","fields":[{"name":"n","type":["A",
		{"type":"record","name":"B","fields":[{"name":"n","type":["A","B"]}]}]}]}`)
	if _, err := s.NewEncoder()(nil, []byte(strings.Repeat(`{"n":`, 100)+"1"+strings.Repeat("}", 100)), nil); !errors.Is(err, errAmbiguous) {
		t.Errorf("got %v", err)
	}
}

func TestFingerprintFollowsMeaning(t *testing.T) {
	of := func(text string) string { return mustParse(t, text).Fingerprint() }
	if of(`"long"`) != of(`{"type":"long","doc":"x"}`) || of(logical("long", "timestamp-millis")) == of(logical("long", "timestamp-micros")) {
		t.Error("the fingerprint should ignore spelling, and heed logical types")
	}
}

const logSchema = `{"type":"record","name":"Log","fields":[
	{"name":"time","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"level","type":{"type":"enum","name":"Level","symbols":["DEBUG","INFO"]}},
	{"name":"service","type":"string"},{"name":"host","type":"string"},{"name":"trace","type":["null","string"]},
	{"name":"message","type":"string"},{"name":"duration_ms","type":"double"},
	{"name":"http","type":{"type":"record","name":"HTTP","fields":[{"name":"method","type":"string"},{"name":"path","type":"string"},
		{"name":"status","type":"int"},{"name":"bytes","type":"long"},{"name":"agent","type":"string"}]}},
	{"name":"labels","type":{"type":"map","values":"string"}},{"name":"retries","type":{"type":"array","items":"long"}}]}`

const logJSON = `{"time":"2026-03-04T05:06:07.089Z","level":"INFO","service":"checkout","host":"web-17.eu-west-1.internal",` +
	`"trace":"4bf92f3577b34da6a3ce929d0e0e4736","message":"request completed for the basket of a returning customer, after the payment provider ` +
	`had answered and the stock had been reserved in the warehouse nearest to the address given","duration_ms":123.456,` +
	`"http":{"method":"POST","path":"/api/v2/baskets/8f14e45f-ceea-467f-a0e6-8b1d2f0c9a77/checkout","status":200,"bytes":5120,` +
	`"agent":"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"},"labels":{"region":"eu-west-1","version":"1.42.0"},"retries":[12,250]}`

func TestAgreesWithAnotherImplementation(t *testing.T) {
	const text = `{"type":"record","name":"R","fields":[{"name":"N","type":"long"},{"name":"F","type":"double"},{"name":"S","type":["null","string"]},
		{"name":"B","type":"bytes"},{"name":"M","type":{"type":"map","values":{"type":"array","items":"int"}}}]}`
	type record struct {
		N int64
		F float64
		S *string
		B []byte
		M map[string][]int32
	}
	ours, theirs := mustParse(t, text), reference.MustParse(text)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[record]().Filter(func(r record) bool { return !math.IsInf(r.F, 0) }).Draw(t, "record")
		data, err := theirs.Encode(want)
		if err != nil {
			t.Fatal(err)
		}
		var read, reread record
		body, readErr := ours.appendJSON(nil, data)
		written, writeErr := ours.NewEncoder()(nil, body, nil)
		_, theirErr := theirs.Decode(written, &reread)
		if err := errors.Join(readErr, writeErr, theirErr, json.Unmarshal(body, &read)); err != nil {
			t.Fatal(err)
		}
		show := func(r record) string {
			text, _ := json.Marshal(r.S)
			return fmt.Sprint(r.N, r.F, string(text), string(r.B), r.M)
		}
		if show(read) != show(want) || show(reread) != show(want) {
			t.Fatalf("read %s, then %s; want %s", show(read), show(reread), show(want))
		}
	})
}

func FuzzDecode(f *testing.F) {
	s := mustParse(f, `{"type":"array","items":[`+strings.Join([]string{
		logSchema, chain, pair, money, logical("int", "date"), logical("long", "time-micros"), `"null"`, `"boolean"`, `"string"`,
	}, ",")+`]}`)
	seed, err := s.NewEncoder()(nil, []byte(`[`+logJSON+`,{"next":null},{"a":1},1.25,"2020-01-02","01:02:03",null,true,"x"]`), nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := s.appendJSON(nil, data)
		if err != nil {
			return
		}
		if err := event.Validate(body); err != nil || len(body) > transcode.Limit(len(data))+8*len(data) {
			t.Fatalf("%x gave %d bytes, %v", data, len(body), err)
		}
		if written, err := s.NewEncoder()(nil, body, nil); err == nil {
			if _, err := s.appendJSON(nil, written); err != nil && !errors.Is(err, transcode.ErrTooLarge) {
				t.Fatalf("%s was written as %x: %v", body, written, err)
			}
		}
	})
}

func BenchmarkTranscode(b *testing.B) {
	s, body := mustParse(b, logSchema), []byte(logJSON)
	data, err := s.NewEncoder()(nil, body, nil)
	if err != nil {
		b.Fatal(err)
	}
	out, encode := make([]byte, 0, 1024), s.NewEncoder()
	b.Run(fmt.Sprint("decode ", len(data), " bytes"), func(b *testing.B) {
		for b.Loop() {
			_, _ = s.appendJSON(out, data)
		}
	})
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_, _ = encode(out, body, nil)
		}
	})
}
