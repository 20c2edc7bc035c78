package listen

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/transport"
)

// GELF receives Graylog's format: over UDP with chunks, gzip and zlib, or over
// TCP. The event is the object as sent, and its `timestamp` is $meta.time.
type GELF struct {
	Sockets
	Messages
	// Delimiter is what ends a message over TCP.
	Delimiter string `yaml:"delimiter" enum:"nul,newline"`
}

// SetDefaults implements dsl.Defaulter.
func (g *GELF) SetDefaults() { g.Delimiter = "nul" }

// Compile implements the node.
func (g *GELF) Compile(c *spec.Context) spec.Source {
	limit, timestamp := g.limit(c), c.Index.Field(event.BodyPath("timestamp"))
	decoder := spec.Transform{
		Ports: spec.MainPort(types.PortOf(types.MapOf(types.Any))),
		NewProcessor: func(env *engine.Env) engine.Processor {
			return &gelfDecoder{env: env, limit: limit, timestamp: timestamp}
		},
	}
	framing := transport.Framing{Delimiters: "\x00"}
	if g.Delimiter == "newline" {
		framing.Delimiters += "\n"
	}
	return g.source(c, g.Apply(c, decoder), transport.Listener{MaxEventBytes: limit, Framing: framing, NewUnpacker: newAssembler})
}

type gelfDecoder struct {
	env       *engine.Env
	limit     dsl.Size
	timestamp *event.Field
	inflater  inflater
}

func (d *gelfDecoder) Process(v *event.View, out engine.Output) error {
	message := v.Body
	// The listener inflates what it may. Only a replay, which has no origin, can
	// bring a message that it could not.
	if v.Origin == nil && isCompressed(message) {
		var err error
		if message, err = d.inflater.inflate(message, d.limit); err != nil {
			return err
		}
	}
	if err := v.ParseJSON(bytes.TrimRight(message, "\x00")); err != nil {
		return err
	}
	if !event.IsObject(v.Body) {
		return errors.New("a GELF message must be a JSON object")
	}
	// GELF counts seconds, but some senders count milliseconds. Many print a float64,
	// which holds today's times to about a quarter of a microsecond.
	if stamp := exprs.ParseEpoch(v.Get(d.timestamp).Text(v.Arena)); !stamp.IsNil() && stamp.Int() > 0 {
		v.SetTime(stamp.Time().Round(time.Microsecond).UnixNano())
	} else {
		v.SetTime(d.env.Now().UnixNano())
	}
	out.Emit(0, v)
	return nil
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

// isCompressed knows zlib by its method and checksum, since the window size varies.
func isCompressed(data []byte) bool {
	return isGzip(data) || len(data) > 2 && data[0]&0x8f == 8 && (int(data[0])<<8|int(data[1]))%31 == 0
}

// inflater decompresses messages, and keeps its tables and buffer between them.
type inflater struct {
	input   bytes.Reader
	gzip    gzip.Reader
	zlib    io.ReadCloser
	limited io.LimitedReader
	output  bytes.Buffer
}

// usualBytes is the size up to which a message is decompressed in one pass. A larger
// one is measured first, so that a bomb takes no memory.
const usualBytes = 256 << 10

// inflate returns bytes that last until its next call.
func (f *inflater) inflate(data []byte, limit dsl.Size) (message []byte, err error) {
	f.output.Reset()
	var size, more int64
	if err = f.open(data, min(int64(limit), usualBytes)+1); err == nil {
		size, err = f.output.ReadFrom(&f.limited)
	}
	if err == nil && size > usualBytes {
		f.limited.N = int64(limit) + 1 - size
		more, err = io.Copy(io.Discard, &f.limited)
	}
	if size+more > int64(limit) {
		return nil, fmt.Errorf("the message decompresses to more than the limit of %s (max_event_bytes)", limit)
	}
	if message = f.output.Bytes(); err == nil && more > 0 {
		message = make([]byte, size+more)
		if err = f.open(data, size+more); err == nil {
			_, err = io.ReadFull(&f.limited, message)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot decompress the message: %w", err)
	}
	return message, nil
}

// open lets limited give the start of a message.
func (f *inflater) open(data []byte, length int64) (err error) {
	f.input.Reset(data)
	switch f.limited.N = length; {
	case isGzip(data):
		f.limited.R, err = &f.gzip, f.gzip.Reset(&f.input)
		f.gzip.Multistream(false)
	case f.zlib == nil:
		f.zlib, err = zlib.NewReader(&f.input)
		f.limited.R = f.zlib
	default:
		f.limited.R, err = f.zlib, f.zlib.(zlib.Resetter).Reset(&f.input, nil)
	}
	return err
}
