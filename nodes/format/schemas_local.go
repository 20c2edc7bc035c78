package format

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine/event"
)

// schemaFile is one entry of `schemas`.
type schemaFile struct {
	path    *dsl.File
	id      uint32
	text    []byte
	records records
	err     error
}

// localRecords compiles `schemas`. It returns nothing if they cannot be used.
func (s *Settings) localRecords(c *spec.Context) records {
	files := s.schemaFiles(c)
	complete := len(files) > 0
	for _, file := range files {
		// Unlike a certificate, a schema is part of the pipeline: its absence is always an error.
		var err error
		if file.text, err = c.Doc.ReadFile(string(*file.path)); err != nil {
			c.Errorf(file.path, "cannot read the schema %s: %v", *file.path, dsl.Cause(err))
			complete = false
		}
	}
	if !complete {
		return nil
	}
	if s.Format == "avro" {
		compileAvro(files, s.framing())
	} else {
		compileProtobuf(c, files)
	}
	var all records
	for _, file := range files {
		if file.err != nil {
			c.Errorf(file.path, "cannot use %s: %v", *file.path, file.err)
			complete = false
		}
		all = append(all, file.records...)
	}
	if !complete {
		return nil
	}
	return s.chooseRecords(c, all)
}

func (s *Settings) hasIDs() bool { return s.Schemas != nil && s.Schemas.Kind == dsl.Map }

func (s *Settings) schemaFiles(c *spec.Context) []*schemaFile {
	if s.Schemas == nil {
		return nil
	}
	if s.hasIDs() {
		return s.filesByID(c)
	}
	var list struct {
		Files []dsl.File `yaml:"schemas" required:"true"`
	}
	c.Doc.Decode(mapWith("schemas", s.Schemas), s.Schemas, "the format", &list)
	// Any version of a .proto file reads the records of the others. Avro needs the writer's own.
	if s.framing() == byteFraming || s.framing() == confluentFraming && (s.Format == "avro" || len(list.Files) > 1) {
		c.Errorf(&s.Schemas, "with `framing: %s`, `schemas` must give each file's id", s.framing()).Hint("write it like {1: first.avsc, 2: second.avsc}")
		return nil
	}
	files := make([]*schemaFile, len(list.Files))
	for i := range files {
		files[i] = &schemaFile{path: &list.Files[i]}
	}
	return files
}

func (s *Settings) filesByID(c *spec.Context) (files []*schemaFile) {
	if !s.framed() {
		c.Errorf(&s.Schemas, "ids in `schemas` need a `framing` that carries them").Hint("add `framing: byte` or `framing: confluent`")
		return nil
	}
	var table struct {
		Files []dsl.Named[dsl.File] `yaml:"schemas" required:"true"`
	}
	c.Doc.Decode(mapWith("schemas", s.Schemas), s.Schemas, "the format", &table)
	least, most := int64(0), int64(math.MaxInt32)
	if s.framing() == byteFraming {
		least, most = math.MinInt8, math.MaxUint8
	}
	for i := range table.Files {
		entry := &table.Files[i]
		number, err := strconv.ParseInt(entry.Name, 10, 64)
		// In Java a byte is signed, so -1 and 255 are one id.
		file := &schemaFile{path: &entry.Value, id: uint32(number & most)}
		switch {
		case err != nil || number < least || number > most:
			c.Doc.Errorf(entry.Key, "`%s` is not a schema id: it must be a number from %d to %d", entry.Name, least, most).Hint("write `id: file`")
		case slices.ContainsFunc(files, func(other *schemaFile) bool { return other.id == file.id }):
			c.Doc.Errorf(entry.Key, "the id %d is already taken", file.id)
		default:
			files = append(files, file)
		}
	}
	return files
}

// compileAvro lets a file name the types of others, in whatever order they are listed.
func compileAvro(files []*schemaFile, by framing) {
	var known []string
	for before := -1; before < len(known); {
		before = len(known)
		for _, file := range files {
			if file.records != nil {
				continue
			}
			// The first round gives each file nothing, since two may define one name.
			text := string(event.TrimJSON(file.text))
			if file.records, file.err = avroRecords(file.id, by, text, known[:before]); file.err == nil {
				known = append(known, text)
			}
		}
	}
}

// compileProtobuf looks for an import beside the listed file, then in each folder above it.
func compileProtobuf(c *spec.Context, files []*schemaFile) {
	for _, file := range files {
		folder, root := filepath.Split(string(*file.path))
		if absolute, err := filepath.Abs(folder); err == nil {
			folder = absolute
		}
		file.records, file.err = protobufRecords(file.id, root, func(name string) ([]byte, error) {
			if name == root {
				return file.text, nil
			}
			return readImport(c.Doc, folder, filepath.FromSlash(name))
		})
	}
}

func readImport(doc *dsl.Document, folder, name string) ([]byte, error) {
	text, err := doc.ReadFile(filepath.Join(folder, name))
	if parent := filepath.Dir(folder); err != nil && parent != folder {
		if text, err := readImport(doc, parent, name); err == nil {
			return text, nil
		}
	}
	return text, err
}

// chooseRecords leaves one type for each frame that a record can have.
func (s *Settings) chooseRecords(c *spec.Context, all records) (chosen records) {
	named := all.where(func(r *record) bool { return r.isNamed(s.Message) })
	if s.Message != "" && len(named) == 0 {
		c.Errorf(&s.Message, "the `schemas` have no `%s`", s.Message).Suggest(s.Message, all.names())
		return nil
	}
	done := map[uint32]bool{}
	for _, first := range all {
		if done[first.id] {
			continue
		}
		done[first.id] = true
		sameID := func(r *record) bool { return r.id == first.id }
		choices := named.where(sameID)
		if len(choices) == 0 {
			if choices = all.where(sameID); s.framing() != confluentFraming {
				choices = choices.outermost()
			}
		}
		if len(choices) > 1 && s.framing() != confluentFraming {
			c.Errorf(&s.Schemas, "a record could be any of `%s`", strings.Join(choices.names(), "`, `")).Hint("say which with `message`")
			return nil
		}
		chosen = append(chosen, choices...)
	}
	return chosen
}
