package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const (
	firstReadBytes = 4 << 10
	// Reads grow to this while the sender keeps filling them.
	fullReadBytes  = 64 << 10
	maxCountDigits = 10
)

// Framing says where a stream's records end.
type Framing struct {
	// Delimiters are the bytes of which any ends a record.
	Delimiters string
	// Counted also allows a record to start with its length and a space, if a `<`
	// follows, as in RFC 6587.
	Counted bool
}

// count reads the length at the start of a frame. header is 0 if there is none.
// A start that could still become a length has no delimiter, so it waits either way.
func (f Framing) count(frame []byte) (header int, length int64) {
	if !f.Counted {
		return 0, 0
	}
	for i, c := range frame[:min(len(frame), maxCountDigits+1)] {
		if c < '0' || c > '9' {
			if i > 0 && bytes.HasPrefix(frame[i:], []byte(" <")) {
				return i + 1, length
			}
			break
		}
		length = length*10 + int64(c-'0')
	}
	return 0, 0
}

// end finds the first delimiter, or returns -1.
func (f Framing) end(data []byte) int {
	end := -1
	for i := range len(f.Delimiters) {
		if at := bytes.IndexByte(data, f.Delimiters[i]); at >= 0 {
			end, data = at, data[:at]
		}
	}
	return end
}

// framer cuts one stream into records, in memory bounded by the largest record.
type framer struct {
	Collector
	from *event.Origin

	buffer   []byte // starts with the unfinished frame
	searched int    // how much of that is known to have no delimiter
	// The rest of a frame that is too long is skipped, by its count or to its delimiter.
	skipBytes int64
	skipping  bool
}

// readAll reads until the stream ends. holdLong says whether the unfinished
// frame needs more than a read's worth of memory, and waits until it may have it.
func (f *framer) readAll(stream io.Reader, holdLong func(bool)) {
	defer holdLong(false)
	f.buffer = make([]byte, 0, firstReadBytes)
	for {
		room := f.buffer[len(f.buffer):min(cap(f.buffer), len(f.buffer)+fullReadBytes)]
		n, err := stream.Read(room)
		data, filled := f.buffer[:len(f.buffer)+n], n == len(room)
		rest := f.cut(data)
		if err != nil {
			f.finish(rest, err)
			f.flush(false)
			return
		}
		f.flush(filled)

		size, advanced := cap(f.buffer), len(rest) < len(data)
		switch {
		case size < fullReadBytes && (filled || len(rest) == size):
			size *= 2
		case len(rest) == size:
			// Few steps, and no short last one, leave the least garbage behind an endless line.
			if size *= 4; size >= int(f.Limit()) {
				size = max(int(f.Limit())+2*maxCountDigits, fullReadBytes)
			}
		case size > fullReadBytes && len(rest) < fullReadBytes:
			size = fullReadBytes
		}
		if long := size > fullReadBytes; long && (advanced || cap(f.buffer) <= fullReadBytes) || !long && cap(f.buffer) > fullReadBytes {
			holdLong(long)
		}
		switch {
		case size != cap(f.buffer):
			f.buffer = append(make([]byte, 0, size), rest...)
		case advanced:
			f.buffer = append(f.buffer[:0], rest...)
		default:
			f.buffer = data
		}
	}
}

// cut collects the whole frames in data, and returns the rest.
func (f *framer) cut(data []byte) (rest []byte) {
	framing, limit := f.relay.shift().Framing, int(f.Limit())
	for len(data) > 0 {
		header, length := framing.count(data)
		switch {
		case f.skipBytes > 0:
			n := min(f.skipBytes, int64(len(data)))
			f.skipBytes, data = f.skipBytes-n, data[n:]
		case header == 0 || f.skipping:
			end := framing.end(data[f.searched:])
			if end < 0 {
				return f.unfinished(data, limit)
			}
			if end += f.searched; !f.skipping {
				f.Add(bytes.TrimSuffix(data[:end], []byte("\r")), f.from)
			}
			data, f.skipping = data[end+1:], false
		case length > int64(limit):
			f.rejectTooLong(data[:min(int64(len(data)), int64(header)+length)], f.from)
			f.skipBytes = int64(header) + length
		case int(length) > len(data)-header:
			return data
		default:
			f.Add(data[header:][:length], f.from)
			data = data[header:][length:]
		}
		f.searched = 0
	}
	return nil
}

// unfinished returns what to keep of a frame whose delimiter has not come.
func (f *framer) unfinished(frame []byte, limit int) []byte {
	// It may yet lose a carriage return, or turn out to start with a count.
	if !f.skipping && len(frame) > max(limit+1, maxCountDigits+1) {
		f.rejectTooLong(frame, f.from)
		f.skipping = true
	}
	if f.skipping {
		frame = nil
	}
	f.searched = len(frame)
	return frame
}

// finish deals with the last frame. A sender that closes the stream has ended it.
func (f *framer) finish(frame []byte, cause error) {
	header, _ := f.relay.shift().Framing.count(frame)
	if header == 0 && errors.Is(cause, io.EOF) {
		f.Add(frame, f.from)
	} else if len(event.TrimJSON(frame)) > 0 {
		f.Reject(frame, f.from, fmt.Errorf("the connection ended inside a record (%w), so %w", cause, engine.ErrTruncated))
	}
}
