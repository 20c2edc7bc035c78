package types

import (
	"encoding/json"
	"testing"
)

func FuzzConvertedTextHasItsType(f *testing.F) {
	for _, text := range []string{" +7", "0x1p-2", "T", "2026-01-02T03:04:05Z", "-", `{"a":1}`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, declared := range []*Type{String, Int, Float, Bool, Time, MapOf(Int)} {
			if value, ok := declared.AppendConverted(nil, text); ok && (!json.Valid(value) || declared.Mismatch(value) != nil) {
				t.Errorf("as %s it is %s", declared, value)
			}
		}
	})
}
