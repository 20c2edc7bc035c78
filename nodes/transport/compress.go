package transport

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

type compressor struct {
	buffer bytes.Buffer
	writer interface {
		io.WriteCloser
		Reset(io.Writer)
	}
}

// The fastest levels keep most of the saving for a fraction of the CPU. Their
// constructors fail only on bad options.
var compressors = map[string]*sync.Pool{
	"gzip": {New: func() any {
		writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return &compressor{writer: writer}
	}},
	"zstd": {New: func() any {
		writer, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		return &compressor{writer: writer}
	}},
}

// compress returns the body to send and its Content-Encoding. release lets its
// buffer be used again.
func compress(codec string, body []byte) (compressed []byte, encoding string, release func()) {
	pool := compressors[codec]
	if pool == nil || len(body) == 0 {
		return body, "", func() {}
	}
	c := pool.Get().(*compressor)
	c.buffer.Reset()
	c.writer.Reset(&c.buffer)
	// Writing to a buffer cannot fail.
	_, _ = c.writer.Write(body)
	_ = c.writer.Close()
	return c.buffer.Bytes(), codec, func() { pool.Put(c) }
}
