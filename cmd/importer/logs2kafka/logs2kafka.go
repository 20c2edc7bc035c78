// Package logs2kafka turns logs2kafka's flags or environment into a pipeline.
package logs2kafka

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

// Import returns the pipeline for logs2kafka's arguments, among which may be
// NAME=value, and files of both.
func Import(args []string, getenv func(string) string) ([]byte, error) {
	o, err := readOptions(args, getenv)
	if err != nil {
		return nil, err
	}
	p := importer.NewPipeline("")
	if len(o.origins) == 0 {
		p.About("Imported from logs2kafka, with all its defaults.")
	} else {
		p.About("Imported from logs2kafka, with %s.", strings.Join(slices.Sorted(maps.Values(o.origins)), ", "))
	}
	if o.debug {
		p.Ignore(o.origins["debug"], "run with --admin, and use `dataflow tap messages`")
	}
	for _, name := range o.unknown {
		p.Ignore(name, "no effect on the relay in logs2kafka either")
	}
	p.Ignore("its own start-up message, logs2kafka.app.started", "watch the process through --admin")

	p.Source("gelf", "gelf").Set("listen", importer.Fixed("udp://:"+o.gelfPort)).From(o.origins["graylog-port"])
	p.Source("syslog", "syslog").Set("listen", importer.Fixed("udp://:"+o.syslogPort)).From(o.origins["syslog-port"])
	p.Map("from_gelf", gelfSteps(), "gelf")
	p.Map("from_syslog", syslogSteps(), "syslog")
	p.Map("messages", o.commonSteps(), "from_gelf", "from_syslog")
	o.addOutputs(p)
	o.addCounters(p)
	p.Rejected().Set("when_full", importer.Fixed("drop")).Note("Stray messages must not stop the rest once they have filled their file.")
	return p.Render()
}

func (o *options) addOutputs(p *importer.Pipeline) {
	topic := regexp.MustCompile(`^[\w.-]*$`)
	for _, part := range [][2]string{{"topic-prefix", o.topicPrefix}, {"default-topic", o.defaultTopic}} {
		if !topic.MatchString(part[1]) {
			p.Refuse(o.origins[part[0]], "%q cannot be in a topic's name, which has only letters, digits and ._-", part[1])
		}
	}
	if !o.disableKafka {
		brokers := strings.FieldsFunc(o.brokers, func(r rune) bool { return r == ',' || r == ' ' })
		kafka := p.Sink("kafka", "kafka", "messages")
		kafka.Set("brokers", importer.ListOf[importer.Fixed](brokers...)).From(o.origins["kafka-connection-string"])
		kafka.Set("topic", importer.Template("$meta.topic"))
		kafka.Set("key", importer.Template("hostname()")).Note("A machine's messages still share a partition, though not the one that they had.")
		kafka.Set("queue", importer.Inline("when_full", importer.Fixed("spill"))).Note("A UDP sender cannot wait.")
	}

	if strings.Contains(o.logsPath, "{{") {
		p.Refuse(o.origins["file-logs-path"], "a folder's name cannot hold {{")
	}
	file := p.Sink("local_copy", "file", "messages")
	path := file.Set("path", importer.Fixed(strings.TrimSuffix(o.logsPath, "/")+"/{{ $meta.topic }}.log")).From(o.origins["file-logs-path"])
	if !filepath.IsAbs(o.logsPath) {
		path.Note("This starts at the pipeline's folder, where logs2kafka's started at its working folder.")
	}
	rotate := importer.Inline("max_bytes", importer.Fixed("100MiB"))
	rotate.Set("keep", importer.Int(3))
	file.Set("rotate", rotate)
	if !o.disableKafka {
		file.Set("queue", importer.Inline("when_full", importer.Fixed("drop"))).Note("A full disk here must not keep messages from Kafka.")
	}
}

func (o *options) addCounters(p *importer.Pipeline) {
	p.Transform("by_service", "route", "messages").Child("routes").Set("known", importer.Raw("type(service) == 'string'"))
	counter := func(node, input, name string) *importer.Map {
		sink := p.Sink(node, "statsd", input)
		origin := strings.Trim(o.origins["statsd-host"]+", "+o.origins["statsd-port"], ", ")
		sink.Set("address", importer.Fixed(o.statsdHost+":"+o.statsdPort)).From(origin)
		sink.Set("queue", importer.Inline("when_full", importer.Fixed("drop")))
		sink.Set("name", importer.Fixed(name))
		return sink
	}
	counts := counter("message_counts", "by_service.known", "app.log.messages")
	counts.Child("tags").Set("service", importer.Template("service"))
	counts.Child("tags").Set("level", importer.Template("type(level) == 'string' ? level : 'OTHER'"))
	counts.Set("tag_style", importer.Fixed("influx"))
	counter("unknown_counts", "by_service.rest", "logs2kafka.unknown_service")
}
