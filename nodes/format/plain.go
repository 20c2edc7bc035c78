package format

import (
	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

var (
	jsonFormat = definition{
		decoder: plainDecoder(types.Any, DecodeJSON),
		encoder: plainEncoder((*event.Event).AppendJSONLine),
	}
	textFormat = definition{
		decoder: plainDecoder(types.Text, decodeText),
		encoder: plainEncoder((*event.Event).AppendText),
	}
	// Only bytes lets a tombstone through, so that a topic can be copied whole.
	bytesFormat = definition{
		decoder: plainDecoder(types.Bytes, func(v *event.View, out engine.Output) error {
			out.Emit(0, v)
			return nil
		}),
		encoder: plainEncoder((*event.Event).AppendText),
	}
)

func plainDecoder(body *types.Type, decode engine.ProcessorFunc) func(*spec.Context, *Settings) spec.Transform {
	return func(*spec.Context, *Settings) spec.Transform {
		return spec.Transform{Ports: spec.MainPort(types.PortOf(body)), NewProcessor: spec.Stateless(decode)}
	}
}

func plainEncoder(encode func(*event.Event, []byte) []byte) func(*spec.Context, *Settings) NewEncoder {
	return func(*spec.Context, *Settings) NewEncoder {
		return func(*engine.Env) Encoder {
			return func(dst []byte, v *event.View) ([]byte, error) { return encode(&v.Event, dst), nil }
		}
	}
}

// DecodeJSON validates a record and emits it. A blank one counts as filtered.
func DecodeJSON(v *event.View, out engine.Output) error {
	if len(event.TrimJSON(v.Body)) == 0 {
		return engine.ErrFiltered
	}
	if err := v.ParseJSON(v.Body); err != nil {
		return err
	}
	out.Emit(0, v)
	return nil
}

func decodeText(v *event.View, out engine.Output) error {
	if v.Body == nil {
		return engine.ErrFiltered
	}
	v.SetBody(event.Text, v.Body)
	out.Emit(0, v)
	return nil
}
