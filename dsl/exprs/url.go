package exprs

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/engine/event"
)

// urlShape takes a URL or an HTTP request line apart. It gives nil for a value
// that is not text, and leaves out the parts of a URL that does not parse.
func urlShape(arena *event.Arena, request, patterns, queryKeys event.Value) (event.Value, error) {
	allKeys := queryKeys.Type == event.String && string(queryKeys.Bytes()) == "all"
	switch {
	case !patterns.IsNil() && patterns.Type != event.List:
		return event.Value{}, errors.New(`url_shape takes its patterns as a list, such as ["/users/:id"]`)
	case !queryKeys.IsNil() && queryKeys.Type != event.List && !allKeys:
		return event.Value{}, errors.New(`url_shape takes its query keys as a list, or "all"`)
	case request.Type != event.String:
		return event.Value{}, nil
	}
	shape := textObject(append(arena.Alloc(5*len(request.Bytes())+256), '{'))
	parts := strings.SplitN(event.Borrow(request.Bytes()), " ", 4)
	target := parts[0]
	if len(parts) == 3 {
		target = parts[1]
		shape.add("method", parts[0])
		shape.add("protocol_version", parts[2])
	}
	if parsed, err := url.Parse(target); err == nil {
		shape.add("uri", target)
		whole := shape.addPath(parsed.Path, patterns)
		if parsed.RawQuery != "" {
			whole += "?" + shape.addQuery(parsed, func(key string) bool { return allKeys || slices.Contains(stringsOf(queryKeys), key) })
		}
		shape.add("shape", whole)
	}
	return event.ValueOf(append(shape, '}'), nil), nil
}

// textObject is a JSON object of strings that has not been closed yet.
type textObject []byte

func (o *textObject) add(name, text string) {
	*o = event.AppendString(event.AppendKey(event.AppendComma(*o), name), event.BytesOf(text))
}

func (o *textObject) addPath(path string, patterns event.Value) (shape string) {
	o.add("path", path)
	shape = path
	for _, pattern := range stringsOf(patterns) {
		before := len(*o)
		if o.addSegments(path, pattern) {
			shape = pattern
			break
		}
		*o = (*o)[:before]
	}
	o.add("pathshape", shape)
	return shape
}

// addSegments adds what each :name stands for, and reports whether the whole path matches.
func (o *textObject) addSegments(path, pattern string) bool {
	for {
		want, patternRest, morePattern := strings.Cut(pattern, "/")
		segment, pathRest, morePath := strings.Cut(path, "/")
		if start, open := strings.CutSuffix(want, "*"); open && !morePattern {
			return strings.HasPrefix(path, start)
		}
		if name, variable := strings.CutPrefix(want, ":"); variable && segment != "" {
			o.add("path_"+name, segment)
		} else if want != segment {
			return false
		}
		if !morePattern || !morePath {
			return morePattern == morePath
		}
		pattern, path = patternRest, pathRest
	}
}

func (o *textObject) addQuery(parsed *url.URL, wanted func(key string) bool) (shape string) {
	o.add("query", parsed.RawQuery)
	query := parsed.Query()
	var blanks []string
	for _, key := range slices.Sorted(maps.Keys(query)) {
		values := query[key]
		blanks = append(blanks, slices.Repeat([]string{key + "=?"}, len(values))...)
		if wanted(key) {
			slices.Sort(values)
			o.add("query_"+key, strings.Join(values, ", "))
		}
	}
	shape = strings.Join(blanks, "&")
	o.add("queryshape", shape)
	return shape
}

// stringsOf returns the strings in a list. They borrow from it.
func stringsOf(list event.Value) (texts []string) {
	for element := range event.Elements(list.Bytes()) {
		if value := event.ValueOf(element, nil); value.Type == event.String {
			texts = append(texts, event.Borrow(value.Bytes()))
		}
	}
	return texts
}
