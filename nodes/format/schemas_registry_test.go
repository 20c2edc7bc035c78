package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/registry"
	"github.com/dataflow/dataflow/nodes/format/registry/registrytest"
)

func TestRegistryAvro(t *testing.T) {
	server := registrytest.Start(t, "Basic bWU6c2VzYW1l")
	user := server.Register("shop/user", "", schemaFiles["user.avsc"])
	server.Register("visit", "", schemaFiles["visit.avsc"], registry.Reference{Name: "shop.User", Subject: "shop/user", Version: 1})
	server.Register("blob", "", `"bytes"`)
	server.Register("money", "PROTOBUF", schemaFiles["shop/money.proto"])
	guid := registrytest.GUID(user)
	inHeader := event.Event{Body: unhex("06 00"), Headers: []event.Header{{Name: []byte("__value_schema_id"), Value: append([]byte{1}, guid[:]...)}}}
	events := append(hexRecords("0000000002 0200 04", "0000000063 00", "0000000003 6869", "0000000004 00", "00ffffffff 00", "0000000002 0400 06"), inHeader)

	r := newSchemaRig(t)
	r.Start(schemaPipeline("format: avro, registry: {url: '"+server.URL+"', username: me, password: sesame}", "", "type: stdout"))
	r.await(r.inject(events...))
	r.expect([]string{`{"by":{"id":1,"tag":null},"at":2}`, `"aGk="`, `{"by":{"id":2,"tag":null},"at":3}`, `{"id":3,"tag":null}`},
		"schema id 99: the registry does not have it", "it is for protobuf, but the `format` is avro", "does not have it")
	if asked := server.Requests.Load(); asked != 6 {
		t.Errorf("the registry was asked %d times, want once for each of 5 names and 1 reference", asked)
	}
}

func TestRegistryProtobuf(t *testing.T) {
	server := registrytest.Start(t, "Bearer sesame")
	server.Register("money", "PROTOBUF", schemaFiles["shop/money.proto"])
	server.Register("orders", "PROTOBUF", schemaFiles["shop/order.proto"], registry.Reference{Name: "shop/money.proto", Subject: "money", Version: 1})
	inHeader := event.Event{Body: unhex("0a0161"), Headers: []event.Header{{Name: []byte("__value_schema_id"), Value: unhex("0000000002 040200")}}}

	r := newSchemaRig(t)
	r.Start(schemaPipeline("format: protobuf, registry: {url: '"+server.URL+"', token: sesame}", `{set: {from: "{{ $meta.schema }} {{ $meta.schema_id }}"}}`, "type: stdout"))
	r.await(r.inject(append(hexRecords("0000000002 00 12020803"), inHeader)...))
	r.expect([]string{`{"id":0,"total":{"cents":3},"from":"Order 2"}`, `{"text":"a","from":"Reason 2"}`})
}

func TestRegistryFaultsHoldTheFlow(t *testing.T) {
	server := registrytest.Start(t, "")
	server.Register("user", "", schemaFiles["user.avsc"])
	for status, message := range map[int32]string{503: "503", 401: "check its `username` and `password`"} {
		server.Status.Store(status)
		r := newSchemaRig(t)
		r.Start(schemaPipeline("format: avro, registry: '"+server.URL+"'", "", "type: stdout"))
		done := r.inject(hexRecords("0000000001 54 00")...)
		pipetest.Eventually(t, "the fault to be logged", func() bool { return strings.Contains(r.Stderr.String(), message) })
		r.expect(nil)
		server.Status.Store(0)
		r.await(done)
		r.expect([]string{`{"id":42,"tag":null}`})
	}

	r := newSchemaRig(t)
	r.Start(schemaPipeline("format: avro, registry: '"+server.URL+"/wrong'", "", "type: stdout"))
	done := r.inject(hexRecords("0000000001 54 00")...)
	pipetest.Eventually(t, "the fault to be logged", func() bool { return strings.Contains(r.Stderr.String(), "a wrong path") })
	r.Reload(schemaPipeline("format: avro, registry: '"+server.URL+"'", "", "type: stdout"))
	r.await(done)
	r.expect([]string{`{"id":42,"tag":null}`})
}

func TestRegistryWriting(t *testing.T) {
	server := registrytest.Start(t, "")
	server.Register("out", "", strings.TrimPrefix(schemaFiles["load.avsc"], "\ufeff"))
	server.Register("out", "", schemaFiles["user.avsc"])
	server.Register("orders", "PROTOBUF", `syntax = "proto3"; message A {} message B { int64 id = 1; }`)
	server.Register("plain", "JSON", `{"title":"Plain"}`)
	for settings, want := range map[string][2]string{
		"format: avro, registry: {url: '%s', subject: out}":                    {`{"id":42}`, "00000000025400"},
		"format: avro, registry: {url: '%s', subject: out, version: 1}":        {`{"value":1.5}`, "0000000001000000000000f83f"},
		"format: protobuf, message: B, registry: {url: '%s', subject: orders}": {`{"id":42}`, "00000000030202082a"},
		"format: json, registry: {url: '%s', subject: plain}":                  {`{}`, "00000000047b7d"},
	} {
		r := newSchemaRig(t)
		r.Start(schemaPipeline("format: json", "", "type: hex, "+fmt.Sprintf(settings, server.URL)))
		r.await(r.inject(event.Event{Body: []byte(want[0])}))
		r.expect(want[1:])
	}
}

func TestMissingSubjectHoldsTheFlow(t *testing.T) {
	server := registrytest.Start(t, "")
	server.Register("users", "", schemaFiles["user.avsc"])
	r := newSchemaRig(t)
	r.Start(schemaPipeline("format: json", "", "type: hex, format: avro, registry: {url: '"+server.URL+"', subject: usres}"))
	done := r.inject(event.Event{Body: []byte(`{"id":42}`)})
	pipetest.Eventually(t, "the fault to be logged", func() bool { return strings.Contains(r.Stderr.String(), "does not have it") })
	r.Reload(schemaPipeline("format: json", "", "type: hex, format: avro, registry: {url: '"+server.URL+"', subject: users}"))
	r.await(done)
	r.expect([]string{"00000000015400"})
}

func TestFramedJSON(t *testing.T) {
	server := registrytest.Start(t, "")
	server.Register("plain", "JSON", `{"title":"Plain"}`)
	for source, want := range map[string]string{
		"format: json, framing: confluent":             `{"a":1}`,
		"format: json, registry: '" + server.URL + "'": `{"a":1,"type":"Plain"}`,
	} {
		r := newSchemaRig(t)
		r.Start(schemaPipeline(source, nameItsType, "type: stdout"))
		r.await(r.inject(hexRecords("0000000001 7b2261223a317d", "0000000001 7b")...))
		r.expect([]string{want}, "invalid JSON")
	}
}
