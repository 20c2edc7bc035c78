package javaser

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func read(stream string) (v *Value, rest string, err error) {
	in := bufio.NewReaderSize(strings.NewReader(magic+stream), 16)
	r := NewReader(in)
	if err = r.Begin(); err == nil {
		v, err = r.Read()
	}
	left, _ := io.ReadAll(in)
	return v, string(left), err
}

func TestWhatIsWrittenIsReadAndNoFurther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.Just(strings.Repeat("\x00😀", 9000))), 0, 3).Draw(t, "texts")
		stream := string(AppendStrings(nil, texts...))
		v, rest, err := read(stream + "next")
		if err != nil || rest != "next" || !slices.EqualFunc(v.Elements(), texts, func(v *Value, text string) bool { return v.Text() == text }) {
			t.Fatalf("error %v, and %q left", err, rest)
		}
		if _, _, err := read(stream[:rapid.IntRange(0, len(stream)-1).Draw(t, "cut")]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("a stream that is cut short gives %v", err)
		}
	})
}

func TestBadStreamsAreRefused(t *testing.T) {
	class := func(name string) string { return string(appendDescriptor(nil, name, 1, flagSerializable)) }
	child := strings.TrimSuffix(class("C"), "\x70") // its superclass follows
	const firstReference, huge = "\x71\x00\x7E\x00\x00", "\xFF\xFF\xFF\xFF"
	fullString := "\x7C\x00\x00\x00\x00\x01\x00\x00\x00" + strings.Repeat("x", MaxItemBytes)
	for _, test := range []struct{ stream, want string }{
		{firstReference, "no earlier value"},
		{"\x71\x00\x00\x00\x00", "no earlier value"},
		{"\x73\x70", "has no class"},
		{"\x73\x74\x00\x00", "a class was expected"},
		{"\x73" + child + firstReference, "a class was expected"},
		{"\x73" + strings.Repeat(child, 70) + "\x70", "64 superclasses"},
		{"\x75" + class("C") + huge, "an array is of class C"},
		{"\x75" + class("[J") + huge, "limit of 16 MiB"},
		{"\x7C" + huge + huge, "limit of 16 MiB"},
		{"\x7A" + huge, "limit of 16 MiB"},
		{"\x75" + class("[L") + huge + strings.Repeat("\x70", MaxValues), "limit of 1000000 values"},
		{"\x75" + class("[L") + huge + strings.Repeat("\x75"+firstReference+huge, MaxDepth), "nested deeper"},
		{"\x75" + class("[L") + huge + strings.Repeat(fullString, 4), "limit of 64 MiB"},
	} {
		if _, _, err := read(test.stream); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.40q: got %v, want %q", test.stream, err, test.want)
		}
	}
}
