package connector

import (
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/importer"
)

// sinkSource names the source of a sink connector's pipeline.
const sinkSource = "records"

func translateSplunk(t *translation) {
	get := t.connector.get
	t.About("Imported from the Splunk sink connector %s. Stop the connector before you run this.", trim(get("name").written))
	source := t.Source(sinkSource, "kafka")
	consumer := t.client("consumer")
	consumer.connect(source)
	t.subscribe(source)
	consumer.consume(source)

	raw := get("splunk.hec.raw").bool(false)
	c := t.decode(source, !raw && t.connector.peek("splunk.hec.track.data").bool(false))
	c.transforms()
	fallible := c.nodes

	e := &hecEvents{chain: c, raw: raw}
	e.prepare()
	sink := t.Sink("splunk", "splunk_hec", c.last())
	t.hecServers(sink)
	e.describe(sink)
	t.hecDelivery(sink)
	t.deadLetters(fallible)
}

func (t *translation) subscribe(source *importer.Map) {
	switch topics, pattern := t.connector.get("topics"), t.connector.get("topics.regex"); {
	case topics.blank() == pattern.blank():
		topics.refuse("give either this or topics.regex")
	case pattern.blank():
		topics.set(source, "topics", topics.fixedList())
	case pattern.deferred():
		pattern.set(source, "topics_regex", pattern.fixed())
	default:
		pattern.set(source, "topics_regex", importer.Fixed(pattern.pattern()))
	}
}

// decode writes the source's formats, and starts the chain. Keys are read only if
// they are sent, or if a transform copies them to headers.
func (t *translation) decode(source *importer.Map, sendsKey bool) *chain {
	value := t.converter("value", "String")
	value.read(source)
	c := &chain{
		t: t, nodes: []string{sinkSource}, value: valueSide(value.shape()), fromKafka: true,
		topic: "$meta.topic", timestamp: "$meta.timestamp",
	}
	if value.wrapped {
		c.unwrap(c.value)
	}
	for _, alias := range t.connector.get("transforms").list() {
		sendsKey = sendsKey || strings.HasSuffix(trim(t.connector.peek("transforms."+alias+".type").value), "HeaderFrom$Key")
	}
	if !sendsKey {
		scope{t.connector, "key.converter"}.ignoreRest("a record's key does not reach Splunk.")
		return c
	}
	key := t.converter("key", "String")
	if c.key = keySide(key.shape()); key.shape() != plain {
		key.read(source.Child("key_format"))
	}
	if key.wrapped {
		c.unwrap(c.key)
	}
	return c
}

func (t *translation) hecServers(sink *importer.Map) {
	get := t.connector.get
	urls, token := get("splunk.hec.uri"), get("splunk.hec.token")
	urls.set(sink, "urls", urls.fixedList())
	token.set(sink, "token", token.password("HEC_TOKEN"))
	if get("splunk.hec.ssl.enforced").bool(false) && strings.Contains(strings.ToLower(urls.value), "http://") {
		urls.refuse("splunk.hec.ssl.enforced allows only https:// URLs")
	}
	if !get("splunk.hec.ssl.validate.certs").bool(true) {
		if strings.Contains(strings.ToLower(urls.value), "https://") || urls.deferred() {
			sink.Child("tls").Set("insecure_skip_verify", importer.Bool(true)).Note("Anyone in between can read the token. Prefer `ca`, with Splunk's authority.")
		}
	} else if store := get("splunk.hec.ssl.trust.store.path"); !store.blank() {
		get("splunk.hec.ssl.trust.store.type").oneOf("JKS", "PKCS12")
		writeStore(sink.Child("tls"), "truststore", store, get("splunk.hec.ssl.trust.store.password"), "HEC")
	}
	if principal, keytab := get("kerberos.user.principal"), get("kerberos.keytab.path"); !principal.blank() || !keytab.blank() {
		principal.required().set(sink.Child("kerberos"), "principal", principal.fixed())
		keytab.required().set(sink.Child("kerberos"), "keytab", keytab.file())
	}
}

// hecDelivery writes only what the connector sets, since none of it changes an event.
func (t *translation) hecDelivery(sink *importer.Map) {
	get := t.connector.get
	seconds := func(name, key string) { get(name).set(sink, key, get(name).duration(time.Second)) }
	if ack := get("splunk.hec.ack.enabled"); ack.bool(false) {
		sink.Set("ack", importer.Fixed("on"))
		seconds("splunk.hec.event.timeout", "ack_timeout")
		seconds("splunk.hec.ack.poll.interval", "ack_poll_interval")
	} else if ack.given {
		sink.Set("ack", importer.Fixed("off"))
	}
	seconds("splunk.hec.socket.timeout", "timeout")
	seconds("splunk.hec.lb.poll.interval", "health_interval")
	seconds("splunk.hec.backoff.threshhold.seconds", "rest_after_error")
	if get("splunk.hec.enable.compression").bool(false) {
		sink.Set("compression", importer.Fixed("gzip"))
	}
	if !get("splunk.hec.http.keepalive").bool(true) {
		sink.Set("keep_alive", importer.Bool(false))
	}
	if size := get("splunk.hec.max.batch.size"); size.given {
		size.set(sink, "batch", importer.Inline("max_events", importer.Int(size.int(1))))
	}
	if retries := get("splunk.hec.max.retries"); retries.int(0) > 0 {
		retries.set(sink, "retry", importer.Inline("max_attempts", importer.Int(retries.int(0)+1))).
			Note("Past this, events are rejected and kept. Without it, an outage only holds the flow.")
	}
}
