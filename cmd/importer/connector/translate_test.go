package connector_test

import (
	"strings"
	"testing"

	"github.com/dataflow/dataflow/cmd/importer/connector"
)

// translate returns the pipeline, or else the error, for splunkConfig and some name=value lines.
func translate(lines ...string) string {
	config := splunkConfig()
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		config[name] = value
	}
	result, err := connector.Translate(config, nil, connector.Options{})
	if err != nil {
		return "error: " + err.Error()
	}
	return string(result.YAML)
}

func TestLastCommasAddNoItems(t *testing.T) {
	for _, c := range [][3]string{
		{"a,b", "main,", "index: main\n"},
		{"a,b,", "x,y", "{'a': 'x', 'b': 'y'}[$meta.topic]"},
		{"a,b", ",y", "{'b': 'y'}[$meta.topic]"},
	} {
		if got := translate("topics="+c[0], "splunk.indexes="+c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%q is not in:\n%s", c[2], got)
		}
	}
}

func TestWhatWouldChangeTheDataIsRefused(t *testing.T) {
	// The first line of each is the one at fault.
	for _, lines := range [][]string{
		{"value.converter=com.example.Mine"},
		{"value.converter.converter.encoding=UTF-16", "value.converter=StringConverter"},
		{"header.converter=JsonConverter", "splunk.header.support=true"},
		{"consumer.override.interceptor.classes=com.example.Decrypt"},
		{"consumer.override.auto.offset.reset=none"},
		{"transforms.a.type=com.example.Mine", "transforms=a"},
		{"transforms.a.type=Flatten$Value", "transforms=a"},
		{"topics.regex=(?!audit).*", "topics="},
		{"splunk.indexes=a,b"},
		{"errors.deadletterqueue.topic.name=logs"},
		{"enable.timestamp.extraction=true", "timestamp.regex=(?<time>.*)", "timestamp.format=epoch", "value.converter=JsonConverter"},
	} {
		property, _, _ := strings.Cut(lines[0], "=")
		if got := translate(lines...); !strings.HasPrefix(got, "error: "+property+": ") {
			t.Errorf("%q gives:\n%s", lines, got)
		}
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	const sasl, registry = "consumer.override.security.protocol=SASL_SSL", "value.converter=AvroConverter"
	for _, lines := range [][]string{
		{"splunk.hec.uri=https://ann:hunter22@hec.example.com"},
		{"splunk.hec.tokne=hunter22"},
		{sasl, "consumer.override.sasl.mechanism=PLAIN", `consumer.override.sasl.jaas.config=m required username="ann" password="hunter22";`},
		{sasl, "consumer.override.sasl.mechanism=PLAIN", `consumer.override.sasl.jaas.config=m required username="ann" password="hunter22`},
		{
			sasl, "consumer.override.sasl.mechanism=OAUTHBEARER", `consumer.override.sasl.jaas.config=m required clientId="ann" clientSecret="hunter22";`,
			"consumer.override.sasl.oauthbearer.token.endpoint.url=https://ann:hunter22@login.example.com",
		},
		{registry, "value.converter.schema.registry.url=https://ann:hunter22@a.example.com,https://ann:hunter22@b.example.com"},
		{registry, "value.converter.schema.registry.url=https://ann:hunter22%@a.example.com"},
		{"connector.class=JmxSource", "topic=beans", "jmx.url=service:jmx:rmi:///jndi/rmi://ann:hunter22@jvm:9999/jmxrmi"},
	} {
		if got := translate(lines...); strings.Contains(got, "hunter22") {
			t.Errorf("%q gives:\n%s", lines, got)
		}
	}
}
