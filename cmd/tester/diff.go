package tester

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"github.com/dataflow/dataflow/engine/event"
)

// differences has a line for each place where two values differ.
type differences []string

func (d *differences) addf(format string, args ...any) { *d = append(*d, fmt.Sprintf(format, args...)) }

// place spells where a value lies. Its zero value is the body.
type place struct{ root, rest string }

func (p place) child(name string) place {
	return place{p.root, p.rest + strings.TrimPrefix(event.MetaPath(name).String(), "$meta")}
}

func (p place) String() string {
	if p.root == "" && strings.HasPrefix(p.rest, ".") {
		return p.rest[1:]
	}
	return cmp.Or(p.root, "$event") + p.rest
}

// compare takes JSON values, where nil is one that is absent. The order of keys and
// the spelling of a number do not count.
func (d *differences) compare(at place, want, got []byte) {
	switch {
	case got == nil:
		d.addf("%s: expected %s, but it is missing", at, show(want))
	case want == nil:
		d.addf("%s: got %s, which is not expected", at, show(got))
	case event.IsObject(want) && event.IsObject(got):
		d.compareObjects(at, want, got)
	case event.IsList(want) && event.IsList(got):
		d.compareLists(at, want, got)
	case !sameScalar(want, got):
		d.addf("%s: expected %s, got %s", at, show(want), show(got))
	}
}

func (d *differences) compareObjects(at place, want, got []byte) {
	var names []string
	values := map[string]*[2][]byte{}
	for side, object := range [][]byte{want, got} {
		for member := range event.Members(object) {
			name := string(member.Name())
			if values[name] == nil {
				names, values[name] = append(names, name), new([2][]byte)
			}
			values[name][side] = member.Value
		}
	}
	for _, name := range names {
		d.compare(at.child(name), values[name][0], values[name][1])
	}
}

func (d *differences) compareLists(at place, want, got []byte) {
	var pairs [][2][]byte
	for side, list := range [][]byte{want, got} {
		i := 0
		for element := range event.Elements(list) {
			if i == len(pairs) {
				pairs = append(pairs, [2][]byte{})
			}
			pairs[i][side] = element
			i++
		}
	}
	for i, pair := range pairs {
		d.compare(place{at.root, fmt.Sprintf("%s[%d]", at.rest, i)}, pair[0], pair[1])
	}
}

// compareNamed passes over the members that want does not name. Null is absent.
func (d *differences) compareNamed(at place, want, got []byte) {
	for member := range event.Members(want) {
		name := string(member.Name())
		if value := event.Lookup(got, name); value != nil || !event.IsNull(member.Value) {
			d.compare(at.child(name), member.Value, value)
		}
	}
}

func (d *differences) compareBytes(name string, want, got []byte) {
	if !bytes.Equal(want, got) {
		d.addf("%s, in hex:\n  expected %x\n  got      %x", name, want, got)
	}
}

func sameScalar(a, b []byte) bool {
	x, y := event.ValueOf(a, nil), event.ValueOf(b, nil)
	switch {
	case bytes.Equal(a, b):
		return true
	case x.IsNumber() && y.IsNumber():
		m, okA := new(big.Rat).SetString(string(a))
		n, okB := new(big.Rat).SetString(string(b))
		return okA && okB && m.Cmp(n) == 0
	default:
		return x.Type == event.String && y.Type == event.String && bytes.Equal(x.Bytes(), y.Bytes())
	}
}

func show(raw []byte) string {
	const longest = 1000
	text := event.AppendCompact(nil, raw)
	if len(text) > longest {
		return strings.ToValidUTF8(string(text[:longest]), "") + "…"
	}
	return string(text)
}
