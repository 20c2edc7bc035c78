package connector

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

const (
	transformPackage = "org.apache.kafka.connect.transforms."
	// maxTransforms keeps a request from making a pipeline of any size.
	maxTransforms = 200
)

// transform is the work on one of Connect's single message transforms.
type transform struct {
	*chain
	scope
	class property
	// side is nil for a transform that is neither $Key nor $Value.
	side *side
	// when is the predicate, if there is one.
	when string
	// title goes above the transform's first step.
	title string
}

// builtIn finds one of Kafka's own transforms, and says whether it comes as $Key and $Value.
func builtIn(name string) (translate func(*transform), sided bool) {
	sidedOnes := map[string]func(*transform){
		"InsertField": insertField, "ReplaceField": replaceField, "MaskField": maskField, "ExtractField": extractField,
		"HoistField": hoistField, "Flatten": flatten, "Cast": cast, "TimestampConverter": convertTimestamp,
		"HeaderFrom": headerFrom, "SetSchemaMetadata": setSchemaMetadata,
	}
	if translate, sided = sidedOnes[name]; sided {
		return translate, true
	}
	return map[string]func(*transform){
		"Filter": dropRecords, "InsertHeader": insertHeader, "DropHeaders": dropHeaders, "ValueToKey": valueToKey,
		"RegexRouter": routeByRegex, "TimestampRouter": routeByTimestamp,
	}[name], false
}

// transforms adds the connector's transforms.
func (c *chain) transforms() {
	aliases := c.t.connector.get("transforms")
	if len(aliases.items()) > maxTransforms {
		aliases.refuse("there can be at most %d", maxTransforms)
		return
	}
	if len(aliases.list()) < len(commaList(aliases.value)) {
		aliases.refuse("a name is there twice")
	}
	for _, alias := range aliases.list() {
		x := &transform{chain: c, scope: scope{c.t.connector, "transforms." + alias + "."}}
		x.class = x.get("type").required()
		x.title = alias + ": " + simpleName(x.class.text())
		x.translate()
		x.ignoreRest("no effect on this transform here.")
	}
}

func (x *transform) translate() {
	name, part, _ := strings.Cut(strings.TrimPrefix(x.class.text(), transformPackage), "$")
	translate, sided := builtIn(name)
	switch {
	case translate == nil || !sided && part != "":
		x.class.refuse("dataflow has Kafka's built-in transforms, but not `%s`: import without it, then write it as a `map` step", x.class.written)
		return
	case sided && part != "Key" && part != "Value":
		x.class.refuse("write %s$Key or %[1]s$Value", name)
		return
	case part == "Key":
		x.side = x.key
	case part == "Value":
		x.side = x.value
	}
	if x.key == nil && (part == "Key" || name == "ValueToKey") {
		x.leaveOut("a record's key does not reach Splunk.")
	} else if x.predicate() {
		translate(x)
	}
}

func (x *transform) leaveOut(why string) {
	x.chain.t.Ignore(strings.TrimSuffix(x.prefix, "."), why)
	for _, name := range x.unused() {
		x.get(name)
	}
}

// predicate sets when, and reports whether the transform can ever apply.
func (x *transform) predicate() bool {
	connector, alias, negate := x.chain.t.connector, x.get("predicate"), x.get("negate")
	if alias.blank() {
		if negate.given {
			negate.refuse("there is no predicate to negate")
		}
		return true
	}
	if !slices.Contains(connector.get("predicates").list(), alias.text()) {
		alias.refuse("`%s` is not in `predicates`", alias.written)
		return false
	}
	settings := scope{connector, "predicates." + alias.text() + "."}
	switch class := settings.get("type").required(); strings.TrimPrefix(class.text(), transformPackage+"predicates.") {
	case "TopicNameMatches":
		x.when = x.topic + " matches " + importer.Quote(wholeMatch(settings.get("pattern").required().pattern()))
	case "HasHeaderKey":
		x.when = importer.Quote(settings.get("name").required().text()) + " in " + x.headers()
	case "RecordIsTombstone":
		if !negate.bool(false) {
			x.leaveOut("it applies only to tombstones, which are always skipped.")
		}
		return negate.bool(false)
	default:
		class.refuse("dataflow has Kafka's built-in predicates, but not `%s`", class.written)
	}
	if negate.bool(false) {
		x.when = not(x.when)
	}
	return true
}

// step adds a step that runs where the transform applies.
func (x *transform) step(action string, value importer.Value, conditions ...string) {
	x.chain.step(action, value, append([]string{x.when}, conditions...)...).Note(x.title).From(x.class.name)
	x.title = ""
}

// edit is step for a change to the side. A record with no key keeps none.
func (x *transform) edit(action string, value importer.Value, conditions ...string) {
	if x.side.changed = true; x.side.isKey() {
		conditions = append(conditions, x.side.read()+" != nil")
	}
	x.step(action, value, conditions...)
}

// needFields refuses a transform that Connect would fail on every record.
func (x *transform) needFields(s *side) {
	if s.shape == plain || s.shape == stringMap {
		x.class.refuse("%s fails on every record in Connect, since what it is given has no fields: check the converter, or put HoistField first",
			simpleName(x.class.text()))
	}
}

func dropRecords(x *transform) {
	condition := "false"
	if x.when != "" {
		condition = not(x.when)
	}
	x.filter(condition).Note(x.title).From(x.class.name)
}

func insertHeader(x *transform) {
	value := x.get("value.literal").required()
	x.setsHeaders = true
	x.step("set", assign(importer.Path(headerPath(x.get("header").required().text())), value.literal()))
}

func dropHeaders(x *transform) {
	var paths importer.List
	for _, name := range x.get("headers").required().list() {
		paths, x.dropped = append(paths, importer.Raw(importer.Path(headerPath(name)))), append(x.dropped, name)
	}
	x.step("remove", paths)
}

func headerFrom(x *transform) {
	x.needFields(x.side)
	x.setsHeaders = true
	fields, headers := x.get("fields").required().items(), x.get("headers").required()
	if len(fields) != len(headers.items()) {
		headers.refuse("there must be one header for each of the %d fields", len(fields))
		return
	}
	// Merging keeps a null, which hides an earlier header of the name as it does in Connect.
	members, moved := make([]string, len(fields)), importer.List{}
	for i, field := range fields {
		members[i] = fmt.Sprintf("%s: string(%s)", importer.Quote(headers.items()[i].text()), x.side.read(field.text()))
		moved = append(moved, importer.Raw(x.side.at(field.text())))
	}
	move := x.get("operation").required().oneOf("move", "copy") == "move"
	if move && strings.Contains(x.when, "$meta.headers") {
		// The new header could change the predicate's answer between the two steps.
		x.chain.step("set", assign("$meta.applies", importer.Template(x.when))).Note(x.title)
		x.when, x.title = "$meta.applies", ""
	}
	x.step("set", assign("$meta.headers", importer.Template("merge("+x.headers()+", {"+strings.Join(members, ", ")+"})")))
	if move {
		x.edit("remove", moved)
	}
}

func valueToKey(x *transform) {
	x.needFields(x.value)
	x.step("set", assign(x.key.at(), importer.Template(object(x.get("fields").required().list(), func(field string) string { return x.value.read(field) }))))
	x.key.shape, x.key.changed = x.value.shape, true
}

func setSchemaMetadata(x *transform) {
	if x.side.shape == schemaless {
		x.class.refuse("SetSchemaMetadata fails on every record in Connect, since they have no schema")
	}
	x.side.changed = true
	x.leaveOut("a schema's name and version are not sent.")
}
