// Package protobuf converts between the binary encoding of Protocol Buffers and
// JSON. A message type is compiled once into a plan, and a record is then
// transcoded from bytes to bytes with no message built in between.
package protobuf

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// An export of a compiled file spells out the entry type of each map, which
// .proto syntax forbids. Confluent's Java serializer registers such files.
var mapEntryOption = regexp.MustCompile(`option\s+map_entry\s*=\s*true\s*;`)

// Parse compiles a file and lists its messages, each before those nested in it.
// read gives its text, and that of its imports, by name.
// The files of google/protobuf, google/type and confluent are built in.
func Parse(name string, read func(name string) ([]byte, error)) ([]*Message, error) {
	p := planner{plans: map[protoreflect.FullName]*plan{}, exported: map[string]bool{}}
	resolve := func(name string) (protocompile.SearchResult, error) {
		if found, ok := builtIn(name); ok {
			return found, nil
		}
		text, err := read(name)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.exported[name] = mapEntryOption.Match(text)
		return protocompile.SearchResult{Source: bytes.NewReader(mapEntryOption.ReplaceAll(text, nil))}, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(resolve), MaxParallelism: 1}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	messages := p.declared(files[0].Messages(), nil)
	if len(messages) == 0 {
		return nil, errors.New("it declares no message")
	}
	return messages, nil
}

// declared lists messages and those inside them. The entries that stand behind
// map fields are not written in the file, and so have no index.
func (p *planner) declared(descriptors protoreflect.MessageDescriptors, parent []int) (messages []*Message) {
	index := 0
	for i := range descriptors.Len() {
		if descriptor := descriptors.Get(i); !descriptor.IsMapEntry() {
			indexes := append(slices.Clip(parent), index)
			if index++; !p.isEntry(descriptor) {
				messages = append(messages, &Message{root: p.plan(descriptor), indexes: indexes})
			}
			messages = append(messages, p.declared(descriptor.Messages(), indexes)...)
		}
	}
	return messages
}
