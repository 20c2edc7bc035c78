package dataflow_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/dataflow/dataflow/"

// layers lists the packages from the bottom up. A package imports only from its
// own layer and those before it. Each entry also stands for the folders below it
// that have no entry of their own.
var layers = []string{
	"engine/event", "engine/linefile", "engine/spill", "engine", "engine/rejects",
	"dsl", "dsl/types", "dsl/exprs", "compiler/spec", "compiler",
	"nodes/transport", "nodes/format", "nodes", "cmd", "e2e",
}

func layerOf(pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if i := slices.Index(layers, pkg); i >= 0 {
			return i
		}
	}
	return -1
}

// system is the folder of the node that a package belongs to, or empty.
func system(pkg string) string {
	if parts := strings.Split(pkg, "/"); len(parts) > 1 && layerOf(pkg) == layerOf("nodes") {
		return parts[1]
	}
	return ""
}

func objection(pkg, imported string) string {
	ours, internal := strings.CutPrefix(imported, module)
	switch {
	case strings.HasPrefix(imported, "github.com/expr-lang/expr") && pkg != "dsl/exprs":
		return "only dsl/exprs uses expr"
	case strings.HasPrefix(pkg, "engine") && (strings.Contains(imported, "yaml") || strings.Contains(imported, "sarama")):
		return "the engine knows neither YAML nor Kafka"
	case !internal:
		return ""
	case layerOf(pkg) < layerOf(ours):
		return "it is in a higher layer"
	case strings.HasPrefix(pkg, "nodes") && ours == "compiler":
		return "nodes know only compiler/spec"
	case system(pkg) != "" && layerOf(ours) == layerOf("nodes") && system(ours) != system(pkg):
		return "nodes do not know each other"
	default:
		return ""
	}
}

func TestImportsPointOneWay(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		pkg := filepath.ToSlash(filepath.Dir(name))
		// Packages named like hectest are test helpers.
		if err != nil || filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(pkg, "test") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			checked++
			imported, _ := strconv.Unquote(spec.Path.Value)
			if why := objection(pkg, imported); why != "" {
				t.Errorf("%s may not import %s: %s", name, imported, why)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
