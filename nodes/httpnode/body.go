package httpnode

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/lineproto"
)

const (
	firstBodyBytes = 4 << 10
	// leastBufferedBytes is the memory for all bodies, unless four of the largest need more.
	leastBufferedBytes = 128 << 20
)

// body is a request's content. It is charged to the handler as it arrives, so
// that a client cannot hold memory by only announcing a length.
type body struct {
	*handler
	data []byte
}

func (b *body) read(r *http.Request) *refusal {
	limit := int64(b.MaxBodyBytes)
	tooLarge := func() *refusal {
		return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %s (max_body_bytes)", b.MaxBodyBytes)
	}
	if r.ContentLength > limit {
		return tooLarge()
	}
	var content io.Reader = r.Body
	var err error
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip", "x-gzip":
		if content, err = gzip.NewReader(r.Body); errors.Is(err, io.EOF) {
			return nil
		}
	default:
		return refuse(http.StatusUnsupportedMediaType, "the Content-Encoding must be gzip, or none")
	}
	for err == nil && int64(len(b.data)) <= limit {
		if len(b.data) == cap(b.data) && !b.grow(min(max(2*int64(cap(b.data)), firstBodyBytes), limit+1)) {
			return refuse(http.StatusTooManyRequests, "too many large requests are under way")
		}
		var n int
		n, err = content.Read(b.data[len(b.data):cap(b.data)])
		b.data = b.data[:len(b.data)+n]
	}
	switch {
	case int64(len(b.data)) > limit:
		return tooLarge()
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "the body did not arrive within %s (timeout)", b.Timeout)
	default:
		return refuse(http.StatusBadRequest, "cannot read the body: %v", err)
	}
}

func (b *body) grow(size int64) bool {
	more := size - int64(cap(b.data))
	// A small request is let in whatever the large ones hold.
	if b.buffered.Add(more) > max(leastBufferedBytes, 4*int64(b.MaxBodyBytes)) && size > firstBodyBytes {
		b.buffered.Add(-more)
		return false
	}
	b.data = append(make([]byte, 0, size), b.data...)
	return true
}

func (b *body) release() {
	b.buffered.Add(-int64(cap(b.data)))
	b.data = nil
}

// split cuts a body into records.
func split(body []byte, format, contentType string) (iter.Seq[[]byte], *refusal) {
	switch {
	case len(body) == 0:
		return lines(nil), nil
	case format == "bytes" || format == "avro" || format == "protobuf":
		return slices.Values([][]byte{body}), nil
	case format == "influx":
		return points(body), nil
	case format != "json" || strings.Contains(contentType, "ndjson") || strings.Contains(contentType, "jsonl"):
		return lines(body), nil
	default:
		return splitJSON(event.TrimJSON(body))
	}
}

func lines(body []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.SplitSeq(bytes.TrimPrefix(body, []byte("\ufeff")), []byte("\n")) {
			if len(event.TrimJSON(line)) > 0 && !yield(bytes.TrimSuffix(line, []byte("\r"))) {
				return
			}
		}
	}
}

// points is lines for line protocol, whose string fields may hold line breaks.
func points(body []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for text := lineproto.SkipBlank(bytes.TrimPrefix(body, []byte("\ufeff"))); len(text) > 0; {
			// The decoder says what is wrong with a bad one.
			line, rest, _ := lineproto.Scan(text, time.Nanosecond)
			if text = lineproto.SkipBlank(rest); !yield(line.Bytes) {
				return
			}
		}
	}
}

// splitJSON takes an array, one value, values end to end, or one on each line. A
// bad line costs only itself, but the lines of a broken document are not events.
func splitJSON(body []byte) (iter.Seq[[]byte], *refusal) {
	first, _, several := bytes.Cut(body, []byte("\n"))
	if len(body) == 0 || several && isJSON(first) {
		return lines(body), nil
	}
	err := event.Validate(body)
	switch {
	case err == nil && event.IsList(body):
		return event.Elements(body), nil
	case err == nil:
		return slices.Values([][]byte{body}), nil
	case isSequence(body):
		return values(body), nil
	case isObjectsOnLines(body):
		return lines(body), nil
	default:
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
}

func isJSON(text []byte) bool { return event.Validate(event.TrimJSON(text)) == nil }

// values walks JSON values that follow one another, up to the first that is not valid.
func values(body []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		decoder := json.NewDecoder(bytes.NewReader(body))
		var value json.RawMessage
		for start := int64(0); decoder.Decode(&value) == nil && yield(body[start:decoder.InputOffset()]); {
			start = decoder.InputOffset()
		}
	}
}

func isSequence(body []byte) bool {
	covered := 0
	for value := range values(body) {
		covered += len(value)
	}
	return covered == len(body)
}

// isObjectsOnLines reports whether a body with a bad first line goes on with an
// object that is not indented, and so is no part of a document.
func isObjectsOnLines(body []byte) bool {
	first := true
	for line := range lines(body) {
		if end := event.TrimJSON(line); first && end[len(end)-1] == '[' {
			return false
		}
		if first = false; event.IsObject(line) && isJSON(line) {
			return true
		}
	}
	return false
}
