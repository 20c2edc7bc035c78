package kafkaconsumer

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/dataflow/dataflow/cmd/importer"
)

// schema is an Avro record of a header and a body.
type schema struct {
	// id is the first byte of its messages.
	id int
	// file is its key among the ids, and name the record's name with no namespace.
	file, name   string
	header, body []field
}

// field is a member of a header or a body.
type field struct {
	name string
	// kinds holds its Avro type, or the branches of its union apart from null.
	kinds    []string
	nullable bool
}

// addAvroSource adds the source of the Avro topics, and returns their schemas.
func (c *conversion) addAvroSource(topics []topic) []schema {
	schemas := c.readSchemas()
	source := c.addSource("avro", topics)
	source.Set("format", importer.Fixed("avro"))
	source.Set("framing", importer.Fixed("byte"))
	files := &importer.Map{}
	for _, s := range schemas {
		files.Set(strconv.Itoa(s.id), importer.Fixed(filepath.ToSlash(filepath.Join(c.schemasDir, s.file)))).From(s.file)
	}
	if entry := source.Set("schemas", files); !filepath.IsAbs(c.schemasDir) {
		entry.Note("These paths start at this file's folder.")
	}
	return schemas
}

func (c *conversion) readSchemas() (schemas []schema) {
	ids, err := importer.ReadFile(c.idsPath, importer.ReadProperties)
	if err != nil {
		c.Refuse("", "the Avro topics need their schema ids: %v", err)
	} else if len(ids) == 0 {
		c.Refuse("", "%s lists no schemas for the Avro topics", c.idsPath)
	}
	for _, file := range slices.Sorted(maps.Keys(ids)) {
		id, err := strconv.Atoi(strings.TrimSpace(ids[file]))
		if err != nil || id < -128 || id > 255 {
			c.Refuse(file, "its id in %s must be a number from -128 to 255", c.idsPath)
			continue
		}
		s, err := readSchema(filepath.Join(c.schemasDir, file))
		if err != nil {
			c.Refuse(file, "%v", err)
			continue
		}
		s.id, s.file = id&0xff, file // Java's bytes are signed
		if i := slices.IndexFunc(schemas, func(other schema) bool { return other.id == s.id }); i >= 0 {
			c.Refuse(file, "%s has the same id", schemas[i].file)
		}
		schemas = append(schemas, s)
	}
	slices.SortFunc(schemas, func(a, b schema) int { return cmp.Compare(a.id, b.id) })
	return schemas
}

func readSchema(path string) (schema, error) {
	text, err := importer.ReadText(path)
	if err != nil {
		return schema{}, err
	}
	parsed, err := avro.Parse(text, avro.WithLaxNames(nil))
	if err != nil {
		return schema{}, err
	}
	root := parsed.Root()
	s := schema{name: root.Name[strings.LastIndexByte(root.Name, '.')+1:], header: fieldsOf(root, "header"), body: fieldsOf(root, "body")}
	if !has(s.header, "type") || !has(s.header, "time") || len(s.body) == 0 {
		return s, fmt.Errorf("%s needs a `header` record with `type` and `time`, and a `body` record, all in lower case", path)
	}
	return s, nil
}

func fieldsOf(root *avro.SchemaNode, part string) (fields []field) {
	i := slices.IndexFunc(root.Fields, func(f avro.SchemaField) bool { return f.Name == part })
	if i < 0 {
		return nil
	}
	for _, member := range root.Fields[i].Type.Fields {
		f, branches := field{name: member.Name}, member.Type.Branches
		if len(branches) == 0 {
			branches = []avro.SchemaNode{member.Type}
		}
		for _, branch := range branches {
			if branch.Type == "null" {
				f.nullable = true
			} else {
				f.kinds = append(f.kinds, branch.Type)
			}
		}
		fields = append(fields, f)
	}
	return fields
}

func has(fields []field, name string) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return f.name == name })
}
