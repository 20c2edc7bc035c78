package connect

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dataflow/dataflow/cmd/importer"
	plugins "github.com/dataflow/dataflow/cmd/importer/connector"
	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
)

// The limits on a cluster. The first two keep a worker's report within one record.
const (
	maxConnectors = 1000
	maxNameBytes  = 200
	maxTasks      = 1000
	// maxConfigBytes stops PATCH from building up what one request could not send.
	maxConfigBytes = maxBodyBytes
)

func (c *connector) plugin() *plugins.Plugin {
	return plugins.FindPlugin(strings.TrimSpace(c.Config["connector.class"]))
}

func (c *connector) kind() string {
	if plugin := c.plugin(); plugin != nil {
		return plugin.Type
	}
	return "unknown"
}

// tasks is how many tasks the connector shows, and the most workers that run it.
// A source has one, since a second would only poll the same JVM again.
func (c *connector) tasks() int {
	count, err := strconv.Atoi(strings.TrimSpace(c.Config["tasks.max"]))
	if err != nil || c.kind() != "sink" {
		return 1
	}
	return min(max(count, 1), maxTasks)
}

// liveTasks is tasks, but a stopped connector has none.
func (c *connector) liveTasks() int {
	if c.Target == stopped {
		return 0
	}
	return c.tasks()
}

var unfitForFolder = regexp.MustCompile(`^\.|[^\w.-]`)

// pipelineName is the connector's own name where that can name a folder.
func pipelineName(connector string) string {
	const longest = 100
	name := unfitForFolder.ReplaceAllString(connector, "_")
	if name == connector && len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%.*s~%.6x", longest, name, sha256.Sum256([]byte(connector)))
}

// translator turns connectors into pipelines, through the importer.
type translator struct {
	worker map[string]string
	// files holds the connectors that the command line names. Only they are trusted
	// with the worker's files, and only until a request changes them.
	files map[string]map[string]string
	// storage is the cluster's topic, if there is a cluster.
	storage string
}

func (t *translator) compile(config map[string]string) (*compiler.Pipeline, error) {
	name := pipelineName(config["name"])
	options := plugins.Options{Live: true, Untrusted: !maps.Equal(config, t.files[config["name"]]), OwnTopic: t.storage}
	result, err := plugins.Translate(config, t.worker, options)
	if err != nil {
		return nil, err
	}
	pipeline := loader.Loader{Environment: result.Environment}.Compile(name+".yaml", result.YAML)
	if problems := pipeline.Doc.Diagnostics(); problems.Failed() {
		return nil, problems
	}
	pipeline.Plan.Name = name
	return pipeline, nil
}

// build is compile for running. A restart gives the sinks a new fingerprint, so a
// reload reopens them over the queues that they have.
func (t *translator) build(c *connector) (*compiler.Pipeline, error) {
	pipeline, err := t.compile(c.Config)
	if err != nil {
		return nil, err
	}
	for _, n := range pipeline.Plan.Nodes {
		if n.Role == engine.SinkRole {
			n.Fingerprint += fmt.Sprint("/", c.Restarts)
		}
	}
	return pipeline, nil
}

// check lists what is wrong with a configuration, once it has put back in it the
// masked secrets of the connector that it replaces, if any.
func (t *translator) check(config map[string]string, replaced *connector) importer.Problems {
	problems := unmask(config, replaced)
	add := func(property, format string, args ...any) {
		problems = append(problems, importer.Problem{Property: property, Message: fmt.Sprintf(format, args...)})
	}
	if name := config["name"]; strings.TrimSpace(name) == "" || name == "." || name == ".." {
		add("name", "a connector needs a name")
	} else if len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		add("name", "takes up to %d bytes of UTF-8, and no control characters", maxNameBytes)
	}
	if text, given := config["tasks.max"]; given {
		if tasks, err := strconv.Atoi(strings.TrimSpace(text)); err != nil || tasks < 1 || tasks > maxTasks {
			add("tasks.max", "must be a whole number from 1 to %d", maxTasks)
		}
	}
	if len(encodeRecord(connectorRecord{Connector: &connector{Config: config}})) > maxConfigBytes {
		add("", "the configuration is larger than %s", dsl.Size(maxConfigBytes))
	}

	_, err := t.compile(config)
	found, named := errors.AsType[importer.Problems](err)
	if err != nil && !named {
		found = importer.Problems{{Message: err.Error()}}
	}
	ours := problems
	for _, problem := range found {
		if !slices.ContainsFunc(ours, func(p importer.Problem) bool { return p.Property == problem.Property }) {
			problems = append(problems, problem)
		}
	}
	return problems
}
