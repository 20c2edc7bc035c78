package connector

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

// javaDate is how the Splunk connector spells a java.util.Date.
const javaDate = "yyyy-MM-dd'T'HH:mm:ss.SSSZ"

// object is an expression for an object with some fields.
func object(fields []string, valueOf func(field string) string) string {
	members := make([]string, len(fields))
	for i, field := range fields {
		members[i] = importer.Quote(field) + ": " + valueOf(field)
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// rewrite gives fields new values. Unlike `set`, it makes a missing field null, as Connect does.
func (x *transform) rewrite(fields []string, valueOf func(field string) string) {
	x.needFields(x.side)
	if values := object(fields, valueOf); x.side.isKey() {
		x.edit("set", assign(x.side.at(), importer.Template("merge("+x.side.read()+", "+values+")")))
	} else {
		x.edit("merge", importer.Template(values))
	}
}

func insertField(x *transform) {
	x.needFields(x.side)
	values := &importer.Map{}
	insert := func(setting string, value importer.Value) string {
		// A last ! or ? says whether the schema requires the field.
		name := x.get(setting).text()
		if strings.HasSuffix(name, "!") || strings.HasSuffix(name, "?") {
			name = name[:len(name)-1]
		}
		if name != "" {
			values.Set(x.side.at(name), value)
		}
		return name
	}
	insert("topic.field", importer.Template(x.topic))
	if x.fromKafka {
		insert("partition.field", importer.Template("$meta.partition"))
		insert("offset.field", importer.Template("$meta.offset"))
	}
	if x.side.shape == structured && x.fromKafka {
		x.side.dates = append(x.side.dates, insert("timestamp.field", importer.Template(formatTime(x.timestamp, javaDate))))
	} else {
		insert("timestamp.field", importer.Template(formatTime(x.timestamp, "unix_ms")))
	}
	if static := x.get("static.value"); static.given {
		insert("static.field", cmp.Or[importer.Value](static.literal(), importer.Text("")))
	} else if x.get("static.field").given {
		static.required()
	}
	if values.Empty() {
		x.class.refuse("InsertField has no field to insert")
	}
	x.edit("set", values)
}

func replaceField(x *transform) {
	x.needFields(x.side)
	paths := func(fields []string) (list importer.List) {
		for _, field := range fields {
			list = append(list, importer.Raw(x.side.at(field)))
		}
		return list
	}
	excluded, included := x.get("exclude").or(x.get("blacklist")).list(), x.get("include").or(x.get("whitelist")).list()
	if len(included) > 0 && x.side.isKey() {
		kept := &importer.Map{}
		for _, field := range included {
			kept.Set(field, importer.Template(x.side.read(field)))
		}
		x.edit("set", assign(x.side.at(), kept))
	} else if len(included) > 0 {
		x.edit("keep", paths(included))
	}
	if len(excluded) > 0 {
		x.edit("remove", paths(excluded))
	}
	renames, moves := x.get("renames"), &importer.Map{}
	for _, pair := range renames.list() {
		from, to, ok := strings.Cut(pair, ":")
		if !ok || to == "" || strings.Contains(to, ":") {
			renames.refuse("write each as old:new")
		}
		if slices.Contains(excluded, from) || len(included) > 0 && !slices.Contains(included, from) {
			continue
		}
		moves.Set(x.side.at(from), importer.Raw(x.side.at(to)))
		if slices.Contains(x.side.dates, from) {
			x.side.dates = append(x.side.dates, to)
		}
	}
	if !moves.Empty() {
		x.edit("rename", moves)
	}
}

func maskField(x *transform) {
	fields, replacement := x.get("fields").required().list(), x.get("replacement")
	masks := "{string: '', int: 0, float: 0.0, bool: false, array: [], map: {}}"
	if replacement.given {
		masks = "{string: " + replacement.required().expression()
		types := "'nil', 'string'"
		if n, err := strconv.ParseInt(trim(replacement.value), 10, 64); err == nil {
			masks, types = fmt.Sprintf("%s, int: %d", masks, n), types+", 'int'"
		}
		if f, err := strconv.ParseFloat(trim(replacement.value), 64); err == nil && f-f == 0 {
			masks, types = fmt.Sprintf("%s, float: float(%s)", masks, strconv.FormatFloat(f, 'e', -1, 64)), types+", 'float'"
		}
		masks += "}"
		unfit := make([]string, len(fields))
		for i, field := range fields {
			unfit[i] = fmt.Sprintf("type(%s) not in [%s]", x.side.read(field), types)
		}
		x.step("reject", importer.Text("the replacement does not fit the type of a masked field"), strings.Join(unfit, " or "))
	}
	x.rewrite(fields, func(field string) string { return masks + "[type(" + x.side.read(field) + ")]" })
}

// pathStep matches a name in a V2 path, where backticks keep dots inside one.
var pathStep = regexp.MustCompile("`(.*?)`(?:\\.|$)|([^.]+)")

func extractField(x *transform) {
	x.needFields(x.side)
	field := x.get("field").required().text()
	keys := []string{field}
	if x.get("field.syntax.version").oneOf("V1", "V2") == "V2" {
		keys = nil
		for _, match := range pathStep.FindAllStringSubmatch(field, -1) {
			keys = append(keys, match[1]+match[2])
		}
	}
	x.extract(x.side, x.when, keys...).Note(x.title).From(x.class.name)
	x.side.changed, x.side.extracted, x.side.dates = true, true, nil
}

func hoistField(x *transform) {
	field := x.get("field").required().text()
	if x.side.isKey() {
		x.step("set", assign(x.side.at(), importer.Template(object([]string{field}, func(string) string { return x.side.read() }))))
	} else {
		x.step("set", assign(x.side.at(), assign(field, importer.Template(x.side.read()))))
	}
	if x.side.changed, x.side.dates = true, nil; x.side.shape != schemaless {
		x.side.shape = structured
	}
}

func flatten(x *transform) {
	x.needFields(x.side)
	delimiter := x.get("delimiter")
	if !delimiter.given {
		delimiter = delimiter.part(".")
	}
	x.edit("set", assign(x.side.at(), importer.Template(fmt.Sprintf("flatten_keys(%s, %s)", x.side.read(), delimiter.expression()))))
}

func cast(x *transform) {
	spec, types := x.get("spec").required(), map[string]string{}
	var fields []string
	convert := func(value, kind string) string {
		kind = spec.part(kind).oneOf("int8", "int16", "int32", "int64", "float32", "float64", "boolean", "string")
		return fmt.Sprintf("cast(%s, '%s')", value, strings.TrimSuffix(kind, "ean"))
	}
	for _, item := range spec.list() {
		field, kind, named := strings.Cut(item, ":")
		if !named {
			if len(spec.list()) > 1 {
				spec.refuse("give one type for the whole, or field:type for each field")
			}
			x.edit("set", assign(x.side.at(), importer.Template(convert(x.side.read(), item))))
			x.side.shape = plain
			return
		}
		if field = trim(field); types[field] == "" {
			fields = append(fields, field)
		}
		if types[field] = kind; slices.Contains(x.side.dates, field) {
			spec.refuse("dataflow cannot cast the timestamp `%s`: use TimestampConverter", field)
		}
	}
	x.rewrite(fields, func(field string) string { return convert(x.side.read(field), types[field]) })
}

func formatTime(time, layout string) string {
	return fmt.Sprintf("format_time(%s, %s)", time, importer.Quote(layout))
}

func convertTimestamp(x *transform) {
	field, format := x.get("field").text(), x.get("format")
	unix := map[string]string{"milliseconds": "unix_ms", "seconds": "unix", "microseconds": "unix_us", "nanoseconds": "unix_ns"}[x.get("unix.precision").oneOf("milliseconds", "seconds", "microseconds", "nanoseconds")]
	target := x.get("target.type").required().oneOf("unix", "string", "Timestamp", "Date", "Time")
	if target == "string" {
		format.required()
	} else if target != "unix" && !x.fromKafka {
		x.get("target.type").refuse("for a source, dataflow converts timestamps only to `unix` and `string`")
	}
	layout := map[string]string{
		"unix": unix, "string": format.text(), "Timestamp": javaDate,
		"Date": "yyyy-MM-dd'T00:00:00.000'Z", "Time": "'1970-01-01T'HH:mm:ss.SSSZ",
	}[target]

	value := x.side.read()
	if field != "" {
		value = x.side.read(field)
	}
	time := x.parseTime(value, unix, format.text(), slices.Contains(x.side.dates, field))
	x.step("reject", importer.Text("the timestamp cannot be read"), value+" != nil", "("+time+") == nil")
	if field == "" {
		x.edit("set", assign(x.side.at(), importer.Template(formatTime(time, layout))))
	} else {
		x.rewrite([]string{field}, func(string) string { return formatTime(time, layout) })
	}
	if x.side.dates = slices.DeleteFunc(x.side.dates, func(date string) bool { return date == field }); target != "unix" && target != "string" {
		x.side.dates = append(x.side.dates, field)
	}
}

// parseTime reads a number as a Unix time, and text by the layouts that it can have.
func (x *transform) parseTime(value, unix, format string, isDate bool) string {
	var layouts []string
	if isDate {
		layouts = append(layouts, javaDate)
	} else if x.side.shape == structured {
		layouts = append(layouts, "rfc3339") // the timestamps of Avro and Protobuf
	}
	if format != "" {
		layouts = append(layouts, format)
	}
	for i, layout := range layouts {
		layouts[i] = fmt.Sprintf("parse_time(%s, %s)", value, importer.Quote(layout))
	}
	return fmt.Sprintf("type(%s) == 'int' ? parse_time(%[1]s, '%s') : %s", value, unix, cmp.Or(strings.Join(layouts, " ?? "), "nil"))
}
