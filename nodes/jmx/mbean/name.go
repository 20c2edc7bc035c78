package mbean

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
)

// Name is a bean's ObjectName, or a pattern of them.
type Name struct {
	Domain string
	// Properties are sorted by key.
	Properties []Property
	// open means that a pattern allows further properties.
	open bool
}

// Property is one key of a name. Value is as written, with any quotes.
type Property struct{ Key, Value string }

// ParseName reads a name or a pattern, by the rules of javax.management.ObjectName.
func ParseName(text string) (Name, error) {
	domain, rest, ok := strings.Cut(text, ":")
	if !ok || strings.Contains(domain, "\n") {
		return Name{}, errors.New("it needs a domain and a colon")
	}
	name := Name{Domain: domain}
	for more := true; more; {
		if !name.open && (rest == "*" || strings.HasPrefix(rest, "*,")) {
			name.open, rest = true, rest[1:]
		} else {
			property, err := firstProperty(rest)
			if err != nil {
				return Name{}, err
			}
			name.Properties, rest = append(name.Properties, property), rest[len(property.Key)+1+len(property.Value):]
		}
		if rest, more = strings.CutPrefix(rest, ","); !more && rest != "" {
			return Name{}, fmt.Errorf("a value must be in quotes to hold %q", rest[0])
		}
	}
	slices.SortFunc(name.Properties, func(a, b Property) int { return strings.Compare(a.Key, b.Key) })
	for i := 1; i < len(name.Properties); i++ {
		if key := name.Properties[i].Key; key == name.Properties[i-1].Key {
			return Name{}, fmt.Errorf("it has the key `%s` twice", key)
		}
	}
	return name, nil
}

func firstProperty(text string) (Property, error) {
	key, rest, ok := strings.Cut(text, "=")
	if !ok || key == "" || strings.ContainsAny(key, ",:*?\n") {
		return Property{}, errors.New("after the colon come key=value pairs, or *, with commas between")
	}
	if !strings.HasPrefix(rest, `"`) {
		if end := strings.IndexAny(rest, ",=:\"\n"); end >= 0 {
			rest = rest[:end]
		}
		return Property{key, rest}, nil
	}
	for i := 1; i < len(rest); i++ {
		if rest[i] == '"' {
			return Property{key, rest[:i+1]}, nil
		}
		if rest[i] == '\\' {
			if i++; i == len(rest) || !strings.Contains(`\"*?n`, rest[i:i+1]) {
				return Property{}, fmt.Errorf("the value of `%s` has an unknown escape", key)
			}
		}
	}
	return Property{}, fmt.Errorf("the value of `%s` has no closing quote", key)
}

// String is the canonical form.
func (n Name) String() string {
	parts := make([]string, 0, len(n.Properties)+1)
	for _, p := range n.Properties {
		parts = append(parts, p.Key+"="+p.Value)
	}
	if n.open {
		parts = append(parts, "*")
	}
	return n.Domain + ":" + strings.Join(parts, ",")
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\*`, `*`, `\?`, `?`, `\n`, "\n")

// Unquoted is the value without quotes and escapes.
func (p Property) Unquoted() string {
	if !strings.HasPrefix(p.Value, `"`) {
		return p.Value
	}
	return unescaper.Replace(p.Value[1 : len(p.Value)-1])
}

// NameClass is the Java class of a Name.
const NameClass = "javax.management.ObjectName"

// NameText returns a serialized name, with its keys in the order of registration.
func NameText(name *javaser.Value) string {
	if written := name.Written(NameClass); len(written) > 0 && written[0].Kind() == javaser.String {
		return written[0].Text()
	}
	return ""
}
