package protobuf

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/engine/event"
)

const header = `syntax = "proto3";
	import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto"; import "google/protobuf/struct.proto";
	import "google/protobuf/wrappers.proto"; import "google/type/date.proto"; import "confluent/type/decimal.proto"; import "confluent/meta.proto";
	`

func mustParse(t testing.TB, text string) *Message {
	t.Helper()
	if !strings.HasPrefix(text, "syntax") {
		text = header + "message M {" + text + "} enum E { ZERO = 0; ONE = 1; }"
	}
	messages, err := Parse("test.proto", func(string) ([]byte, error) { return []byte(text), nil })
	if err != nil {
		t.Fatal(err)
	}
	return messages[0]
}

func unhex(text string) []byte {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return data
}

func TestBothWays(t *testing.T) {
	for _, c := range [][3]string{
		{"int32 a = 1; string b = 2; double c = 3; bool d = 4; E e = 5; bytes f = 6; uint64 g = 7;", "", `{"a":0,"b":"","c":0.0,"d":false,"e":"ZERO","f":"","g":0}`},
		{"optional int32 a = 1; M b = 2; repeated M c = 3; map<int32, E> d = 4;", "", `{"a":null,"b":null,"c":[],"d":{}}`},
		{"optional int32 a = 1;", "0800", `{"a":0}`},
		{"int32 a = 1; sint64 b = 2;", "08ffffffffffffffffff01 1001", `{"a":-1,"b":-1}`},
		{"uint64 a = 1;", "08ffffffffffffffffff01", `{"a":18446744073709551615}`},
		{"float a = 1; sfixed32 b = 100000;", "0dcdcccc3d 85ea30ffffffff", `{"a":0.1,"b":-1}`},
		{"repeated E a = 1;", "0a03000107", `{"a":["ZERO","ONE",7]}`},
		{"map<bool, string> a = 1; map<sint32, int32> b = 2;", "0a050801120161 120408011000", `{"a":{"true":"a"},"b":{"-1":0}}`},
		{"oneof o { int32 a = 1; string b = 2; }", "1200", `{"a":null,"b":""}`},
		{"M m = 1; string s = 2;", "0a8301128001" + strings.Repeat("61", 128), `{"m":{"m":null,"s":"` + strings.Repeat("a", 128) + `"},"s":""}`},
		{"google.protobuf.Timestamp a = 1;", "0a0408011001", `{"a":"1970-01-01T00:00:01.000000001Z"}`},
		{"google.protobuf.Duration a = 1;", "0a0b10ffffffffffffffffff01", `{"a":"-0.000000001s"}`},
		{"google.protobuf.Duration a = 1;", "0a02080a", `{"a":"10s"}`},
		{"google.protobuf.Int64Value a = 1;", "0a00", `{"a":0}`},
		{"google.protobuf.Struct a = 1;", "0a110a0f0a016b120a32080a0208000a022001", `{"a":{"k":[null,true]}}`},
		{"google.type.Date a = 1;", "0a021002", `{"a":{"year":0,"month":2,"day":0}}`},
		{`confluent.type.Decimal a = 1 [(confluent.field_meta) = {doc: "x"}];`, "0a060a0204e21802", `{"a":12.50}`},
		{"repeated AEntry a = 1; message AEntry { option map_entry = true; string key = 1; int32 value = 2; }", "0a050a016b1001", `{"a":{"k":1}}`},
		{`syntax = "proto2"; message M { repeated int32 a = 1; optional group G = 2 { required int32 b = 3; } }`, "08010802 13180514", `{"a":[1,2],"g":{"b":5}}`},
	} {
		m := mustParse(t, c[0])
		if got, err := m.NewDecoder()(nil, unhex(c[1])); err != nil || string(got) != c[2] {
			t.Errorf("%s: %s read as %s, %v; want %s", c[0], c[1], got, err, c[2])
		}
		if got, err := m.NewEncoder()(nil, []byte(c[2]), nil); err != nil || !bytes.Equal(got, unhex(c[1])) {
			t.Errorf("%s: %s written as %x, %v; want %s", c[0], c[2], got, err, c[1])
		}
	}
}

// Each case gives the JSON, or a part of the error.
func TestReading(t *testing.T) {
	var deep []byte
	for range 300 {
		deep = protowire.AppendBytes([]byte{0x0a}, deep)
	}
	wide := "repeated M a = 1;"
	for i := 2; i < 40; i++ {
		wide += fmt.Sprintf("int32 %s%d = %[2]d;", strings.Repeat("x", 100), i)
	}
	for _, c := range [][3]string{
		{"int32 a = 1; repeated int32 b = 2;", "1001 0801 12020203 7801 0802 1004", `{"a":2,"b":[1,2,3,4]}`},
		{"M m = 1; int32 a = 2; int32 b = 3;", "0a021001 0a021802", `{"m":{"m":null,"a":1,"b":2},"a":0,"b":0}`},
		{"oneof o { int32 a = 1; int32 b = 2; }", "1001 0802", `{"a":2,"b":null}`},
		{"map<string, M> a = 1;", "0a00", `{"a":{"":{"a":{}}}}`},
		{"double a = 1;", "09000000000000f87f", `{"a":null}`},
		{`syntax = "proto2"; message M { optional int32 a = 1 [default = -4]; optional string b = 2; }`, "", `{"a":-4,"b":null}`},
		{"string a = 1;", "0801", "field a: it has wire type 0"},
		{"string a = 1;", "0affffffff7f", "field a: the record ends"},
		{"string a = 1;", "0000000001", "`framing` may be wrong"},
		{"google.protobuf.Timestamp a = 1;", "0a0a08ffffffffffffffff7f", "out of range"},
		{"M a = 1;", hex.EncodeToString(deep), "nested more than 256"},
		{wide, strings.Repeat("0a00", 1000), "over the limit"},
	} {
		got, err := mustParse(t, c[0]).NewDecoder()(nil, unhex(c[1]))
		if err == nil && string(got) != c[2] || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.60s: got %.80s, %v; want %s", c[0], got, err, c[2])
		}
	}
}

// Each case gives the bytes, or a part of the error.
func TestWriting(t *testing.T) {
	for _, c := range [][3]string{
		{"int32 a_b = 1; E e = 2;", `{"e":1,"aB":2e0}`, "08021001"},
		{"uint32 a = 1;", `{"a":-1}`, "field a: the number does not fit in 32 unsigned bits"},
		{"M m = 1;", `{"m":{"x":1}}`, "field m.x: the schema has no such field"},
		{"E e = 1;", `{"e":"TWO"}`, "not a value of the schema's enum"},
		{"map<int32, E> a = 1;", `{"a":{"":"ONE"}}`, "wants a number"},
		{"oneof o { int32 a = 1; int32 b = 2; }", `{"a":1,"b":1}`, "in a oneof with a"},
		{"google.protobuf.Duration a = 1;", `{"a":"1h"}`, "written like 1.5s"},
		{`syntax = "proto2"; message M { required int32 a = 1; }`, `{}`, "the schema requires it"},
	} {
		got, err := mustParse(t, c[0]).NewEncoder()(nil, []byte(c[1]), nil)
		if err == nil && hex.EncodeToString(got) != c[2] || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %x, %v; want %s", c[1], got, err, c[2])
		}
	}
}

// Any run of fields, in any order and repeated at will, must mean what it does to Google's parser.
func TestAgreesWithTheReferenceParser(t *testing.T) {
	const text = `syntax = "proto3"; message M { int32 a = 1; repeated sint32 b = 2; M m = 3; repeated M r = 4;
		oneof o { uint32 x = 5; M y = 6; } map<int32, int64> k = 7; }`
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"m.proto": text})}}
	files, err := compiler.Compile(t.Context(), "m.proto")
	if err != nil {
		t.Fatal(err)
	}
	m := mustParse(t, text)
	decode, encode := m.NewDecoder(), m.NewEncoder()
	rapid.Check(t, func(t *rapid.T) {
		data := drawFields(t, 3)
		body, err := decode(nil, data)
		if err != nil {
			t.Fatal(err)
		}
		written, err := encode(nil, body, nil)
		if descriptor := files[0].Messages().Get(0); err != nil || !proto.Equal(parse(t, descriptor, data), parse(t, descriptor, written)) {
			t.Fatalf("%x became %s, then %x, %v", data, body, written, err)
		}
	})
}

func drawFields(t *rapid.T, depth int) (data []byte) {
	varint := func(dst []byte, number protowire.Number) []byte {
		return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), rapid.Uint64().Draw(t, "value"))
	}
	for _, number := range rapid.SliceOfN(rapid.SampledFrom([]protowire.Number{1, 2, 3, 4, 5, 6, 7}), 0, 2*depth).Draw(t, "fields") {
		switch {
		case number == 7:
			data = protowire.AppendBytes(protowire.AppendTag(data, number, protowire.BytesType), varint(varint(nil, 2), 1))
		case slices.Contains([]protowire.Number{3, 4, 6}, number):
			data = protowire.AppendBytes(protowire.AppendTag(data, number, protowire.BytesType), drawFields(t, depth-1))
		default:
			data = varint(data, number)
		}
	}
	return data
}

func parse(t *rapid.T, descriptor protoreflect.MessageDescriptor, data []byte) proto.Message {
	message := dynamicpb.NewMessage(descriptor)
	if err := proto.Unmarshal(data, message); err != nil {
		t.Fatal(err)
	}
	return message
}

const logFields = `google.protobuf.Timestamp time = 1; E level = 2; string service = 3; string host = 4; optional string trace = 5;
	string message = 6; double duration_ms = 7; HTTP http = 8; map<string, string> labels = 9; repeated int64 retries = 10;
	message HTTP { string method = 1; string path = 2; int32 status = 3; int64 bytes = 4; string agent = 5; }`

var logJSON = `{"time":"2026-03-04T05:06:07.089Z","level":"ONE","service":"checkout","host":"web-17.eu-west-1.internal","trace":"` + strings.Repeat("4b", 16) +
	`","message":"` + strings.Repeat("lorem ipsum ", 14) + `","duration_ms":123.456,"http":{"method":"POST","path":"` + strings.Repeat("/api", 15) +
	`","status":200,"bytes":5120,"agent":"` + strings.Repeat("agent/1.0 ", 7) + `"},"labels":{"region":"eu-west-1","version":"1.42.0"},"retries":[12,250]}`

func FuzzDecode(f *testing.F) {
	m := mustParse(f, logFields+`oneof o { M m = 11; float f = 12; } google.protobuf.Value v = 13; google.protobuf.Duration d = 14;
		confluent.type.Decimal n = 15; map<sint64, M> k = 16; repeated fixed32 p = 17; google.protobuf.BytesValue b = 18;`)
	decode, encode := m.NewDecoder(), m.NewEncoder()
	for _, body := range []string{logJSON, `{"m":{"f":1.5},"v":{"a":[1,"b",null]},"d":"1.5s","n":-1.25,"k":{"1":{}},"p":[1],"b":"AA=="}`} {
		seed, err := encode(nil, []byte(body), nil)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := decode(nil, data)
		if err != nil {
			return
		}
		if err := event.Validate(body); err != nil {
			t.Fatalf("%x gave %s: %v", data, body, err)
		}
		if _, err := encode(nil, body, nil); err != nil && !strings.Contains(err.Error(), "digits") {
			t.Fatalf("%x gave %s, which cannot be written: %v", data, body, err)
		}
	})
}

func BenchmarkTranscode(b *testing.B) {
	m, body := mustParse(b, logFields), []byte(logJSON)
	decode, encode := m.NewDecoder(), m.NewEncoder()
	data, err := encode(nil, body, nil)
	if err != nil {
		b.Fatal(err)
	}
	out := make([]byte, 0, 1024)
	b.Run(fmt.Sprint("decode ", len(data), " bytes"), func(b *testing.B) {
		for b.Loop() {
			_, _ = decode(out, data)
		}
	})
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_, _ = encode(out, body, nil)
		}
	})
}
