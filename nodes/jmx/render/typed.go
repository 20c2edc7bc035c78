package render

import (
	"strconv"
	"time"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/jmx/javaser"
	"github.com/dataflow/dataflow/nodes/jmx/mbean"
)

func (p *printer) typed(v *javaser.Value) {
	defer p.leave()
	if !p.enter() {
		return
	}
	switch v = simplify(v); v.Kind() {
	case javaser.Null, javaser.Bool, javaser.Int:
		p.text(v)
	case javaser.Double:
		p.out = event.AppendFloat(p.out, v.Float())
	case javaser.Float:
		// By way of its own shortest digits, 0.1f is 0.1 and not 0.10000000149011612.
		widened, _ := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'g', -1, 32), 64)
		p.out = event.AppendFloat(p.out, widened)
	case javaser.Array:
		p.join("[", ",", "]", v.Len(), func(i int) { p.typed(v.Index(i)) })
	case javaser.Object:
		p.typedObject(v)
	default:
		p.quoted(v)
	}
}

func (p *printer) typedObject(v *javaser.Value) {
	if members, ok := v.List(); ok {
		p.join("[", ",", "]", len(members), func(i int) { p.typed(members[i]) })
	} else if pairs, ok := v.Map(); ok {
		p.typedMap(pairs)
	} else if at, ok := timeOf(v); ok {
		p.write(`"`, at.Format(time.RFC3339Nano), `"`)
	} else if d, ok := durationOf(v); ok {
		p.out = event.AppendFloat(p.out, d.inSeconds())
	} else {
		p.typedByClass(v)
	}
}

func (p *printer) typedByClass(v *javaser.Value) {
	switch {
	case v.Is(compositeData):
		p.typedMap(p.mapPairs(v, "contents"))
	case v.Is(tabularData):
		p.typedTable(v)
	case v.Is(mbean.NameClass):
		name, err := mbean.ParseName(mbean.NameText(v))
		if err != nil {
			p.malformed(v)
		}
		p.out = event.AppendString(p.out, []byte(name.String()))
	case v.Is(bigInteger), v.Is(bigDecimal), v.Is(atomicBoolean):
		p.text(v)
	case v.Is(uuid), v.Is(throwable):
		p.quoted(v)
	default:
		names := v.Class().FieldNames()
		p.join("{", ",", "}", len(names), func(i int) {
			p.out = event.AppendKey(p.out, names[i])
			p.typed(v.Field(names[i]))
		})
	}
}

func (p *printer) typedMap(pairs []*javaser.Value) {
	p.join("{", ",", "}", len(pairs)/2, func(i int) { p.member(pairs[2*i], pairs[2*i+1]) })
}

func (p *printer) member(key, value *javaser.Value) {
	p.quoted(key)
	p.write(":")
	p.typed(value)
}

// typedTable writes a list of rows, unless the table is how an MXBean spells a Map.
func (p *printer) typedTable(v *javaser.Value) {
	pairs := p.mapPairs(v, "dataMap")
	if !isMapType(v.Field("tabularType")) {
		p.join("[", ",", "]", len(pairs)/2, func(i int) { p.typed(pairs[2*i+1]) })
		return
	}
	p.join("{", ",", "}", len(pairs)/2, func(i int) {
		if row := p.mapPairs(pairs[2*i+1], "contents"); len(row) == 4 {
			p.member(row[1], row[3])
		} else {
			p.malformed(v)
		}
	})
}

// isMapType reports whether a table's rows are a simple `key`, which alone is the index, and a `value`.
func isMapType(tabularType *javaser.Value) bool {
	index, _ := tabularType.Field("indexNames").List()
	items, _ := tabularType.Field("rowType").Field("nameToType").Map()
	return len(index) == 1 && index[0].Text() == "key" &&
		len(items) == 4 && items[0].Text() == "key" && items[1].Is(simpleType) && items[2].Text() == "value"
}
