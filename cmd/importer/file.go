package importer

import (
	"fmt"
	"strings"

	"github.com/dataflow/dataflow/cmd/loader"
)

// ReadText reads a configuration file, as Decode does.
func ReadText(path string) (string, error) {
	return ReadFile(path, Decode)
}

// ReadFile reads and parses a configuration file. An error names it.
func ReadFile[T any](path string, parse func([]byte) (T, error)) (parsed T, err error) {
	content, err := loader.Read(path)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(content); err != nil {
		return parsed, InFile(path, err)
	}
	return parsed, nil
}

// InFile names a file on each line of an error.
func InFile(path string, err error) error {
	return fmt.Errorf("%s: %s", path, strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "\n"+path+": "))
}
