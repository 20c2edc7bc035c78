package format

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/avro"
	"github.com/dataflow/dataflow/nodes/format/protobuf"
	"github.com/dataflow/dataflow/nodes/format/registry"
)

// codec converts one type of record: an *avro.Schema or a *protobuf.Message.
type codec interface {
	Name() string
	Holds(name string) bool
	Fingerprint() string
	Type() *types.Type
	NewDecoder() func(dst, data []byte) ([]byte, error)
	NewEncoder() func(dst, json []byte, arena *event.Arena) ([]byte, error)
}

// record is a type of record, and what a frame calls it.
type record struct {
	codec   // nil for JSON, which needs no converting
	name    string
	id      uint32
	indexes []int
}

// records are the types that a node can read or write.
type records []record

func recordOf(c codec, id uint32, indexes []int) record {
	return record{c, c.Name()[strings.LastIndexByte(c.Name(), '.')+1:], id, indexes}
}

func avroRecords(id uint32, by framing, text string, others []string) (records, error) {
	schema, err := avro.Parse(text, others...)
	if err != nil {
		return nil, err
	}
	if by == confluentFraming {
		schema = schema.Registered()
	}
	return records{recordOf(schema, id, nil)}, nil
}

func protobufRecords(id uint32, name string, read func(string) ([]byte, error)) (all records, err error) {
	messages, err := protobuf.Parse(name, read)
	for _, message := range messages {
		all = append(all, recordOf(message, id, message.Indexes()))
	}
	return all, err
}

// registeredRecords compiles a schema from a registry.
func registeredRecords(schema *registry.Schema, format string) (records, error) {
	if kind := strings.ToLower(schema.Type); kind != format {
		return nil, fmt.Errorf("it is for %s, but the `format` is %s", kind, format)
	}
	switch format {
	case "avro":
		others := make([]string, len(schema.Imports))
		for i, other := range schema.Imports {
			others[i] = other.Text
		}
		return avroRecords(schema.ID, confluentFraming, schema.Text, others)
	case "protobuf":
		const root = "(registered).proto"
		files := append(slices.Clip(schema.Imports), registry.Import{Name: root, Text: schema.Text})
		return protobufRecords(schema.ID, root, func(name string) ([]byte, error) {
			if i := slices.IndexFunc(files, func(file registry.Import) bool { return file.Name == name }); i >= 0 {
				return []byte(files[i].Text), nil
			}
			return nil, fmt.Errorf("%s: %w among its references", name, fs.ErrNotExist)
		})
	default:
		var described struct{ Title string }
		_ = json.Unmarshal([]byte(schema.Text), &described) // a title is optional
		return records{{name: described.Title, id: schema.ID}}, nil
	}
}

func (r *record) isNamed(name string) bool {
	return r.name == name || r.codec != nil && r.Name() == name
}

func (all records) where(keep func(*record) bool) (kept records) {
	for i := range all {
		if keep(&all[i]) {
			kept = append(kept, all[i])
		}
	}
	return kept
}

// outermost leaves out the types that are only parts of others.
func (all records) outermost() records {
	if len(all) == 1 {
		return all
	}
	return all.where(func(r *record) bool {
		return !slices.ContainsFunc(all, func(other record) bool { return other.Holds(r.Name()) && !r.Holds(other.Name()) })
	})
}

func (all records) names() (names []string) {
	for _, r := range all {
		if !slices.Contains(names, r.name) {
			names = append(names, r.name)
		}
	}
	return names
}

// at finds the type that a frame names, among those of its id.
func (all records) at(indexes []int) (*record, error) {
	for i := range all {
		if len(indexes) == 0 || slices.Equal(all[i].indexes, indexes) {
			return &all[i], nil
		}
	}
	return nil, fmt.Errorf("the message index %v is not that of `%s`", indexes, strings.Join(all.names(), "`, `"))
}
