// Command generate writes the reference pages and the JSON Schema. Its argument is
// the root of the repository.
package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dataflow/dataflow/cmd/reference"
	"github.com/dataflow/dataflow/nodes"
)

func main() {
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(root string) error {
	files, err := generate(os.DirFS(root))
	if err != nil {
		return err
	}
	pages := filepath.Join(root, "docs", "reference")
	if err := os.RemoveAll(pages); err != nil {
		return err
	}
	if err := os.MkdirAll(pages, 0o750); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(root, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func generate(repo fs.FS) (map[string][]byte, error) {
	comments := map[string]string{}
	for _, folder := range []string{"compiler", "nodes"} {
		err := fs.WalkDir(repo, folder, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			return readComments(repo, name, comments)
		})
		if err != nil {
			return nil, err
		}
	}
	return reference.Files(nodes.Catalog, func(key string) string { return strings.Join(strings.Fields(comments[key]), " ") })
}

// readComments adds the comments of a file's structs and their fields.
func readComments(repo fs.FS, name string, comments map[string]string) error {
	source, err := fs.ReadFile(repo, name)
	if err != nil {
		return err
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	var outer *ast.GenDecl
	for node := range ast.Preorder(file) {
		switch n := node.(type) {
		case *ast.GenDecl:
			outer = n
		case *ast.TypeSpec:
			key := path.Dir(name) + "." + n.Name.Name
			if comments[key] = n.Doc.Text(); n.Doc == nil {
				comments[key] = outer.Doc.Text()
			}
			if config, ok := n.Type.(*ast.StructType); ok {
				readFields(config, key, comments)
			}
		}
	}
	return nil
}

func readFields(config *ast.StructType, key string, comments map[string]string) {
	for _, field := range config.Fields.List {
		for _, name := range field.Names {
			comments[key+"."+name.Name] = field.Doc.Text()
		}
	}
}
