package mbean

import (
	"net"
	"testing"
)

var canonicalNames = map[string]string{
	"d:a-b=1,a=2,B=4": "d:B=4,a=2,a-b=1", "*:*": "*:*", ":*,k=v?": ":k=v?,*", "d:k=": "d:k=", `d:z="a,b=\":",y=1`: `d:y=1,z="a,b=\":"`,
	// These are not names.
	"d": "", "d:": "", "d:k": "", "d:k=v,": "", "d:k=a=b": "", `d:k="a`: "", `d:k="a"b`: "", `d:k="\x"`: "", "d:k=1,k=2": "", "d:*,*": "", "d:k*=v": "",
}

func TestParseName(t *testing.T) {
	for text, want := range canonicalNames {
		if name, err := ParseName(text); (err != nil) != (want == "") || err == nil && name.String() != want {
			t.Errorf("%s: got %s, %v; want %q", text, name, err, want)
		}
	}
}

func FuzzParseName(f *testing.F) {
	for text := range canonicalNames {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := ParseName(text)
		if err != nil {
			return
		}
		if again, err := ParseName(name.String()); err != nil || again.String() != name.String() || len(name.String()) != len(text) {
			t.Errorf("%q became %q, and then %q, %v", text, name, again, err)
		}
		for _, property := range name.Properties {
			property.Unquoted()
		}
	})
}

func TestURL(t *testing.T) {
	for text, want := range map[string]string{
		"host:9999":  "host:9999/jmxrmi",
		"[::1]:9999": "[::1]:9999/jmxrmi",
		"service:jmx:rmi://ignored:1/jndi/rmi://host:2/karaf-root": "host:2/karaf-root",
		"service:jmx:rmi:///jndi/rmi:///jmxrmi":                    "localhost:1099/jmxrmi",
		// These are refused.
		"host": "", "host:0": "", "host:port": "", "http://host:1": "", "service:jmx:rmi:///jndi/ldap://host/x": "",
		"service:jmx:rmi:///stub/rO0AB": "", "service:jmx:rmi:///jndi/rmi://host:1": "", "service:jmx:rmi:///jndi/rmi://u:p@host:1/jmxrmi": "",
	} {
		var u URL
		err := u.UnmarshalText([]byte(text))
		if got := net.JoinHostPort(u.host, u.port) + "/" + u.binding; (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s: got %s, %v; want %q", text, got, err, want)
		}
	}
}
