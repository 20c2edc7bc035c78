package types

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/engine/event"
)

func TestEdits(t *testing.T) {
	ab := Object(Field{"a", Int}, Field{"b", Object(Field{"c", String})})
	for want, got := range map[string]*Type{
		"{a: float, b: {c: string}, d: bool}": Unify(ab, Object(Field{"a", Float}, Field{"d", Bool})),
		"{a: any, b: {c: string}}":            Unify(ab, Object(Field{"a", String})),
		"{a: any, b: any, ...}":               Unify(ab, MapOf(Any)),
		"any":                                 Unify(ab, Text),
		"[float]":                             Unify(ListOf(Int), ListOf(Float)),
		"{a: int, b: {c: string, e: time}}":   ab.With([]string{"b", "e"}, Time),
		"{x: {y: int, ...}, ...}":             Any.With([]string{"x", "y"}, Int),
		"{a: int, b: {}}":                     ab.Without([]string{"b", "c"}),
		"{b: {c: string}, a: bool}":           ab.Merged(Object(Field{"a", Bool})),
		"{a: int, b: {c: string}}":            ab,
	} {
		if got.String() != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFieldIsRemovedOnlyIfNoInputHasIt(t *testing.T) {
	removed := Any.Without([]string{"a"})
	if Unify(removed, removed.With([]string{"b"}, Int)).Field("a") != nil {
		t.Error("a came back")
	}
	if Unify(removed, MapOf(Any)).Field("a") == nil || removed.With([]string{"a"}, Int).Field("a") != Int {
		t.Error("a stayed removed")
	}
}

func TestATypeCannotDoubleForEver(t *testing.T) {
	port := PortOf(Object())
	for range 200 {
		port = port.With(event.BodyPath("a"), port.Body).With(event.BodyPath("b"), port.Body)
	}
	if port.Body.partsLeft(3*maxParts) < 0 {
		t.Error("the type is too large")
	}
}

func drawType(t *rapid.T, depth int) *Type {
	switch n := rapid.IntRange(0, 3).Draw(t, "shape"); {
	case depth == 0 || n == 0:
		return rapid.SampledFrom([]*Type{Any, String, Int, Float, Bool}).Draw(t, "scalar")
	case n == 1:
		return ListOf(drawType(t, depth-1))
	}
	object := Object()
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 3, rapid.ID).Draw(t, "names") {
		object.Fields = append(object.Fields, Field{name, drawType(t, depth-1)})
	}
	return object
}

func appendExample(dst []byte, t *Type) []byte {
	switch t.Kind {
	case ListKind:
		return append(appendExample(append(dst, '['), t.Elem), ']')
	case ObjectKind:
		dst = append(dst, '{')
		for _, f := range t.Fields {
			dst = appendExample(event.AppendKey(event.AppendComma(dst), f.Name), f.Type)
		}
		return append(dst, '}')
	default:
		return append(dst, map[Kind]string{AnyKind: `[{}]`, StringKind: `"s"`, IntKind: "1", FloatKind: "1.5", BoolKind: "true"}[t.Kind]...)
	}
}

func TestAUnifiedTypeHoldsTheValuesOfBoth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawType(t, 3), drawType(t, 3)
		for _, side := range []*Type{a, b} {
			if wrong := Unify(a, b).Mismatch(appendExample(nil, side)); wrong != nil {
				t.Fatalf("%s and %s make %s: %v", a, b, Unify(a, b), wrong.Below(event.Path{}))
			}
		}
	})
}
