package splunk

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// rawEncoder writes text for the raw endpoint, where metadata goes in the query.
type rawEncoder struct {
	*templates
	lineBreaker string
	last        [len(metadataKeys)]struct{ text, escaped string }
}

// maxQueryValueBytes keeps a request line within what proxies accept. They would
// refuse a longer one as a whole, which holds the flow.
const maxQueryValueBytes = 1800

func (e *rawEncoder) Encode(v *event.View, item *engine.Item) (err error) {
	if isBlank(v) {
		return engine.ErrFiltered
	}
	if item.Destination, err = e.appendToken(item.Destination, v); err != nil {
		return err
	}
	separator := byte('?')
	for key, setting := range e.metadata {
		text, err := setting.Text(v)
		if err != nil {
			return fmt.Errorf("`%s`: %w", metadataKeys[key], err)
		}
		if len(text) == 0 {
			continue
		}
		escaped := e.escape(key, text)
		if len(escaped) > maxQueryValueBytes {
			return fmt.Errorf("`%s` takes %d bytes of the query, and the limit is %d", metadataKeys[key], len(escaped), maxQueryValueBytes)
		}
		item.Destination = append(append(append(append(item.Destination, separator), metadataKeys[key]...), '='), escaped...)
		if separator = '&'; key == indexKey {
			item.FromEvent = setting.FromEvent(text)
		}
	}
	item.Body = append(v.AppendText(item.Body), e.lineBreaker...)
	return nil
}

// escape remembers its last answer for each key, since values seldom change.
func (e *rawEncoder) escape(key int, text []byte) string {
	last := &e.last[key]
	if last.text != string(text) {
		last.text = string(text)
		last.escaped = url.QueryEscape(string(event.ValidUTF8(text)))
	}
	return last.escaped
}

// indexInQuery reads the index back from a query that Encode wrote.
func indexInQuery(query string) []byte {
	values, _ := url.ParseQuery(strings.TrimPrefix(query, "?"))
	return []byte(values.Get("index"))
}
