package connector

// required stands in place of a default.
const required = "\x00"

// Reasons that several settings share for having no counterpart.
const (
	noTasks       = "one process uses every core. To scale out a sink, run more copies."
	noThreads     = "channels and connections follow from the sink's `concurrency`."
	alwaysLogged  = "rejected records are always counted, logged and kept."
	alwaysRetried = "a passing fault holds the flow until it ends."
	noPlugins     = "dataflow loads no plugins."
)

func define(name, kind, byDefault, doc string) Setting {
	if byDefault == required {
		return Setting{Name: name, Type: kind, Required: true, Importance: "HIGH", Doc: doc}
	}
	return Setting{Name: name, Type: kind, Default: byDefault, Importance: "MEDIUM", Doc: doc}
}

// accept defines a setting that has no effect here.
func accept(name, kind, byDefault, why string) Setting {
	return Setting{Name: name, Type: kind, Default: byDefault, Importance: "LOW", Doc: "No effect: " + why, unused: why}
}

func group(name string, settings ...Setting) []Setting {
	for i := range settings {
		settings[i].Group = name
	}
	return settings
}

func commonSettings() []Setting {
	return append(group("Common",
		define("name", "STRING", required, "The connector's name."),
		define("connector.class", "STRING", required, "The kind of connector."),
		accept("connector.plugin.version", "STRING", "", noPlugins),
		accept("tasks.max", "INT", "1", noTasks),
		accept("tasks.max.enforce", "BOOLEAN", "true", noTasks),
		define("key.converter", "CLASS", "", "The format of keys, in place of the worker's."),
		define("value.converter", "CLASS", "", "The format of values, in place of the worker's."),
		define("header.converter", "CLASS", "", "The format of headers, which must be text."),
		accept("config.action.reload", "STRING", "restart", "secrets are read again at each reload."),
		define("transforms", "LIST", "", "The names of the transforms, in order."),
		define("predicates", "LIST", "", "The names of the predicates that transforms use."),
	), group("Error Handling",
		accept("errors.retry.timeout", "LONG", "0", alwaysRetried),
		accept("errors.retry.delay.max.ms", "LONG", "60000", alwaysRetried),
		define("errors.tolerance", "STRING", "none", "With either value, a bad record is rejected alone and kept."),
		accept("errors.log.enable", "BOOLEAN", "false", alwaysLogged),
		accept("errors.log.include.messages", "BOOLEAN", "false", alwaysLogged),
	)...)
}

func sinkSettings() []Setting {
	return append(group("Common",
		define("topics", "LIST", "", "The topics to read."),
		define("topics.regex", "STRING", "", "A pattern for the topics to read, in place of `topics`."),
	), group("Error Handling",
		define("errors.deadletterqueue.topic.name", "STRING", "", "The topic for records that fail a converter or a transform."),
		accept("errors.deadletterqueue.topic.replication.factor", "INT", "3", "dataflow leaves making topics to you, or to the brokers."),
		define("errors.deadletterqueue.context.headers.enable", "BOOLEAN", "false", "Adds headers that say where a dead letter came from, and why."),
	)...)
}

func splunkSettings() []Setting {
	return []Setting{
		define("splunk.hec.uri", "STRING", required, "The URLs of the indexers or load balancers, with commas between."),
		define("splunk.hec.token", "PASSWORD", required, "The HEC token."),
		define("splunk.indexes", "STRING", "", "One index, or one for each topic."),
		define("splunk.sources", "STRING", "", "One source, or one for each topic."),
		define("splunk.sourcetypes", "STRING", "", "One source type, or one for each topic."),
		define("splunk.hec.raw", "BOOLEAN", "false", "Sends to the raw endpoint."),
		define("splunk.hec.raw.line.breaker", "STRING", "", "What follows each record on the raw endpoint."),
		define("splunk.hec.json.event.enrichment", "STRING", "", "Indexed fields, as name=value with commas between."),
		define("splunk.hec.json.event.formatted", "BOOLEAN", "false", "Says that records are HEC envelopes."),
		define("splunk.hec.track.data", "BOOLEAN", "false", "Adds each record's place in Kafka as indexed fields."),
		define("splunk.hec.use.record.timestamp", "BOOLEAN", "true", "Gives each event its record's timestamp."),
		define("splunk.hec.auto.extract.timestamp", "BOOLEAN", "", "Lets Splunk find the time in an event that has none."),
		define("enable.timestamp.extraction", "BOOLEAN", "false", "Takes each event's time from its text."),
		define("timestamp.regex", "STRING", "", "A pattern whose group `time` finds the time."),
		define("timestamp.format", "STRING", "", "A Java date pattern, or `epoch`."),
		define("timestamp.timezone", "STRING", "", "The zone of a time that names none. By default it is UTC."),
		accept("timestamp.regex.timeout.ms", "INT", "500", "patterns run in linear time."),
		define("splunk.header.support", "BOOLEAN", "false", "Lets a record's headers give its metadata and fields."),
		define("splunk.header.custom", "STRING", "", "The headers to send as indexed fields."),
		define("splunk.header.index", "STRING", "splunk.header.index", "The header that gives the index."),
		define("splunk.header.source", "STRING", "splunk.header.source", "The header that gives the source."),
		define("splunk.header.sourcetype", "STRING", "splunk.header.sourcetype", "The header that gives the source type."),
		define("splunk.header.host", "STRING", "splunk.header.host", "The header that gives the host."),
		define("splunk.hec.ack.enabled", "BOOLEAN", "false", "Commits a record only once Splunk has indexed it."),
		define("splunk.hec.ack.poll.interval", "INT", "10", "The most seconds between polls for acknowledgements."),
		accept("splunk.hec.ack.poll.threads", "INT", "2", noThreads),
		accept("splunk.hec.ack.legacy.sticky.session.expiry.enabled", "BOOLEAN", "false", "a new cookie never makes a channel send again."),
		define("splunk.hec.event.timeout", "INT", "300", "The seconds to wait for an acknowledgement before sending again."),
		define("splunk.hec.max.batch.size", "INT", "500", "The most records in a request."),
		accept("splunk.flush.window", "INT", "30", "a batch leaves as soon as the topic falls quiet."),
		accept("splunk.hec.max.outstanding.events", "INT", "1000000", "memory is bounded in bytes, by the sink's `queue.max_bytes`."),
		define("splunk.hec.max.retries", "INT", "-1", "How often a batch is sent again before it is rejected. 0 or less is for ever."),
		define("splunk.hec.backoff.threshhold.seconds", "INT", "60", "The seconds for which a URL that failed is passed over."),
		define("splunk.hec.lb.poll.interval", "INT", "120", "The seconds between health checks. 0 or less turns them off."),
		accept("splunk.hec.total.channels", "INT", "2", noThreads),
		accept("splunk.hec.threads", "INT", "1", noThreads),
		accept("splunk.hec.concurrent.queue.capacity", "INT", "100", noThreads),
		accept("splunk.hec.max.http.connection.per.channel", "INT", "2", noThreads),
		define("splunk.hec.http.keepalive", "BOOLEAN", "true", "Keeps connections open between requests."),
		define("splunk.hec.socket.timeout", "INT", "60", "The seconds that a request may take."),
		define("splunk.hec.enable.compression", "BOOLEAN", "false", "Compresses requests with gzip."),
		define("splunk.hec.ssl.enforced", "BOOLEAN", "false", "Refuses http:// URLs."),
		define("splunk.hec.ssl.validate.certs", "BOOLEAN", "true", "Verifies Splunk's certificate."),
		define("splunk.hec.ssl.trust.store.path", "STRING", "", "A trust store, in place of the system's authorities."),
		define("splunk.hec.ssl.trust.store.type", "STRING", "JKS", "JKS or PKCS12."),
		define("splunk.hec.ssl.trust.store.password", "PASSWORD", "", "The trust store's password."),
		define("kerberos.user.principal", "STRING", "", "The Kerberos identity to show to HEC."),
		define("kerberos.keytab.path", "STRING", "", "The keytab of that identity."),
		accept("splunk.validation.disable", "BOOLEAN", "false", "no test event is sent. `dataflow validate --connect` checks the token."),
	}
}

func jmxSettings() []Setting {
	return []Setting{
		define("topic", "STRING", required, "The topic to write to."),
		define("jmx.url", "STRING", required, "The JVM's JMX address."),
		define("jmx.username", "STRING", "", "The user to log in as."),
		define("jmx.password", "PASSWORD", "", "That user's password."),
		define("connection.attempts", "INT", "3", "The most times that one poll tries to connect."),
		define("connection.backoff.ms", "LONG", "10000", "The wait between two attempts."),
	}
}
