package connector

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

// isEnvelope holds for a record that the connector takes as pre-formatted.
const isEnvelope = "$meta.is_envelope"

// hecEvents translates what the Splunk connector puts around a record's value.
type hecEvents struct {
	*chain
	raw, envelopes, headers bool
	// recordTime says that an event gets its record's timestamp.
	recordTime bool
}

func (e *hecEvents) get(name string) property { return e.t.connector.get(name) }

// prepare adds the steps that the sink depends on.
func (e *hecEvents) prepare() {
	if e.headers = e.get("splunk.header.support").bool(false); e.headers {
		e.t.checkHeaderConverter()
	}
	if e.raw {
		return
	}
	e.recordTime = e.get("splunk.hec.use.record.timestamp").bool(true)
	formatted := e.get("splunk.hec.json.event.formatted")
	if e.envelopes = formatted.bool(false); e.envelopes && e.value.shape != plain && !e.value.extracted {
		e.envelopes = false
		formatted.ignore("the connector finds envelopes only in text, so it wrapped these records too.")
	}
	if e.envelopes {
		const keys = "['event', 'time', 'index', 'source', 'sourcetype', 'host', 'fields']"
		parse := importer.Inline("into", importer.Raw("$meta.json"))
		parse.Set("on_error", importer.Fixed("keep"))
		e.step("parse", parse).Note("As in the connector, an envelope gets neither its topic's metadata nor its record's time.")
		e.step("set", assign(isEnvelope, importer.Template("type($meta.json) == 'map' and $meta.json.event not in [nil, ''] and all(keys($meta.json), # in "+keys+")")))
		e.step("remove", importer.ListOf[importer.Raw]("$meta.json"))
	}
	if remove := importer.ListOf[importer.Raw]("$meta.time"); !e.recordTime {
		e.step("remove", remove).Note("Events do not get their record's timestamp.")
	} else if e.envelopes {
		e.step("remove", remove, isEnvelope)
	}
}

func (e *hecEvents) describe(sink *importer.Map) {
	if e.raw {
		sink.Set("endpoint", importer.Fixed("raw"))
		e.lineBreaker(sink)
	}
	if e.envelopes {
		sink.Set("envelope", importer.Bool(true))
	}
	e.metadata(sink, "index", e.get("splunk.indexes"))
	e.metadata(sink, "source", e.get("splunk.sources"))
	e.metadata(sink, "sourcetype", e.get("splunk.sourcetypes"))
	e.metadata(sink, "host", property{t: e.t})
	if !e.raw {
		e.time(sink)
		e.fields(sink.Child("fields"))
	}
}

func (e *hecEvents) lineBreaker(sink *importer.Map) {
	breaker := e.get("splunk.hec.raw.line.breaker")
	switch entry := breaker.set(sink, "line_breaker", importer.Fixed(breaker.value)); {
	case len(breaker.value) == 1: // the connector trims any other
	case breaker.blank():
		breaker.set(sink, "line_breaker", importer.Fixed(""))
		entry.Note("As in the connector, nothing stands between records.")
	default:
		breaker.set(sink, "line_breaker", breaker.fixed())
	}
}

// metadata writes an index or the like. A header overrides the topic's.
func (e *hecEvents) metadata(sink *importer.Map, key string, list property) {
	values, topics := list.items(), e.get("topics").items()
	var byTopic string
	switch {
	case len(values) == 0:
	case len(topics) == 0:
		list.ignore("the connector ignores this with topics.regex. To use it, set the sink's `index`, `source` or `sourcetype`.")
	case len(values) == 1 && !e.headers && !e.envelopes:
		list.set(sink, key, values[0].literal())
		return
	case len(values) == 1:
		byTopic = values[0].expression()
	case len(values) == len(topics):
		var members []string
		for i, value := range values {
			if !value.blank() {
				members = append(members, importer.Quote(topics[i].text())+": "+value.expression())
			}
		}
		byTopic = "{" + strings.Join(members, ", ") + "}[$meta.topic]"
	default:
		list.refuse("give one value, or one for each of the %d topics, not %d", len(topics), len(values))
	}
	var choices []string
	if e.headers {
		name := "splunk.header." + key
		choices = append(choices, e.header(cmp.Or(e.get(name).text(), name)))
	}
	if byTopic != "" {
		choices = append(choices, e.unlessEnvelope(byTopic))
	}
	if choices != nil {
		list.set(sink, key, importer.Template(strings.Join(choices, " ?? ")))
	}
}

func (e *hecEvents) unlessEnvelope(value string) string {
	if e.envelopes {
		return "(" + isEnvelope + " ? nil : " + value + ")"
	}
	return value
}

func (e *hecEvents) time(sink *importer.Map) {
	if auto := e.get("splunk.hec.auto.extract.timestamp"); auto.bool(false) && e.recordTime && !e.envelopes {
		auto.ignore("the record's timestamp wins, as it did in the connector.")
	} else if auto.bool(false) {
		sink.Set("auto_extract_timestamp", importer.Bool(true))
	}
	enabled := e.get("enable.timestamp.extraction")
	if !enabled.bool(false) {
		return
	}
	if e.value.shape != plain && !e.value.extracted {
		enabled.refuse("the connector searches Java's text of a parsed value, {name=value}, which dataflow does not have: " +
			"import without this, then give the sink a `time`")
	}
	regex, format, zone := e.get("timestamp.regex").required(), e.get("timestamp.format").required(), e.get("timestamp.timezone")
	if compiled, err := regexp.Compile(regex.pattern()); err == nil && compiled.SubexpIndex("time") < 0 {
		regex.refuse("the pattern needs a group named time, like (?<time>…)")
	}
	layout, note := importer.Quote(format.text()), ""
	switch {
	case strings.EqualFold(format.text(), "epoch"):
		layout = "'epoch'"
	case zone.blank():
		note = "A time with no zone is UTC. The connector took its JVM's: if that differs, give it as a third argument."
	default:
		layout += ", " + importer.Quote(zone.timeZone())
	}
	parsed := fmt.Sprintf("parse_time(regex_extract($event, %s, 'time'), %s)", importer.Quote(regex.text()), layout)
	format.set(sink, "time", importer.Template(e.unlessEnvelope(parsed))).Note(note)
}

// fields writes enrichment, then headers, then tracking data. The later wins.
func (e *hecEvents) fields(fields *importer.Map) {
	var custom []string
	if e.headers {
		custom = e.get("splunk.header.custom").list()
	}
	for _, name := range custom {
		fields.Set(name, importer.Template(e.header(name)))
	}
	enrichment := e.get("splunk.hec.json.event.enrichment")
	for _, pair := range enrichment.items() {
		switch name, value, _ := strings.Cut(pair.value, "="); {
		case pair.blank():
		case trim(name) == "" || trim(value) == "" || strings.Contains(value, "="):
			enrichment.refuse("write each field as name=value, with commas between")
		case slices.Contains(custom, trim(name)):
			fields.Set(trim(name), importer.Template(e.header(trim(name))+" ?? "+pair.part(value).expression()))
		default:
			enrichment.set(fields, pair.part(name).text(), pair.part(value).literal())
		}
	}
	if !e.get("splunk.hec.track.data").bool(false) {
		return
	}
	fields.Set("kafka_topic", importer.Template(e.topic))
	fields.Set("kafka_partition", importer.Template("string($meta.partition)"))
	fields.Set("kafka_offset", importer.Template("string($meta.offset)"))
	fields.Set("kafka_timestamp", importer.Template("string("+formatTime(e.timestamp, "unix_ms")+") ?? 'null'"))
	fields.Set("kafka_record_key", importer.Template("string($meta.key) ?? 'null'"))
	fields.Set("kafka_connect_host", importer.Template("hostname()"))
}
