package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const (
	firstReadBytes = 4 << 10
	// Reads grow to this while the input keeps filling them.
	fullReadBytes = 512 << 10
)

// LineReader cuts a stream into batches of lines. It skips blank lines and a byte
// order mark, takes LF or CRLF, and uses bounded memory whatever a line's length.
type LineReader struct {
	// Line and Offset count the lines and bytes that batches have covered so far.
	// To resume in the middle of a stream, set them before the first Next.
	Line, Offset int64
	// Follow keeps an unfinished last line back at the end of the input, since more
	// may be written. Next can then be called again after io.EOF.
	Follow bool
	// Limit is the most bytes in a line. It may change between calls of Next.
	Limit int

	reader     io.Reader
	origin     *event.Origin
	buffer     []byte
	start, end int  // the unfinished line in buffer
	searched   int  // how much of it is known to have no line break
	filled     bool // the last read filled the buffer
	skipping   bool // the rest of a line that is too long
	batch      engine.Batch
}

// NewLineReader reads lines of up to limit bytes, which get their line number as Offset.
func NewLineReader(r io.Reader, origin *event.Origin, limit dsl.Size) *LineReader {
	return &LineReader{reader: r, origin: origin, Limit: int(limit)}
}

// Next reads once, and returns the lines that this completes, which may be none.
// The batch is valid until the next call, and also comes with io.EOF or another error.
func (l *LineReader) Next() (*engine.Batch, error) {
	l.makeRoom()
	n, err := l.reader.Read(l.buffer[l.end:])
	l.end += n
	l.filled = l.end == len(l.buffer)
	l.batch = engine.Batch{Events: l.batch.Events[:0], More: l.filled}
	for {
		i := bytes.IndexByte(l.buffer[l.start+l.searched:l.end], '\n')
		if i < 0 {
			break
		}
		l.take(l.searched+i+1, true)
	}
	l.searched = l.end - l.start
	ended := err != nil && (!l.Follow || !errors.Is(err, io.EOF))
	if l.searched > 0 && (ended || l.skipping || l.searched > l.Limit+1) {
		l.take(l.searched, ended)
	}
	return &l.batch, err
}

// Skipping reports whether Offset is inside a line that was too long.
func (l *LineReader) Skipping() bool { return l.skipping }

func (l *LineReader) makeRoom() {
	rest, size := l.buffer[l.start:l.end], max(len(l.buffer), firstReadBytes)
	switch {
	case len(rest) > size/2 || l.filled && size < fullReadBytes:
		size *= 2
	case size > fullReadBytes && len(rest) < fullReadBytes/2:
		size = fullReadBytes
	}
	if size != len(l.buffer) {
		l.buffer = make([]byte, size)
	}
	l.start, l.end = 0, copy(l.buffer, rest)
}

// take consumes n bytes, which are a whole line or the start of one that is too long.
func (l *LineReader) take(n int, whole bool) {
	line, skipped := l.buffer[l.start:l.start+n], l.skipping
	l.start, l.searched, l.skipping = l.start+n, 0, !whole
	if l.Offset += int64(n); skipped {
		return
	}
	l.Line++
	line = bytes.TrimSuffix(bytes.TrimSuffix(bytes.TrimPrefix(line, []byte("\ufeff")), []byte("\n")), []byte("\r"))
	record := event.Event{Body: line, Origin: l.origin, Offset: l.Line}
	if !whole || len(line) > l.Limit {
		record.Body = line[:min(len(line), l.Limit)]
		err := fmt.Errorf("the line is longer than the limit of %s (max_event_bytes), and %w", dsl.Size(l.Limit), engine.ErrTruncated)
		l.batch.Rejected = append(l.batch.Rejected, engine.Rejection{Event: record, Err: err})
	} else if len(event.TrimJSON(line)) > 0 {
		l.batch.Events = append(l.batch.Events, record)
	}
}
