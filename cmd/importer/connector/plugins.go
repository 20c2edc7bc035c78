package connector

import (
	"slices"
	"strings"
)

const (
	splunkClass = "com.splunk.kafka.connect.SplunkSinkConnector"
	jmxClass    = "com.zigarn.kafka.connect.jmx.JmxSourceConnector"
)

// Plugin is a kind of connector.
type Plugin struct {
	Class string
	// Type is "sink" or "source".
	Type string
	// Version is the connector's release whose behaviour is followed.
	Version string
	// Settings are the connector's own.
	Settings []Setting

	translate func(*translation)
}

// Setting defines a property, in the words of Connect's API.
type Setting struct {
	Name, Type, Default string
	Required            bool
	Importance, Group   string
	Doc                 string

	// unused says why the pipeline has no counterpart.
	unused string
}

// Plugins lists the connectors that can be translated.
func Plugins() []*Plugin {
	return []*Plugin{
		{Class: splunkClass, Type: "sink", Version: "v2.2.1", Settings: splunkSettings(), translate: translateSplunk},
		{Class: jmxClass, Type: "source", Version: "unknown", Settings: jmxSettings(), translate: translateJMX},
	}
}

// FindPlugin returns a plugin by its class or, as Connect does, by an alias such as
// SplunkSinkConnector or SplunkSink. It returns nil if there is none.
func FindPlugin(class string) *Plugin {
	for _, plugin := range Plugins() {
		if short := simpleName(plugin.Class); class == plugin.Class || class == short || class+"Connector" == short {
			return plugin
		}
	}
	return nil
}

func simpleName(class string) string { return class[strings.LastIndex(class, ".")+1:] }

// Definitions lists the settings that Connect gives every such connector, then its own.
func (p *Plugin) Definitions() []Setting {
	if p.Type == "source" {
		return slices.Concat(commonSettings(), p.Settings)
	}
	return slices.Concat(commonSettings(), sinkSettings(), p.Settings)
}

// IsSecret reports whether a property's value must not be shown. It errs towards yes,
// since a configuration may hold properties that nothing defines.
func IsSecret(property string) bool {
	name := strings.ToLower(property)
	holds := func(word string) bool { return strings.Contains(name, word) }
	ends := func(word string) bool { return strings.HasSuffix(name, word) }
	return slices.ContainsFunc([]string{"password", "passphrase", "secret"}, holds) ||
		slices.ContainsFunc([]string{"token", "jaas.config", "user.info", "keystore.key", "private.key", "api.key", "credentials"}, ends)
}
