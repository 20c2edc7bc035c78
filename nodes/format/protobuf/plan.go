package protobuf

import (
	"math"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// plan is a compiled message type. Plans can make cycles.
type plan struct {
	name   string
	form   form
	fields []field
	names  transcode.Names
	// byNumber and byHighNumber give a field's position plus one.
	byNumber     []int32
	byHighNumber map[protowire.Number]int32
	oneofs       int
}

const firstHighNumber = 1024

// field is a field of a plan. A map is a repeated field whose message is an entry.
type field struct {
	name   string
	key    []byte // `"name":`, after a comma unless it is the first
	number protowire.Number
	kind   protoreflect.Kind
	wire   protowire.Type
	oneof  int // which of the message's, from 1; 0 if none

	repeated, packed, required bool
	// implicit means that the zero value is not written.
	implicit bool
	// absent is the JSON of the field when a record lacks it.
	absent []byte

	message *plan
	symbols map[int32][]byte // an enum's, as JSON strings
	numbers map[string]int32
}

func (f *field) isMap() bool { return f.repeated && f.message != nil && f.message.form == entryForm }

func (p *plan) position(number protowire.Number) int {
	if int(number) < len(p.byNumber) {
		return int(p.byNumber[number]) - 1
	}
	return int(p.byHighNumber[number]) - 1
}

type planner struct {
	plans map[protoreflect.FullName]*plan

	mu       sync.Mutex
	exported map[string]bool // the files that had a mapEntryOption
}

func (p *planner) isEntry(m protoreflect.MessageDescriptor) bool {
	fields := m.Fields()
	_, nested := m.Parent().(protoreflect.MessageDescriptor)
	return m.IsMapEntry() || nested && p.exported[m.ParentFile().Path()] && strings.HasSuffix(string(m.Name()), "Entry") &&
		fields.Len() == 2 && isPlain(fields.Get(0), "key") && fields.Get(0).Message() == nil && isPlain(fields.Get(1), "value")
}

func isPlain(f protoreflect.FieldDescriptor, name protoreflect.Name) bool {
	return f.Name() == name && f.Cardinality() != protoreflect.Repeated
}

func (p *planner) plan(m protoreflect.MessageDescriptor) *plan {
	if known := p.plans[m.FullName()]; known != nil {
		return known
	}
	made := &plan{name: string(m.FullName()), form: formOf(m), oneofs: m.Oneofs().Len(), byHighNumber: map[protowire.Number]int32{}}
	if p.isEntry(m) {
		made.form = entryForm
	}
	p.plans[m.FullName()] = made
	for i := range m.Fields().Len() {
		descriptor := m.Fields().Get(i)
		f := p.field(descriptor)
		if i > 0 {
			f.key = []byte{','}
		}
		f.key = event.AppendKey(f.key, f.name)
		made.fields = append(made.fields, f)
		made.names.Add(f.name, descriptor.JSONName())
		if f.number >= firstHighNumber {
			made.byHighNumber[f.number] = int32(i + 1)
			continue
		}
		made.byNumber = append(made.byNumber, make([]int32, max(int(f.number)+1-len(made.byNumber), 0))...)
		made.byNumber[f.number] = int32(i + 1)
	}
	return made
}

func (p *planner) field(d protoreflect.FieldDescriptor) field {
	f := field{
		name: string(d.Name()), number: d.Number(), kind: d.Kind(), wire: wireTypes[d.Kind()], packed: d.IsPacked(),
		repeated: d.Cardinality() == protoreflect.Repeated, required: d.Cardinality() == protoreflect.Required,
	}
	if oneof := d.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		f.oneof = oneof.Index() + 1
	}
	if enum := d.Enum(); enum != nil {
		f.symbols, f.numbers = map[int32][]byte{}, map[string]int32{}
		// Backwards, so that of two names for a number the first wins.
		for i := enum.Values().Len() - 1; i >= 0; i-- {
			name, number := string(enum.Values().Get(i).Name()), int32(enum.Values().Get(i).Number())
			f.symbols[number], f.numbers[name] = event.AppendString(nil, []byte(name)), number
		}
	}
	if d.Message() != nil {
		f.message = p.plan(d.Message())
	}
	switch f.implicit = !d.HasPresence() && !f.repeated; {
	case f.isMap():
		f.absent = []byte("{}")
	case f.repeated:
		f.absent = []byte("[]")
	case f.implicit, d.HasDefault() && f.oneof == 0:
		f.absent = f.defaultJSON(d.Default())
	default:
		f.absent = []byte("null")
	}
	return f
}

func (f *field) defaultJSON(value protoreflect.Value) []byte {
	switch value := value.Interface().(type) {
	case string:
		return event.AppendString(nil, []byte(value))
	case []byte:
		return transcode.AppendBase64(nil, value)
	case bool:
		return event.BoolValue(value).AppendJSON(nil)
	case float32:
		return transcode.AppendFloat32(nil, value)
	case float64:
		return event.AppendFloat(nil, value)
	case protoreflect.EnumNumber:
		return f.appendNumber(nil, uint64(value)&math.MaxUint32)
	}
	return []byte(value.String())
}

// wireTypes leaves out the kinds that are varints, which is wire type 0.
var wireTypes = map[protoreflect.Kind]protowire.Type{
	protoreflect.Fixed32Kind: protowire.Fixed32Type, protoreflect.Sfixed32Kind: protowire.Fixed32Type, protoreflect.FloatKind: protowire.Fixed32Type,
	protoreflect.Fixed64Kind: protowire.Fixed64Type, protoreflect.Sfixed64Kind: protowire.Fixed64Type, protoreflect.DoubleKind: protowire.Fixed64Type,
	protoreflect.StringKind: protowire.BytesType, protoreflect.BytesKind: protowire.BytesType, protoreflect.MessageKind: protowire.BytesType,
	protoreflect.GroupKind: protowire.StartGroupType,
}
