// Package starter writes a first pipeline and its test.
package starter

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/dsl"
)

var (
	//go:embed pipeline.yaml
	pipeline string
	//go:embed pipeline.test.yaml
	tests string
)

// Write writes both files or neither, and overwrites nothing. path is a folder that
// exists, or the pipeline's file, with or without its extension.
func Write(path string, out io.Writer) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(filepath.ToSlash(path), "/") {
		path = filepath.Join(path, "pipeline.yaml")
	} else if !loader.IsYAML(path) {
		path += ".yaml"
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	if err := create(path, pipeline); err != nil {
		return err
	}
	testPath := loader.TestOf(path)
	if err := create(testPath, strings.Replace(tests, "pipeline.yaml", fmt.Sprintf("%q", filepath.Base(path)), 1)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	_, err := fmt.Fprintf(out, "Wrote %s and %s. Try:\n  dataflow run %[1]s\n  dataflow test %[2]s\n", path, testPath)
	return err
}

func create(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // a source file, for the user's repository
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s already exists, so nothing was written: give another name, as in `dataflow init NAME`", path)
	} else if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, dsl.Cause(err))
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}
