// Package sample thins a stream, and records on each event how many it stands for.
package sample

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareTransform[Sample]("sample")}

// Sample keeps about one event in `rate`, and multiplies its $meta.sample_rate
// by the rate at which it was kept.
type Sample struct {
	// Rate is a whole number from 1, which keeps all. It may vary by event.
	Rate dsl.Template `yaml:"rate" required:"true"`
	// Strategy is how events are chosen: `random` one by one, or `hash` by their
	// key, so that those with the same key share their fate.
	Strategy string `yaml:"strategy" enum:"random,hash"`
	// Key lists expressions, whose values are compared as a tuple.
	Key []dsl.Expression `yaml:"key"`
}

// SetDefaults implements dsl.Defaulter.
func (s *Sample) SetDefaults() { s.Strategy = "random" }

// Compile implements the node.
func (s *Sample) Compile(c *spec.Context) spec.Transform {
	rate := c.Template(s.Rate, types.IntKind, types.FloatKind)
	if value, fixed := rate.Constant(); fixed {
		if _, err := wholeRate(value); err != nil {
			c.Errorf(&s.Rate, "%v", err).Hint("a rate of 10 keeps one event in 10")
		}
	}
	var key []*exprs.Expr
	for _, part := range s.Key {
		key = append(key, c.Expression(part))
	}
	if s.Strategy == "random" {
		c.NoEffect("with `strategy: random`", &s.Key)
	} else if key == nil {
		c.Errorf(&s.Strategy, "`strategy: hash` needs a `key`")
	}
	return spec.Transform{Ports: spec.MainPort(c.Port), NewProcessor: func(env *engine.Env) engine.Processor {
		return &sampler{rate: rate, key: key, random: env.NewRand()}
	}}
}

const maxRate = 1 << 53

func wholeRate(value event.Value) (int64, error) {
	if value.IsNil() {
		return 1, nil
	}
	if rate := value.Float(); value.IsNumber() && rate >= 1 && rate <= maxRate && rate == math.Trunc(rate) {
		return int64(rate), nil
	}
	return 0, fmt.Errorf("the rate must be a whole number from 1, not %s", value.AppendJSON(nil))
}

type sampler struct {
	rate   *exprs.Expr
	key    []*exprs.Expr
	random *rand.Rand
	tuple  []byte
}

func (s *sampler) Process(v *event.View, out engine.Output) error {
	value, err := s.rate.Eval(v)
	if err != nil {
		return err
	}
	rate, err := wholeRate(value)
	if err != nil {
		return err
	}
	draw := s.random.Uint64()
	if s.key != nil {
		// The weight salts the hash, or a second sampler on the same key would keep
		// all that the first one did, and still multiply their weights.
		if s.tuple, err = appendTuple(binary.AppendVarint(s.tuple[:0], v.Weight()), v, s.key); err != nil {
			return err
		}
		draw = xxhash.Sum64(s.tuple)
	}
	if draw > math.MaxUint64/uint64(rate) {
		return engine.ErrSampledOut
	}
	before := v.SampleRate
	v.SampleRate = int64(min(float64(v.Weight())*float64(rate), maxRate))
	out.Emit(0, v)
	v.SampleRate = before
	return nil
}

// appendTuple spells values so that two tuples are equal only if their parts are.
func appendTuple(dst []byte, v *event.View, parts []*exprs.Expr) ([]byte, error) {
	for _, part := range parts {
		value, err := part.Eval(v)
		if err != nil {
			return dst, err
		}
		dst = append(value.AppendJSON(dst), ',')
	}
	return dst, nil
}
