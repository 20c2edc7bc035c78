package importer

import (
	"github.com/dataflow/dataflow/cmd/loader"
)

// ReadText reads a configuration file, as Decode does.
func ReadText(path string) (string, error) {
	content, err := loader.Read(path)
	if err != nil {
		return "", err
	}
	text, err := Decode(content)
	if err != nil {
		return "", Problem{path, err.Error()}
	}
	return text, nil
}
