package connector

import (
	"slices"
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/importer"
)

// client is the settings of a Kafka client.
type client struct {
	t *translation
	// layers has the connector's overrides, if it can have any, before the worker's settings.
	layers []scope
}

// client returns the settings of the connector's `consumer` or `producer`. As in
// Connect, they take nothing from the worker's own but its brokers.
func (t *translation) client(role string) client {
	overrides := scope{t.connector, role + ".override."}
	t.checkOverrides(overrides)
	return client{t, []scope{overrides, {t.worker, role + "."}}}
}

func (t *translation) checkOverrides(overrides scope) {
	const setting = "connector.client.config.override."
	var allowed []string
	policy := t.worker.get(setting + "policy")
	switch strings.TrimSuffix(simpleName(policy.text()), "ConnectorClientConfigOverridePolicy") {
	case "", "All":
		return
	case "Principal":
		allowed = []string{"security.protocol", "sasl.jaas.config", "sasl.mechanism"}
	case "Allowlist":
		allowed = t.worker.get(setting + "allowlist").list()
	}
	for _, name := range overrides.unused() {
		if !slices.Contains(allowed, name) {
			overrides.get(name).refuse("the worker's %s, %s, does not allow it", policy.name, policy.written)
		}
	}
}

func (c client) get(name string) (found property) {
	for i, layer := range slices.Backward(c.layers) {
		if p := layer.get(name); p.given || i == len(c.layers)-1 {
			found = p
		}
	}
	return found
}

// connect writes how to reach the brokers.
func (c client) connect(node *importer.Map) {
	brokers := c.get("bootstrap.servers").or(c.t.worker.get("bootstrap.servers"))
	var list importer.List
	for _, broker := range brokers.items() {
		// Kafka takes and ignores a listener's name.
		if _, address, named := strings.Cut(broker.value, "://"); named {
			broker = broker.part(address)
		}
		if !broker.blank() {
			list = append(list, broker.fixed())
		}
	}
	switch {
	case list != nil:
		brokers.set(node, "brokers", list)
	case c.t.Live:
		brokers.set(node, "brokers", importer.ListOf[importer.Fixed]("localhost:9092"))
	default:
		node.Set("brokers", importer.ListOf[importer.Raw]("${KAFKA_BROKERS:-localhost:9092}"))
	}
	id := c.get("client.id")
	id.set(node, "client_id", id.fixed())

	protocol := c.get("security.protocol").oneOf("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if strings.HasSuffix(protocol, "SSL") {
		tls := &importer.Map{}
		writeTLS(tls, c.get, "KAFKA")
		node.Set("tls", tls)
	}
	if strings.HasPrefix(protocol, "SASL") {
		c.login(node, brokers)
	}
}

// consume writes where and how a source reads.
func (c client) consume(source *importer.Map) {
	group, name := c.get("group.id"), c.t.connector.get("name")
	if group.blank() {
		group = name.part("connect-" + name.text())
	}
	group.set(source, "group", group.fixed()).Note("The connector's group, so reading resumes where it stopped.")

	switch reset := c.get("auto.offset.reset"); strings.ToLower(reset.text()) {
	case "", "earliest":
	case "latest":
		source.Set("start", importer.Fixed("latest"))
	default:
		reset.refuse("a partition with no offset can start at `earliest` or `latest`, not `%s`", reset.written)
	}
	if c.get("isolation.level").oneOf("read_uncommitted", "read_committed") == "read_uncommitted" {
		source.Set("isolation", importer.Fixed("read_uncommitted")).Note("As in Connect. Without this line, aborted transactions are skipped.")
	}
	instance, timeout := c.get("group.instance.id"), c.get("session.timeout.ms")
	instance.set(source, "instance_id", instance.fixed())
	timeout.set(source, "session_timeout", timeout.duration(time.Millisecond))
	c.explainRest()
}

// produce writes how a sink writes.
func (c client) produce(sink *importer.Map) {
	if codec := c.get("compression.type").oneOf("none", "gzip", "snappy", "lz4", "zstd"); codec != "none" {
		sink.Set("compression", importer.Fixed(codec))
	}
	if partitioner := c.get("partitioner.class"); !partitioner.blank() && simpleName(partitioner.text()) != "DefaultPartitioner" {
		partitioner.refuse("records would land in other partitions: dataflow has only Kafka's default partitioner")
	}
	if ignoreKeys := c.get("partitioner.ignore.keys"); ignoreKeys.bool(false) {
		ignoreKeys.refuse("records would land in other partitions: a key always chooses its partition")
	}
	c.get("acks").ignore("every write waits for all replicas.")
	c.explainRest()
}

func (c client) explainRest() {
	interceptors := c.get("interceptor.classes")
	if slices.ContainsFunc(interceptors.list(), func(class string) bool { return !strings.HasPrefix(class, "io.confluent.monitoring.") }) {
		interceptors.refuse("an interceptor may change records, and dataflow runs no Java")
	}
	interceptors.ignore("dataflow has metrics of its own.")
	for _, layer := range c.layers {
		for _, name := range layer.unused() {
			if strings.HasPrefix(name, "ssl.") || strings.HasPrefix(name, "sasl.") {
				layer.get(name).ignore("not needed for this connection.")
			}
		}
		layer.ignoreRest("tuning for Kafka's Java client.")
	}
}

// writeTLS translates the ssl.* settings that Kafka's clients share. The names of
// variables start with owner.
func writeTLS(tls *importer.Map, get func(string) property, owner string) {
	switch store, inline := get("ssl.truststore.location"), get("ssl.truststore.certificates"); {
	case !inline.blank():
		inline.set(tls, "ca", inline.inlineFile(owner+"_CA_FILE"))
	case store.blank():
	case get("ssl.truststore.type").oneOf("JKS", "PKCS12", "PEM") == "PEM":
		store.set(tls, "ca", store.file())
	default:
		writeStore(tls, "truststore", store, get("ssl.truststore.password"), owner)
	}

	if check := get("ssl.endpoint.identification.algorithm"); check.given && check.blank() && !tls.Empty() {
		check.set(tls, "verify_name", importer.Bool(false))
	} else if check.blank() {
		check.ignore("with the system's authorities, anyone could pass for the server if its name were not verified.")
	}

	keyPassword := get("ssl.key.password")
	switch store, inline := get("ssl.keystore.location"), get("ssl.keystore.key"); {
	case !inline.blank():
		chain := get("ssl.keystore.certificate.chain").required()
		chain.set(tls, "cert", chain.inlineFile(owner+"_CERT_FILE"))
		inline.set(tls, "key", inline.inlineFile(owner+"_KEY_FILE"))
	case store.blank():
		return
	case get("ssl.keystore.type").oneOf("JKS", "PKCS12", "PEM") == "PEM":
		store.set(tls, "cert", store.file())
		store.set(tls, "key", store.file())
	default:
		password := get("ssl.keystore.password")
		if keystore := writeStore(tls, "keystore", store, password, owner); keyPassword.value != password.value {
			keyPassword.set(keystore, "key_password", keyPassword.password(owner+"_KEY_PASSWORD"))
		}
		return
	}
	if !keyPassword.blank() {
		keyPassword.refuse("dataflow reads no encrypted PEM key: decrypt it, or put it in a PKCS12 key store")
	}
}

func writeStore(tls *importer.Map, key string, path, password property, owner string) *importer.Map {
	store := &importer.Map{}
	path.set(store, "path", path.file())
	password.set(store, "password", password.password(owner+"_"+key+"_PASSWORD"))
	path.set(tls, key, store)
	return store
}
