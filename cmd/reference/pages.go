package reference

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/compiler/spec"
)

const generated = "<!-- Generated from the config structs by `go generate ./cmd/reference`. Do not edit. -->\n\n"

func pageName(entry spec.Node) string { return string(entry.Role) + "-" + entry.Type }

// pages returns the reference pages by file name: an index, and one for each node.
func pages(catalog spec.Catalog, comments Comments) map[string]string {
	all := map[string]string{}
	var index strings.Builder
	index.WriteString(generated + "# Reference\n\nEvery node has a `type`, and all but sources have `inputs`. " +
		"[The language](../language.md) explains templates, expressions, paths and the other kinds of value. " +
		"[pipeline.schema.json](pipeline.schema.json), which `dataflow schema` prints, says the same to an editor.\n")
	for _, role := range roles {
		fmt.Fprintf(&index, "\n## %s%ss\n\n| Type | What it does |\n|---|---|\n", strings.ToUpper(string(role[:1])), role[1:])
		for _, entry := range catalog {
			if entry.Role != role {
				continue
			}
			about, name := comments.about(entry.Config, ""), pageName(entry)+".md"
			sentence, _, _ := strings.Cut(about, ". ")
			fmt.Fprintf(&index, "| [`%s`](%s) | %s. |\n", entry.Type, name, cell(strings.TrimSuffix(sentence, ".")))
			all[name] = fmt.Sprintf("%s# The `%s` %s\n\n%s\n\n%s", generated, entry.Type, role, about, table(comments.describeType(entry.Config)))
		}
	}
	index.WriteString("\n## The top level of a file\n\n" + table(comments.describeType(reflect.TypeFor[compiler.File]())))
	all["README.md"] = index.String()
	return all
}

func table(config *value) string {
	var out strings.Builder
	out.WriteString("| Setting | Takes | Default | Meaning |\n|---|---|---|---|\n")
	writeRows(&out, "", config)
	return out.String()
}

// writeRows lists nested settings by their path: batch.linger, steps[].when.
func writeRows(out *strings.Builder, path string, v *value) {
	switch v.form {
	case listOf:
		writeRows(out, path+"[]", v.element)
	case mapOf:
		writeRows(out, path+".NAME", v.element)
	}
	for _, s := range v.settings {
		name := strings.TrimPrefix(path+"."+s.Name, ".")
		fmt.Fprintf(out, "| `%s` | %s | %s | %s |\n", name, s.takes(), s.byDefault(), cell(s.description))
		writeRows(out, name, s.value)
	}
}

func (s setting) takes() string {
	switch {
	case s.Enum != nil:
		return "`" + strings.Join(s.Enum, "`, `") + "`"
	case s.Min != "":
		return s.name + ", from " + s.Min
	default:
		return s.name
	}
}

func (s setting) byDefault() string {
	switch {
	case s.Required:
		return "required"
	case s.fallback == nil:
		return ""
	default:
		return cell(strings.ReplaceAll(fmt.Sprintf("`%v`", s.fallback), "\n", `\n`))
	}
}

func cell(text string) string { return strings.ReplaceAll(text, "|", `\|`) }

// Files returns all that `go generate` writes, by its path in the repository.
func Files(catalog spec.Catalog, source Comments) (map[string][]byte, error) {
	used := map[string]string{}
	comments := Comments(func(key string) string {
		used[key] = source(key)
		return used[key]
	})
	files := map[string][]byte{}
	for name, page := range pages(catalog, comments) {
		files["docs/reference/"+name] = []byte(page)
	}
	var err error
	if files["docs/reference/pipeline.schema.json"], err = Schema(catalog, comments); err != nil {
		return nil, err
	}
	files["cmd/reference/comments.json"], err = indented(used)
	return files, err
}
