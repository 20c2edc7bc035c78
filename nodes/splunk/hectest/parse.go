package hectest

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/dataflow/dataflow/engine/event"
)

// Event is an indexed event. Its slices point into its request, which they keep in memory.
type Event struct {
	// Body is the JSON of `event` as it was sent, or the text of a raw event.
	Body []byte
	// Fields is the JSON of `fields`, or nil.
	Fields []byte
	// Time is as it was spelt, without quotes.
	Time                            string
	Index, Source, Sourcetype, Host string
	Token, Channel                  string
}

// Text is the event as a search shows it: a JSON string loses its quotes.
func (e Event) Text() string {
	if bytes.HasPrefix(e.Body, []byte(`"`)) && event.Validate(e.Body) == nil {
		return text(e.Body)
	}
	return string(e.Body)
}

func text(raw []byte) string { return string(event.ValueOf(raw, nil).Text(nil)) }

// Outcomes of an envelope that are not status codes.
const (
	indexed    = 0
	skipped    = -1
	unknownKey = -2
)

// parse returns the events to index and the reply.
func parse(r *Request, token string, o *Options) ([]Event, *Reply) {
	query := r.URL.Query()
	defaults := Event{
		Index: query.Get("index"), Source: query.Get("source"), Sourcetype: query.Get("sourcetype"),
		Host: query.Get("host"), Time: query.Get("time"), Token: token, Channel: r.Channel,
	}
	content := event.TrimJSON(r.Content)
	switch {
	case len(content) == 0:
		return nil, Code(5)
	case r.Endpoint == RawEndpoint:
		return parseRaw(r.Content, defaults, o)
	}
	var events []Event
	for position, raw := range envelopes(content) {
		e := defaults
		switch outcome := e.read(raw, o); {
		case outcome == indexed:
			events = append(events, e)
		case outcome == skipped:
		case outcome == unknownKey && len(raw) == len(content):
			return nil, Code(5)
		case outcome == unknownKey:
			return events, Code(0)
		case outcome == 7:
			return events, Code(7).At(position + 1)
		default:
			return events, Code(outcome).At(position)
		}
	}
	return events, Code(0)
}

func parseRaw(content []byte, e Event, o *Options) (events []Event, _ *Reply) {
	if !o.allows(e.Index) {
		return nil, Code(7).At(1)
	}
	for e.Body = range bytes.SplitSeq(content, []byte(cmp.Or(o.LineBreaker, "\n"))) {
		if len(bytes.TrimSpace(e.Body)) > 0 {
			events = append(events, e)
		}
	}
	return events, Code(0)
}

func (o *Options) allows(index string) bool {
	return index == "" || o.Indexes == nil || slices.Contains(o.Indexes, index)
}

// envelopes cuts a body into what should each be an envelope.
func envelopes(content []byte) (all [][]byte) {
	if event.IsList(content) && event.Validate(content) == nil {
		return slices.Collect(event.Elements(content))
	}
	for len(content) > 0 {
		end := objectEnd(content)
		all, content = append(all, content[:end]), event.TrimJSON(content[end:])
	}
	return all
}

// objectEnd finds the brace that closes the first one, or else the end.
func objectEnd(b []byte) int {
	for i, depth := 0, 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			for i++; i < len(b) && b[i] != '"'; i++ {
				if b[i] == '\\' {
					i++
				}
			}
		case '{':
			depth++
		case '}':
			if depth--; depth <= 0 {
				return i + 1
			}
		}
	}
	return len(b)
}

// read fills in the event from an envelope, and returns its outcome.
func (e *Event) read(raw []byte, o *Options) int {
	if len(raw) > cmp.Or(o.MaxEventBytes, 5<<20) || !event.IsObject(raw) || !utf8.Valid(raw) || event.Validate(raw) != nil {
		return 6
	}
	for member := range event.Members(raw) {
		var target *string
		switch string(member.Name()) {
		case "event":
			e.Body = member.Value
		case "fields":
			e.Fields = member.Value
		case "time":
			e.Time = text(member.Value)
			if _, err := strconv.ParseFloat(e.Time, 64); err != nil {
				return 15
			}
		case "index":
			target = &e.Index
		case "source":
			target = &e.Source
		case "sourcetype":
			target = &e.Sourcetype
		case "host":
			target = &e.Host
		default:
			return unknownKey
		}
		if target != nil {
			if member.Value[0] != '"' {
				return 6
			}
			*target = cmp.Or(text(member.Value), *target)
		}
	}
	return e.check(o)
}

func (e *Event) check(o *Options) int {
	switch {
	case e.Fields != nil && !isFlat(e.Fields):
		return 15
	case e.Body == nil && e.Fields != nil:
		return skipped
	case e.Body == nil:
		return 12
	case e.Body[0] == 'n' || e.Body[0] == 'f':
		return 6
	case e.Body[0] == '"' && len(bytes.TrimSpace(event.ValueOf(e.Body, nil).Bytes())) == 0:
		return 13
	case !o.allows(e.Index):
		return 7
	default:
		return indexed
	}
}

func isFlat(fields []byte) bool {
	for member := range event.Members(fields) {
		for element := range event.Elements(member.Value) {
			if event.IsObject(element) || event.IsList(element) {
				return false
			}
		}
		if event.IsObject(member.Value) {
			return false
		}
	}
	return event.IsObject(fields)
}
