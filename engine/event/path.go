package event

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Path names a place in an event's body or metadata. With no keys it is the
// whole of either.
type Path struct {
	Meta bool
	Keys []string
}

// BodyPath returns the path of a field in the body.
func BodyPath(keys ...string) Path { return Path{Keys: keys} }

// MetaPath returns the path of a field in the metadata.
func MetaPath(keys ...string) Path { return Path{Meta: true, Keys: keys} }

var (
	pathSegment = regexp.MustCompile(`^(?:\.([^.\[\]]+)|\[\s*("(?:[^"\\]|\\.)*")\s*\]|\[\s*'([^']*)'\s*\])`)
	listIndex   = regexp.MustCompile(`^\[\s*-?\d+\s*\]`)
	identifier  = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)
)

// ParsePath reads a path such as a.b, a["b.c"], $event or $meta.x.
func ParsePath(text string) (Path, error) {
	rest := strings.TrimSpace(text)
	if rest == "" {
		return Path{}, errors.New("the path is empty")
	}
	var path Path
	if root := rest[:strings.IndexAny(rest+".", ".[")]; root == "$event" || root == "$meta" {
		path.Meta, rest = root == "$meta", rest[len(root):]
	} else if rest[0] != '[' {
		rest = "." + rest
	}
	for rest != "" {
		match := pathSegment.FindStringSubmatch(rest)
		if match == nil {
			if listIndex.MatchString(rest) {
				return Path{}, fmt.Errorf("path `%s` has a list index, but a path can only name fields", text)
			}
			return Path{}, fmt.Errorf("`%s` is not a path: write a.b, or a[\"b.c\"] for a name with a dot", text)
		}
		key := match[1] + match[3]
		if match[2] != "" {
			var err error
			if key, err = strconv.Unquote(match[2]); err != nil {
				return Path{}, fmt.Errorf("path `%s` has a bad escape in %s", text, match[2])
			}
		}
		path.Keys = append(path.Keys, key)
		rest = rest[len(match[0]):]
	}
	if len(path.Keys) > MaxDepth {
		return Path{}, fmt.Errorf("the path is more than %d fields deep", MaxDepth)
	}
	return path, nil
}

// String spells the path as an expression would.
func (p Path) String() string {
	var text strings.Builder
	if p.Meta {
		text.WriteString("$meta")
	} else if len(p.Keys) == 0 || !identifier.MatchString(p.Keys[0]) {
		text.WriteString("$event")
	}
	for _, key := range p.Keys {
		switch {
		case !identifier.MatchString(key):
			text.WriteString("[" + strconv.Quote(key) + "]")
		case text.Len() > 0:
			text.WriteString("." + key)
		default:
			text.WriteString(key)
		}
	}
	return text.String()
}

// Child returns the path with further keys below it.
func (p Path) Child(keys ...string) Path { return Path{p.Meta, slices.Concat(p.Keys, keys)} }

// Contains reports whether other is p or lies below it.
func (p Path) Contains(other Path) bool {
	return p.Meta == other.Meta && len(p.Keys) <= len(other.Keys) && slices.Equal(p.Keys, other.Keys[:len(p.Keys)])
}

// Equal reports whether both paths name the same place.
func (p Path) Equal(other Path) bool { return len(p.Keys) == len(other.Keys) && p.Contains(other) }

// IsBody reports whether the path is $event itself.
func (p Path) IsBody() bool { return !p.Meta && len(p.Keys) == 0 }
