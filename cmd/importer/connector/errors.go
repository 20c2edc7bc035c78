package connector

import (
	"slices"

	"github.com/dataflow/dataflow/cmd/importer"
)

// tolerance translates errors.tolerance, which changes nothing: no record stops a pipeline.
func (t *translation) tolerance() {
	tolerance := t.connector.get("errors.tolerance")
	tolerance.oneOf("none", "all")
	tolerance.ignore("a bad record never stops the flow. It is rejected alone, and kept.")
}

// deadLetters sends what some nodes reject to the dead letter topic, if there is one.
// As in Connect, what Splunk refuses does not go there.
func (t *translation) deadLetters(nodes []string) {
	t.tolerance()
	get := t.connector.get
	topic := get("errors.deadletterqueue.topic.name")
	if topic.blank() {
		return
	}
	if slices.Contains(commaList(get("topics").value), trim(topic.value)) || matchesWhole(get("topics.regex").value, trim(topic.value)) {
		topic.refuse("the connector would read its own dead letters")
	}
	inputs := make([]string, len(nodes))
	for i, node := range nodes {
		inputs[i] = node + ".rejected"
	}
	restore := assign("$meta.key", importer.Template("fromBase64(get($event, 'binary_key')) ?? $event.meta.key"))
	headers := "$event.meta.headers"
	if get("errors.deadletterqueue.context.headers.enable").bool(false) {
		headers = "merge(" + headers + ", {topic: $event.meta.topic, partition: $event.meta.partition, offset: $event.meta.offset, " +
			"'connector.name': " + get("name").expression() + ", 'exception.message': error}, '__connect.errors.')"
	}
	restore.Set("$meta.headers", importer.Template(headers))
	restore.Set("$event", importer.Template("encoding == 'base64' ? fromBase64(payload) : payload"))
	t.Transform("failed", "map", inputs...).Set("steps", importer.List{assign("set", restore)})

	sink, producer := t.Sink("dead_letters", "kafka", "failed"), t.client("producer")
	producer.connect(sink)
	topic.set(sink, "topic", topic.literal()).Note("Make this topic first, unless the brokers make topics on demand.")
	sink.Set("format", importer.Fixed("bytes"))
	sink.Set("headers", importer.Template("$meta.headers"))
	producer.produce(sink)
}
