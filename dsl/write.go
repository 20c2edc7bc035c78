package dsl

import (
	"io"

	"go.yaml.in/yaml/v4"
)

// WriteYAML writes part of a pipeline file as the manual does: indented by two, with no line folded.
func WriteYAML(w io.Writer, node *yaml.Node) error {
	text, err := yaml.Dump(node, yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithLineWidth(-1))
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
