package connector

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

var mskRegion = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com`)

// login is the options of a JAAS line.
type login struct {
	line    property
	options map[string]string
}

func (l login) get(option string) property { return l.line.part(l.options[option]) }

// need gives a setting the value of an option. A line that is kept elsewhere, by a
// config provider or in the JVM's own JAAS file, leaves the user a variable to set.
func (l login) need(m *importer.Map, key string, value importer.Value, option string) {
	if value == nil && l.options == nil && !l.line.t.Live {
		value = l.line.t.Secret("KAFKA_"+key, "the "+option+" in the JAAS configuration")
	}
	if value == nil {
		l.line.refuse("the login needs the option `%s`", option)
	}
	l.line.set(m, key, value)
}

func (c client) readLogin() login {
	l := login{line: c.get("sasl.jaas.config")}
	if l.line.blank() || l.line.deferred() && referencePattern.FindString(l.line.value) == trim(l.line.value) {
		return l
	}
	var err error
	if l.options, err = parseJAAS(l.line.value); err != nil {
		l.line.refuse("%v", err)
	}
	return l
}

func (c client) login(node *importer.Map, brokers property) {
	l, named, sasl := c.readLogin(), c.get("sasl.mechanism"), node.Child("sasl")
	mechanism := named.oneOf("GSSAPI", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")
	named.set(sasl, "mechanism", importer.Fixed(strings.ToLower(mechanism)))
	if l.line.ofWorker || mechanism == "AWS_MSK_IAM" {
		c.keepLoginAtHome()
	}
	switch mechanism {
	case "GSSAPI":
		service := l.get("serviceName").or(c.get("sasl.kerberos.service.name"))
		if service.value != "kafka" {
			service.set(sasl, "service_name", service.fixed())
		}
		l.need(sasl.Child("kerberos"), "principal", l.get("principal").fixed(), "principal")
		l.need(sasl.Child("kerberos"), "keytab", l.get("keyTab").file(), "keyTab")
	case "OAUTHBEARER":
		c.oauth(sasl, l)
	case "AWS_MSK_IAM":
		c.iam(sasl, l, brokers)
	default:
		if strings.EqualFold(l.options["tokenauth"], "true") {
			l.line.refuse("dataflow cannot log in with a delegation token")
		}
		l.need(sasl, "username", l.get("username").fixed(), "username")
		l.need(sasl, "password", l.get("password").secret("KAFKA_PASSWORD"), "password")
	}
}

// keepLoginAtHome stops a request from sending the worker's credentials to a server
// of its own choosing, or in the clear.
func (c client) keepLoginAtHome() {
	for _, name := range []string{"bootstrap.servers", "security.protocol", "sasl.mechanism", "sasl.oauthbearer.token.endpoint.url"} {
		if p := c.get(name); c.t.Untrusted && !p.ofWorker && p.value != c.layers[1].get(name).value {
			p.refuse("a request cannot change this while it uses the worker's login: give a `sasl.jaas.config` too")
		}
	}
}

func (c client) oauth(sasl *importer.Map, l login) {
	const prefix = "sasl.oauthbearer."
	endpoint := c.get(prefix + "token.endpoint.url")
	if endpoint.blank() {
		endpoint.refuse("a value is required: dataflow gets its tokens by the client credentials grant, and runs no callback handler")
	}
	endpoint.set(sasl, "token_url", endpoint.url("KAFKA_TOKEN_URL"))
	id := c.get(prefix + "client.credentials.client.id").or(l.get("clientId"))
	secret := c.get(prefix + "client.credentials.client.secret").or(l.get("clientSecret"))
	if secret.ofWorker {
		c.keepLoginAtHome()
	}
	l.need(sasl, "client_id", id.fixed(), "clientId")
	l.need(sasl, "client_secret", secret.secret("KAFKA_CLIENT_SECRET"), "clientSecret")
	if scopes := c.get(prefix + "scope").or(l.get("scope")); !scopes.blank() {
		scopes.set(sasl, "scopes", scopes.part(strings.Join(strings.Fields(scopes.value), ",")).fixedList())
	}
	for _, option := range slices.Sorted(maps.Keys(l.options)) {
		if name, ok := strings.CutPrefix(option, "extension_"); ok {
			l.line.set(sasl.Child("extensions"), name, l.get(option).fixed())
		}
	}
}

func (c client) iam(sasl *importer.Map, l login, brokers property) {
	if l.options["awsRoleArn"]+l.options["awsProfileName"] != "" {
		l.line.refuse("dataflow finds AWS credentials as the AWS command line does: choose the role or profile with AWS_PROFILE, and remove it here")
	}
	switch match := mskRegion.FindStringSubmatch(brokers.value); {
	case match != nil:
		sasl.Set("region", importer.Fixed(match[1]))
	case c.t.Live:
		brokers.refuse("the cluster's AWS region is not in these names")
	default:
		sasl.Set("region", c.t.Secret("AWS_REGION", "the region of the cluster"))
	}
}
