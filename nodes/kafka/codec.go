package kafka

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// codec is the compression of a record batch, by Kafka's number for it.
type codec byte

const (
	uncompressed codec = iota
	gzipCodec
	snappyCodec
	lz4Codec
	zstdCodec
)

var codecs = map[string]codec{"none": uncompressed, "gzip": gzipCodec, "snappy": snappyCodec, "lz4": lz4Codec, "zstd": zstdCodec}

// maxZstdWindow is what zstd's highest level uses.
const maxZstdWindow = 128 << 20

// inflater decompresses one batch after another, for one goroutine.
type inflater struct {
	source bytes.Reader
	gzip   gzip.Reader
	snappy snappyReader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

func (i *inflater) open(c codec, data []byte) (_ io.Reader, err error) {
	i.source.Reset(data)
	switch c {
	case gzipCodec:
		return &i.gzip, i.gzip.Reset(&i.source)
	case snappyCodec:
		i.snappy = snappyReader{rest: data, framed: bytes.HasPrefix(data, xerialMagic), buffer: trimmed(i.snappy.buffer)}
		return &i.snappy, nil
	case lz4Codec:
		if i.lz4 == nil {
			i.lz4 = lz4.NewReader(nil)
		}
		i.lz4.Reset(&i.source)
		return i.lz4, nil
	case zstdCodec:
		if i.zstd == nil {
			// With a concurrency of 1 it starts no goroutine, and needs no closing.
			i.zstd, err = zstd.NewReader(&i.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
			return i.zstd, err
		}
		return i.zstd, i.zstd.Reset(&i.source)
	default:
		return nil, fmt.Errorf("it is compressed with an unknown codec, number %d", c)
	}
}

var xerialMagic = []byte("\x82SNAPPY\x00")

const (
	xerialHeaderBytes = 16
	// maxSnappyRatio is what the format can reach: 64 bytes from 3.
	maxSnappyRatio = 22
)

// snappyReader reads one bare snappy block, or Java's framing of many, a block
// at a time.
type snappyReader struct {
	rest           []byte
	framed         bool
	buffer, unread []byte
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.framed && bytes.HasPrefix(r.rest, xerialMagic) {
			r.rest = r.rest[min(xerialHeaderBytes, len(r.rest)):]
		}
		if len(r.rest) == 0 {
			return 0, io.EOF
		}
		block := r.rest
		if r.rest = nil; r.framed {
			if len(block) < 4 || int64(binary.BigEndian.Uint32(block)) > int64(len(block)-4) {
				return 0, io.ErrUnexpectedEOF
			}
			end := 4 + int(binary.BigEndian.Uint32(block))
			block, r.rest = block[4:end], block[end:]
		}
		size, err := s2.DecodedLen(block)
		if err != nil || size > maxSnappyRatio*len(block) {
			return 0, s2.ErrCorrupt
		}
		if r.buffer, err = s2.Decode(r.buffer[:cap(r.buffer)], block); err != nil {
			return 0, err
		}
		r.unread = r.buffer
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// The fastest levels keep most of the saving for a fraction of the CPU. Making a
// compressor fails only on bad options.
var compressors = map[codec]*sync.Pool{
	gzipCodec: {New: func() any {
		writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return writer
	}},
	lz4Codec: {New: func() any {
		writer := lz4.NewWriter(nil)
		_ = writer.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
		return writer
	}},
	zstdCodec: {New: func() any {
		writer, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
		return writer
	}},
}

// appendCompressed is not for uncompressed.
func appendCompressed(dst []byte, c codec, records []byte) []byte {
	if c == snappyCodec {
		// It writes its header only to an empty slice.
		return append(dst, xerial.Encode(dst[len(dst):], records)...)
	}
	writer := compressors[c].Get().(compressor)
	defer compressors[c].Put(writer)
	buffer := bytes.NewBuffer(dst)
	writer.Reset(buffer)
	// Writing to a buffer cannot fail.
	_, _ = writer.Write(records)
	_ = writer.Close()
	return buffer.Bytes()
}
