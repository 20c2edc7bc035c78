package format_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/dataflow/dataflow/engine/event"
)

const (
	avroByByte  = "format: avro, framing: byte, schemas: {1: user.avsc, -1: load.avsc, 3: visit.avsc}"
	protoByID   = "format: protobuf, framing: confluent, schemas: {7: shop/order.proto}"
	nameItsType = `{set: {type: "{{ $meta.schema }}"}}`
)

func TestSchemaFormats(t *testing.T) {
	for name, c := range map[string]struct {
		source, steps, sink string
		records             []string
		want, rejected      []string
	}{
		"a byte names the schema, and a bad record costs only itself": {
			source: avroByByte, steps: nameItsType,
			records: []string{"01 54 02 0261", "09 54", "01 54 00 00", "01", "01 54 00", "ff 000000000000f83f", "03 0200 04"},
			want: []string{
				`{"id":42,"tag":"a","type":"User"}`, `{"id":42,"tag":null,"type":"User"}`,
				`{"value":1.5,"type":"Load"}`, `{"by":{"id":1,"tag":null},"at":2,"type":"Visit"}`,
			},
			rejected: []string{"schema id 9: it is not in `schemas`", "1 of its 3 bytes remain after the datum", "field id: the record ends"},
		},
		"a nullable field is its plain value, and left out when null": {
			source: "format: avro, schemas: user.avsc", steps: `{set: {label: "{{ tag }}"}}, {keep: [label]}`,
			records: []string{"54 02 0261", "54 00"}, want: []string{`{"label":"a"}`, `{}`},
		},
		"a list of files describes the outermost record": {
			source: "format: avro, schemas: [visit.avsc, user.avsc]", records: []string{"0200 04"},
			want: []string{`{"by":{"id":1,"tag":null},"at":2}`},
		},
		"indexes name the first, second or a nested message": {
			source: protoByID, steps: nameItsType,
			records: []string{
				"0000000007 00 0805 12020803", "0000000007 0200", "0000000007 0202 0a030a0161", "0000000007 040200 0a0161",
				"0000000007 0208", "0000000007 feffff7f", "0000000008 00", "7b7d", "0000",
			},
			want: []string{
				`{"id":5,"total":{"cents":3},"type":"Order"}`, `{"id":0,"total":null,"type":"Order"}`,
				`{"counts":{},"why":{"text":"a"},"type":"Refund"}`, `{"text":"a","type":"Reason"}`,
			},
			rejected: []string{"message index [4]", "over the limit of 32", "schema id 8", "starts with the byte 0x7b", "ends before its schema"},
		},
		"an empty record is a message": {
			source: "format: protobuf, schemas: shop/order.proto, message: shop.Order", records: []string{""},
			want: []string{`{"id":0,"total":null}`},
		},
		"an unchanged record keeps its bytes, unknown fields too, in the sink's frame": {
			source: protoByID, sink: "type: hex, format: protobuf, framing: confluent, schemas: {9: shop/order.proto}",
			records: []string{"0000000007 00 7801 0805", "0000000007 040200 0a0161"},
			want:    []string{"00000000090078010805", "00000000090402000a0161"},
		},
		"a NaN survives in an unchanged record": {
			source: avroByByte, sink: "type: hex, format: avro, schemas: load.avsc",
			records: []string{"ff 000000000000f87f"}, want: []string{"000000000000f87f"},
		},
		"a changed record is encoded with the schema that $meta names": {
			source: avroByByte, steps: `{set: {tag: b}, when: id == 42}, {set: {extra: 1}, when: id == 1}`,
			sink:     "type: hex, format: avro, framing: confluent, schemas: {5: load.avsc, 6: user.avsc}",
			records:  []string{"01 54 00", "ff 000000000000f83f", "01 02 00", "03 0200 04"},
			want:     []string{"000000000654020262", "0000000005000000000000f83f"},
			rejected: []string{"field extra: the schema has no such field", `$meta.schema is "Visit"`},
		},
		"Avro becomes Protobuf": {
			source: "format: avro, schemas: user.avsc", steps: "{remove: [tag]}",
			sink:    "type: hex, format: protobuf, schemas: shop/order.proto, message: Order",
			records: []string{"54 00"}, want: []string{"082a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.sink == "" {
				c.sink = "type: stdout"
			}
			r := newSchemaRig(t)
			r.Start(schemaPipeline(c.source, c.steps, c.sink))
			r.await(r.inject(hexRecords(c.records...)...))
			r.expect(c.want, c.rejected...)
		})
	}
}

func TestTombstoneIsFilteredAndRejectionKeepsItsBytes(t *testing.T) {
	r := newSchemaRig(t)
	r.Start(schemaPipeline(avroByByte, "", "type: stdout"))
	r.await(r.inject(event.Event{}, event.Event{Body: unhex("01ff")}))
	r.expect(nil, "not a valid avro User")
	if e, err := r.Rejected()[0].Event(); err != nil || !bytes.Equal(e.Body, unhex("01ff")) {
		t.Errorf("the rejection holds %x, %v", e.Body, err)
	}
}

func TestEachSchemaHasAPort(t *testing.T) {
	r := newSchemaRig(t)
	r.Start("sources: {in: {type: binary, " + avroByByte + "}}\nsinks: {out: {type: stdout, inputs: [in.Load]}}")
	r.await(r.inject(hexRecords("01 54 00", "ff 000000000000f83f")...))
	r.expect([]string{`{"value":1.5}`})

	problems := r.Problems("sources: {in: {type: binary, " + avroByByte + "}}\n" +
		"transforms: {f: {type: filter, inputs: [in.Load], when: value > 1 and id == 1}}\nsinks: {out: {type: stdout, inputs: [f]}}")
	if !strings.Contains(problems, "unknown field `id`") || strings.Contains(problems, "unknown field `value`") {
		t.Errorf("the port is not typed: %s", problems)
	}
}

func TestSchemaSettingsAreChecked(t *testing.T) {
	for _, c := range [][3]string{
		{"format: avro", "", "needs `schemas` or a `registry`"},
		{"format: avro, schemas: absent.avsc", "", "cannot read the schema"},
		{"format: avro, schemas: wrong.avsc", "", "nope"},
		{"format: avro, schemas: []", "", "`schemas` is empty"},
		{"format: avro, schemas: [user.avsc, load.avsc]", "", "could be any of `User`, `Load`"},
		{"format: avro, framing: byte, schemas: user.avsc", "", "must give each file's id"},
		{"format: avro, schemas: {1: user.avsc}", "", "need a `framing`"},
		{"format: avro, framing: byte, schemas: {256: user.avsc}", "", "from -128 to 255"},
		{"format: avro, framing: byte, schemas: {255: user.avsc, -1: load.avsc}", "", "already taken"},
		{"format: avro, framing: byte, registry: 'http://localhost:1'", "", "needs `framing: confluent`"},
		{"format: avro, registry: localhost", "", "no scheme"},
		{"format: avro, registry: {url: 'http://localhost:1', pasword: x}", "", "did you mean `password`"},
		{"format: protobuf, schemas: wrong.proto", "", "wrong.proto:2:13"},
		{"format: protobuf, schemas: shop/order.proto", "", "say which with `message`"},
		{"format: protobuf, schemas: shop/order.proto, message: Ordr", "", "did you mean `Order`"},
		{"format: text, framing: byte", "", "no effect on the `text` format"},
		{"format: json", ", format: avro, registry: 'http://localhost:1'", "needs a `subject`"},
		{"format: text", ", format: avro, schemas: user.avsc", "needs objects"},
		{"format: avro, schemas: user.avsc", ", format: avro, schemas: load.avsc", "have no field `id`"},
	} {
		if got := newSchemaRig(t).Problems(schemaPipeline(c[0], "", "type: hex"+c[1])); !strings.Contains(got, c[2]) {
			t.Errorf("%s%s: got %s, want %q", c[0], c[1], got, c[2])
		}
	}
}
