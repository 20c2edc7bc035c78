package mbean

import "testing"

func FuzzURL(f *testing.F) {
	f.Add("[::1]:9999")
	f.Add("service:jmx:rmi://ignored:1/jndi/rmi://host/jmxrmi")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second URL
		if first.UnmarshalText([]byte(text)) == nil && (second.UnmarshalText([]byte(first.String())) != nil || first != second) {
			t.Errorf("it reads as %#v, and then as %#v", first, second)
		}
	})
}
