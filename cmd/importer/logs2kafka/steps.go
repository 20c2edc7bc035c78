package logs2kafka

import (
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

// madeUpNames start the names that Docker gave to unnamed containers in logs2kafka's
// day. Today's longer list would move some services to another topic.
const madeUpNames = `admiring adoring agitated amazing angry awesome backstabbing berserk big boring clever cocky
	compassionate condescending cranky desperate determined distracted dreamy drunk ecstatic elated elegant evil fervent
	focused furious gigantic gloomy goofy grave happy high hopeful hungry infallible jolly jovial kickass lonely loving mad
	modest naughty nauseous nostalgic pedantic pensive prickly reverent romantic sad serene sharp sick silly sleepy small
	stoic stupefied suspicious tender thirsty tiny trusting`

func gelfSteps() (steps importer.Steps) {
	steps.Add("rename", importer.Inline("_container_name", importer.Raw("container_name")), "type(_container_name) == 'string'")
	steps.Set("level", "level == 3 ? 'ERROR' : level == 4 ? 'WARN' : level == 6 ? 'INFO' : level == 7 ? 'DEBUG' : 'UNKNOWN'",
		"type(level) in ['int', 'float']")
	steps.Add("remove", importer.ListOf[importer.Raw]("timestamp"), "")

	const hasText = "type(short_message) == 'string'"
	steps.Add("parse", tryParse("short_message", "", "$meta.payload"), hasText+" and short_message startsWith '{'").
		Note("A line of JSON gives the message its fields.")
	steps.Add("rename", importer.Inline("short_message", importer.Raw("msg")), hasText+" and $meta.payload == nil")
	steps.Add("merge", importer.Template("$meta.payload"), "")
	steps.Add("remove", importer.ListOf[importer.Raw]("short_message"), "$meta.payload != nil")

	steps.Set("$meta.pairs", "split(_tag, ',') | map(split(#, '=')) | filter(len(#) == 2) | fromPairs()", "type(_tag) == 'string' and _tag contains '='").
		Note("--log-opt tag=service=api,env=prod")
	steps.Add("merge", importer.Template("$meta.pairs"), "")
	steps.Add("remove", importer.ListOf[importer.Raw]("_tag"), "len($meta.pairs) > 0")
	steps.Set("docker_image", "_image_name", "type(docker_image) != 'string' and type(_image_name) == 'string'")
	return steps
}

func syslogSteps() (steps importer.Steps) {
	steps.Set("$meta.tag", "msgid != nil and msgid contains '/' ? msgid : app", "").
		Note("The tag is NAME/ID/IMAGE, after `docker/` or another first part if it has one.")
	const name, image = `(?P<name>(?P<container>[^/.]*)[^/]*)`, `(?P<image>[^\[]*)`
	steps.Add("parse", tryParse("$meta.tag", `^[^/]*/`+name+`/(?P<id>[0-9a-f]{12,64})/`+image, "$meta.docker"), "")
	steps.Add("parse", tryParse("$meta.tag", `^(?:docker[^/]*/)?`+name+`/(?P<id>[^/]*)/`+image, "$meta.docker"), "$meta.docker == nil")
	steps.Add("reject", importer.Text("the syslog tag is not NAME/ID/IMAGE"), "$meta.docker == nil")

	steps.Add("parse", tryParse("message", `(?s)^(?:.{10}T.{13})??(?P<json>\{.*)`, "$meta.line"), "").
		Note("A line of JSON, after a timestamp or not, is the message.")
	steps.Add("parse", tryParse("$meta.line.json", "", "$meta.payload"), "")
	steps.Add("set", importer.Inline("$event", importer.Inline("msg", importer.Template("$meta.payload == nil ? regex_replace(message, '[[:space:]]+$', '') : nil"))), "")
	steps.Add("merge", importer.Template("$meta.payload"), "")

	container := &importer.Map{}
	container.Set("container_name", importer.Template("$meta.docker.container"))
	container.Set("pod_name", importer.Template("$meta.docker.name contains '.' ? $meta.docker.name : nil"))
	container.Set("container_id", importer.Template("$meta.docker.id"))
	container.Set("docker_image", importer.Template("$meta.docker.image"))
	steps.Add("set", container, "")
	return steps
}

func (o *options) commonSteps() (steps importer.Steps) {
	steps.Set("ts", "format_time(now(), '2006-01-02T15:04:05.999999999Z07:00')", "type(ts) != 'string'")
	steps.Set("level", "let name = upper(level); name == 'WARNING' ? 'WARN' : name in ['DEBUG', 'INFO', 'WARN', 'ERROR'] ? name : 'UNKNOWN'",
		"type(level) == 'string' and level not in ['DEBUG', 'INFO', 'WARN', 'ERROR']")

	const noService, kubernetes = "type(service) != 'string' and ", "$event['_io.kubernetes.container.name']"
	steps.Set("service", kubernetes, noService+"type("+kubernetes+") == 'string'")
	madeUp := "^(" + strings.Join(strings.Fields(madeUpNames), "|") + ")_"
	steps.Set("service", "container_name", noService+"type(container_name) == 'string' and container_name not matches '"+madeUp+"'").
		Note("A name that Docker made up, such as happy_turing, is no service.")

	steps.Set("host", "hostname()", "type(host) != 'string'")
	if o.origins["server-ip"] == "SERVER_IP" {
		steps.Set("server_ip", "env('SERVER_IP', "+importer.Quote(o.serverIP)+")", "")
	} else if o.serverIP != "" {
		steps.Add("set", importer.Inline("server_ip", importer.Text(o.serverIP)), "")
	}
	steps.Set("$meta.topic", importer.Quote(o.topicPrefix+".")+" + (text_or_nil(service) ?? "+importer.Quote(o.defaultTopic)+")", "")
	steps.Set("$meta.time", "now()", "").Note("Kafka's retention goes by this, which is no job for a sender's clock.")
	return steps
}

// tryParse is a `parse` that leaves the event as it is if it fails. With no regex it reads JSON.
func tryParse(field, regex, into string) *importer.Map {
	parse := importer.Inline("field", importer.Raw(field))
	if regex != "" {
		parse.Inline = false
		parse.Set("regex", importer.Fixed(regex))
	}
	parse.Set("into", importer.Raw(into))
	parse.Set("on_error", importer.Fixed("keep"))
	return parse
}
