// Package sample thins a stream, and records on each event how many it stands for.
//
// Every strategy fixes an event's rate before it draws, keeps the event with a
// chance of one in that rate, and multiplies its weight by the same number. So the
// weights are unbiased however good or bad the choice of rate is.
package sample

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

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

// Sample keeps some events, and multiplies the $meta.sample_rate of each by the
// rate at which it was kept.
type Sample struct {
	// Rate is the goal, a whole number from 1 that may vary by event: one event in
	// so many, or with `throughput`, so many events a second. A nil rate keeps all.
	Rate dsl.Template `yaml:"rate" required:"true"`
	// Strategy is how events are chosen: `random` one by one; `hash` by their key,
	// so that those with the same key share their fate; `dynamic` and `throughput`
	// by thinning common keys and keeping rare ones.
	Strategy string `yaml:"strategy" enum:"random,hash,dynamic,throughput"`
	// Key lists expressions, whose values are compared as a tuple.
	Key []dsl.Expression `yaml:"key"`
	// GroupBy lists expressions that split the stream into groups, each of which
	// meets the goal on its own.
	GroupBy []dsl.Expression `yaml:"group_by"`
	// Window is how long keys are counted before their rates are set anew.
	Window time.Duration `yaml:"window" min:"1ms"`
	// MinPerSecond is the traffic below which `dynamic` keeps all of a group's events.
	MinPerSecond float64 `yaml:"min_per_second"`
	// MaxKeys is the most keys that a group counts in a window. The rest count as one.
	MaxKeys int `yaml:"max_keys" min:"1"`
	// MaxGroups is the most groups. Events of further ones are sampled evenly, at the goal.
	MaxGroups int `yaml:"max_groups" min:"1"`
}

// SetDefaults implements dsl.Defaulter.
func (s *Sample) SetDefaults() {
	s.Strategy, s.Window, s.MaxKeys, s.MaxGroups = "random", 30*time.Second, 100_000, 10_000
}

// Compile implements the node.
func (s *Sample) Compile(c *spec.Context) spec.Transform {
	rate := c.Template(s.Rate, types.IntKind, types.FloatKind)
	if value, fixed := rate.Constant(); fixed {
		if _, err := wholeRate(value); err != nil {
			c.Errorf(&s.Rate, "%v", err).Hint("a rate of 10 keeps one event in 10")
		}
	}
	s.check(c)
	key, group := compileTuple(c, s.Key), compileTuple(c, s.GroupBy)
	return spec.Transform{Ports: spec.MainPort(c.Port), NewProcessor: func(env *engine.Env) engine.Processor {
		worker := &sampler{env: env, rate: rate, key: key, group: group, hashed: s.Strategy == "hash", random: env.NewRand()}
		if s.adapts() {
			worker.traffic = engine.Keep(env, func() *traffic { return newTraffic(s, env) })
		}
		return worker
	}}
}

func (s *Sample) adapts() bool { return s.Strategy == "dynamic" || s.Strategy == "throughput" }

func (s *Sample) check(c *spec.Context) {
	if !c.IsKnown(&s.Strategy) {
		return
	}
	because := "with `strategy: " + s.Strategy + "`"
	if !s.adapts() {
		c.NoEffect(because, &s.GroupBy, &s.Window, &s.MaxKeys, &s.MaxGroups)
	}
	if s.Strategy != "dynamic" {
		c.NoEffect(because, &s.MinPerSecond)
	} else if s.MinPerSecond < 0 {
		c.Errorf(&s.MinPerSecond, "`min_per_second` cannot be below 0")
	}
	if s.Strategy == "random" {
		c.NoEffect(because, &s.Key)
	} else if s.Strategy == "hash" && len(s.Key) == 0 {
		c.Errorf(&s.Strategy, "`strategy: hash` needs a `key`")
	}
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

// sampler is the node on one worker.
type sampler struct {
	env        *engine.Env
	rate       *exprs.Expr
	key, group tuple
	hashed     bool
	traffic    *traffic // nil unless rates adapt
	random     *rand.Rand
	spelling   []byte
}

func (s *sampler) Process(v *event.View, out engine.Output) error {
	rate, keep, err := s.decide(v)
	if err != nil {
		return err
	}
	if !keep {
		return engine.ErrSampledOut
	}
	before := v.SampleRate
	v.SampleRate = int64(min(float64(v.Weight())*float64(rate), maxRate))
	out.Emit(0, v)
	v.SampleRate = before
	return nil
}

func (s *sampler) decide(v *event.View) (rate int64, keep bool, err error) {
	value, err := s.rate.Eval(v)
	if err != nil {
		return 0, false, err
	}
	goal, err := wholeRate(value)
	switch {
	case err != nil, value.IsNil(), goal == 1 && (s.traffic == nil || !s.traffic.perSecond):
		return 1, true, err
	case s.traffic == nil:
		draw, err := s.draw(v)
		return goal, draw <= math.MaxUint64/uint64(goal), err
	}
	if s.spelling, _, err = s.group.spell(binary.AppendVarint(s.spelling[:0], goal), v); err != nil {
		return 0, false, err
	}
	split := len(s.spelling)
	if s.spelling, _, err = s.key.spell(s.spelling, v); err != nil {
		return 0, false, err
	}
	rate, keep = s.traffic.decide(s.spelling[:split], s.spelling[split:], goal, s.env.Now())
	return rate, keep, nil
}

func (s *sampler) draw(v *event.View) (_ uint64, err error) {
	if s.hashed {
		// The weight salts the hash, or a second sampler on the same key would keep
		// all that the first one did, and still multiply their weights.
		var present bool
		s.spelling, present, err = s.key.spell(binary.AppendVarint(s.spelling[:0], v.Weight()), v)
		// Events with no key have nothing in common, so they do not share a fate.
		if present {
			return xxhash.Sum64(s.spelling), err
		}
	}
	return s.random.Uint64(), err
}

type tuple []*exprs.Expr

func compileTuple(c *spec.Context, parts []dsl.Expression) (t tuple) {
	for _, part := range parts {
		t = append(t, c.Expression(part))
	}
	return t
}

// spell appends the values so that two tuples are equal only if their parts are.
// present is false if they are all nil.
func (t tuple) spell(dst []byte, v *event.View) (spelling []byte, present bool, err error) {
	for _, part := range t {
		value, err := part.Eval(v)
		if err != nil {
			return dst, false, err
		}
		if value.Type == event.List || value.Type == event.Object {
			dst = value.AppendText(dst)
		} else {
			dst = value.AppendJSON(dst)
		}
		dst, present = append(dst, ','), present || !value.IsNil()
	}
	return dst, present, nil
}
