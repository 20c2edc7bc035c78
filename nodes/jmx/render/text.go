package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
	"github.com/dataflow/dataflow/nodes/jmx/mbean"
)

const (
	simpleType    = openTypes + "SimpleType"
	compositeType = openTypes + "CompositeType"
	tabularType   = openTypes + "TabularType"
	arrayType     = openTypes + "ArrayType"

	bigInteger    = "java.math.BigInteger"
	bigDecimal    = "java.math.BigDecimal"
	atomicBoolean = "java.util.concurrent.atomic.AtomicBoolean"
	uuid          = "java.util.UUID"
	throwable     = "java.lang.Throwable"
)

// text writes what Java's toString does. Where that is an identity hash, as for
// an array, or comes from an application's code, it writes the content instead.
func (p *printer) text(v *javaser.Value) {
	defer p.leave()
	if !p.enter() {
		return
	}
	switch v = simplify(v); v.Kind() {
	case javaser.Null:
		p.write("null")
	case javaser.Bool:
		p.out = strconv.AppendBool(p.out, v.Int() != 0)
	case javaser.Int:
		p.out = strconv.AppendInt(p.out, v.Int(), 10)
	case javaser.Char:
		p.out = utf8.AppendRune(p.out, rune(v.Int()))
	case javaser.Float:
		p.out = appendJavaFloat(p.out, v.Float(), 32)
	case javaser.Double:
		p.out = appendJavaFloat(p.out, v.Float(), 64)
	case javaser.String, javaser.Enum:
		p.write(v.Text())
	case javaser.ClassLiteral:
		p.write("class ", v.ClassName())
	case javaser.Array:
		p.join("[", ", ", "]", v.Len(), func(i int) { p.text(v.Index(i)) })
	case javaser.Object:
		p.objectText(v)
	default:
		p.malformed(v)
	}
}

func (p *printer) objectText(v *javaser.Value) {
	if members, ok := v.List(); ok {
		p.join("[", ", ", "]", len(members), func(i int) { p.text(members[i]) })
	} else if pairs, ok := v.Map(); ok {
		p.join("{", ", ", "}", len(pairs)/2, func(i int) {
			p.text(pairs[2*i])
			p.labelled("=", pairs[2*i+1])
		})
	} else if at, ok := timeOf(v); ok && v.Is(date) {
		p.write(at.Format("Mon Jan 02 15:04:05 MST 2006"))
	} else if ok {
		p.write(instantText(at))
	} else if d, ok := durationOf(v); ok {
		p.write(d.String())
	} else if !p.openText(v) {
		p.textByClass(v)
	}
}

func (p *printer) labelled(label string, v *javaser.Value) {
	p.write(label)
	p.text(v)
}

func (p *printer) textByClass(v *javaser.Value) {
	switch {
	case v.Is(mbean.NameClass):
		p.write(mbean.NameText(v))
	case v.Is(bigInteger):
		p.decimal(v, 0)
	case v.Is(bigDecimal):
		p.decimal(v.Field("intVal"), int64(int32(v.Field("scale").Int())))
	case v.Is(atomicBoolean):
		p.out = strconv.AppendBool(p.out, v.Field("value").Int() != 0)
	case v.Is(uuid):
		high, low := uint64(v.Field("mostSigBits").Int()), uint64(v.Field("leastSigBits").Int())
		p.out = fmt.Appendf(p.out, "%08x-%04x-%04x-%04x-%012x", high>>32, uint16(high>>16), uint16(high), low>>48, low<<16>>16)
	case v.Is(throwable):
		p.write(v.ClassName())
		if message := v.Field("detailMessage"); message != nil {
			p.labelled(": ", message)
		}
	default:
		names := v.Class().FieldNames()
		p.join(v.ClassName()+"{", ", ", "}", len(names), func(i int) { p.labelled(names[i]+"=", v.Field(names[i])) })
	}
}

// openText writes open data and open types, and reports false for anything else.
func (p *printer) openText(v *javaser.Value) bool {
	switch v.ClassName() {
	case compositeData:
		p.labelled(compositeData+"(compositeType=", v.Field("compositeType"))
		p.labelled(",contents=", v.Field("contents"))
	case tabularData:
		p.labelled(tabularData+"(tabularType=", v.Field("tabularType"))
		p.labelled(",contents=", v.Field("dataMap"))
	case simpleType:
		p.labelled(simpleType+"(name=", v.Field("typeName"))
	case compositeType:
		p.labelled(compositeType+"(name=", v.Field("typeName"))
		items := p.mapPairs(v, "nameToType")
		p.join(",items=(", ",", ")", len(items)/2, func(i int) {
			p.labelled("(itemName=", items[2*i])
			p.labelled(",itemType=", items[2*i+1])
			p.write(")")
		})
	case tabularType:
		p.labelled(tabularType+"(name=", v.Field("typeName"))
		p.labelled(",rowType=", v.Field("rowType"))
		index, _ := v.Field("indexNames").List()
		p.join(",indexNames=(", ",", ")", len(index), func(i int) { p.text(index[i]) })
	case arrayType:
		name, primitive := v.Field("typeName").Text(), v.Field("primitiveArray").Int() != 0
		if primitive {
			name = unboxedNames.Replace(name)
		}
		p.labelled(arrayType+"(name="+name+",dimension=", v.Field("dimension"))
		p.labelled(",elementType=", v.Field("elementType"))
		p.write(",primitiveArray=", strconv.FormatBool(primitive))
	default:
		return false
	}
	p.write(")")
	return true
}

// The type of a primitive array is sent under the name of the boxed one.
var unboxedNames = strings.NewReplacer(
	"Ljava.lang.Boolean;", "Z", "Ljava.lang.Character;", "C", "Ljava.lang.Byte;", "B", "Ljava.lang.Short;", "S",
	"Ljava.lang.Integer;", "I", "Ljava.lang.Long;", "J", "Ljava.lang.Float;", "F", "Ljava.lang.Double;", "D",
)
