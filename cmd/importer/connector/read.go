package connector

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

// Config is a connector's properties.
type Config map[string]string

// UnmarshalJSON reads a flat object. As in Connect, a number or a bool is its text.
// A null is left out.
func (c *Config) UnmarshalJSON(content []byte) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(content, &members) != nil {
		return errors.New("a connector's configuration must be a JSON object")
	}
	*c = Config{}
	for name, raw := range members {
		text := string(raw)
		switch raw[0] {
		case 'n':
			continue
		case '{', '[':
			return importer.Problem{Property: name, Message: "the value must be a string, not an object or a list"}
		case '"':
			if err := json.Unmarshal(raw, &text); err != nil {
				return err
			}
		}
		(*c)[name] = text
	}
	return nil
}

// Read reads a connector or worker file: properties, a flat JSON object, or the
// {"name", "config"} that the REST API takes and gives.
func Read(content []byte) (map[string]string, error) {
	text, err := importer.Decode(content)
	if err != nil {
		return nil, err
	}
	if start := strings.TrimSpace(text); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return importer.ReadProperties(content)
	}
	return readJSON([]byte(text))
}

func readJSON(content []byte) (Config, error) {
	var request struct {
		Name   string `json:"name"`
		Config Config `json:"config"`
	}
	err := json.Unmarshal(content, &request)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: not JSON: %w", 1+bytes.Count(content[:syntax.Offset], []byte("\n")), err)
	}
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return nil, errors.New(`the JSON must be one connector: {"name": "…", "config": {…}}, or its config alone`)
	}
	switch inner, named := request.Config["name"]; {
	case err != nil:
		return nil, err
	case request.Config == nil:
		err = request.Config.UnmarshalJSON(content)
	case named && request.Name != "" && inner != request.Name:
		err = importer.Problem{Property: "name", Message: fmt.Sprintf("the connector is called both `%s` and `%s`", request.Name, inner)}
	case request.Name != "":
		request.Config["name"] = request.Name
	}
	return request.Config, err
}

// ImportFiles returns the pipeline for a connector file and, optionally, a worker
// file, in either order. Each line of an error starts with the file at fault.
func ImportFiles(paths ...string) ([]byte, error) {
	var config, worker map[string]string
	var configPath, workerPath string
	for _, path := range paths {
		values, err := importer.ReadFile(path, Read)
		_, isConnector := values["connector.class"]
		switch {
		case err != nil:
			return nil, err
		case isConnector && config == nil:
			config, configPath = values, path
		case isConnector:
			return nil, fmt.Errorf("%s and %s are both connectors: import one at a time", configPath, path)
		case worker != nil:
			return nil, fmt.Errorf("neither %s nor %s has a connector.class: give one connector file and at most one worker file", workerPath, path)
		default:
			worker, workerPath = values, path
		}
	}
	if config == nil {
		return nil, fmt.Errorf("%s: connector.class: a value is required. If this is the worker file, give the connector's too", workerPath)
	}
	result, err := Translate(config, worker, Options{})
	problems, failed := errors.AsType[importer.Problems](err)
	if !failed {
		return result.YAML, nil
	}
	located := make([]error, len(problems))
	for i, problem := range problems {
		path := configPath
		if _, own := config[problem.Property]; !own && (worker[problem.Property] != "" || worker != nil && problem.Property == "bootstrap.servers") {
			path = workerPath
		}
		located[i] = fmt.Errorf("%s: %w", path, problem)
	}
	return nil, errors.Join(located...)
}
