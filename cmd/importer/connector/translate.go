// Package connector turns a Kafka Connect connector into a pipeline. It knows the
// Splunk sink and the JMX source, and follows their code and Connect's, defaults included.
package connector

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/dsl"
)

// Options say what a pipeline is wanted for. The zero value gives one to print.
type Options struct {
	// Live is for a pipeline that is to run now, on this machine. The config providers
	// that the worker enables are asked, and secrets go to Result.Environment.
	Live bool
	// Untrusted is for a connector that came in a request. It may name only the files
	// that the worker allows, and cannot send the worker's login to other servers.
	Untrusted bool
	// OwnTopic is the worker's, which no connector may read or write.
	OwnTopic string
}

// Result is a pipeline that compiles.
type Result struct {
	// YAML holds variables in place of secrets.
	YAML []byte
	// Environment is the one to compile a Live pipeline in. It has the pipeline's
	// secrets as its only variables.
	Environment dsl.Environment
}

// translation is the work on one connector.
type translation struct {
	*importer.Pipeline
	Options
	connector, worker *properties

	// variables and files hold a Live pipeline's secrets.
	variables, files map[string]string
	// provided is what config providers gave, which no problem may repeat.
	provided dsl.Secrets
}

func newTranslation(config, worker map[string]string, options Options) *translation {
	t := &translation{
		Pipeline: importer.NewPipeline(config["name"]), Options: options,
		variables: map[string]string{}, files: map[string]string{},
	}
	t.connector = &properties{t: t, values: config, used: map[string]bool{}}
	t.worker = &properties{t: t, values: worker, used: map[string]bool{}}
	return t
}

// Translate makes the pipeline for a connector. worker is nil if there is no worker
// file. The error is importer.Problems.
func Translate(config, worker map[string]string, options Options) (*Result, error) {
	t := newTranslation(config, worker, options)
	if len(config)+len(worker) > maxItems {
		t.Refuse("", "there can be at most %d properties", maxItems)
		return t.finish()
	}
	class := t.connector.get("connector.class").required()
	plugin := FindPlugin(class.text())
	if plugin == nil {
		class.refuse("there is no connector `%s`: dataflow has %s and %s", class.written, splunkClass, jmxClass)
		return t.finish()
	}
	t.connector.define(plugin.Definitions())
	if tasks := t.connector.peek("tasks.max"); !tasks.deferred() && tasks.int(1) < 1 {
		tasks.refuse("it must be at least 1")
	}
	plugin.translate(t)
	t.guardOwnTopic()
	t.explainUnused(plugin)
	return t.finish()
}

// WorkerConnection makes a Live pipeline whose source, `records`, connects to Kafka
// as the worker itself does.
func WorkerConnection(worker map[string]string) (*Result, error) {
	t := newTranslation(nil, worker, Options{Live: true})
	source := t.Source(sinkSource, "kafka")
	client{t: t, layers: []scope{{t.worker, ""}}}.connect(source)
	source.Set("topics", importer.Fixed("unused"))
	source.Set("group", importer.Fixed("unused"))
	t.Sink("nowhere", "discard", sinkSource)
	return t.finish()
}

// ResolveWorker returns a worker's properties with what its config providers give.
func ResolveWorker(worker map[string]string) (map[string]string, error) {
	t, resolved := newTranslation(nil, worker, Options{Live: true}), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(worker)) {
		resolved[name] = t.worker.get(name).value
	}
	return resolved, t.Err()
}

func (t *translation) finish() (result *Result, err error) {
	result = &Result{}
	if t.Live {
		result.Environment = environment(t.variables, t.files)
		result.YAML, err = t.RenderIn(result.Environment)
	} else {
		result.YAML, err = t.Render()
	}
	if problems, failed := errors.AsType[importer.Problems](err); failed {
		for i := range problems {
			problems[i].Message = t.provided.Redact(problems[i].Message)
		}
		return nil, problems
	}
	return result, err
}

// guardOwnTopic keeps the secrets of every connector from being sent on by one.
func (t *translation) guardOwnTopic() {
	if t.OwnTopic == "" {
		return
	}
	const why = "%s is the workers' own topic, and holds the secrets of every connector: leave it out"
	for _, name := range []string{"topics", "topic", "errors.deadletterqueue.topic.name"} {
		if p := t.connector.peek(name); slices.Contains(commaList(p.value), t.OwnTopic) {
			p.refuse(why, t.OwnTopic)
		}
	}
	if pattern := t.connector.peek("topics.regex"); matchesWhole(pattern.value, t.OwnTopic) {
		pattern.refuse(why+" of the pattern", t.OwnTopic)
	}
}

func environment(variables, files map[string]string) dsl.Environment {
	return dsl.Environment{
		LookupEnv: func(name string) (string, bool) {
			value, ok := variables[name]
			return value, ok
		},
		ReadFile: func(path string) ([]byte, error) {
			if content, ok := files[path]; ok {
				return []byte(content), nil
			}
			return readPlainFile(path)
		},
	}
}

// explainUnused gives a reason for each of the connector's properties that nothing has read.
func (t *translation) explainUnused(plugin *Plugin) {
	reasons, known := map[string]string{}, []string{}
	for _, setting := range plugin.Definitions() {
		reasons[setting.Name], known = cmp.Or(setting.unused, "no effect with the other settings."), append(known, setting.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(t.connector.values)) {
		if t.connector.used[name] {
			continue
		}
		switch closest, misspelt := dsl.Closest(name, known); {
		case reasons[name] != "":
			t.Ignore(name, reasons[name])
		case strings.HasPrefix(name, "topic.creation."):
			t.Ignore(name, "dataflow leaves making topics to you, or to the brokers.")
		case misspelt:
			t.Ignore(name, "Connect ignored this too. Was it meant to be "+closest+"?")
		default:
			t.Ignore(name, "no effect on this connector in Connect either.")
		}
	}
}
