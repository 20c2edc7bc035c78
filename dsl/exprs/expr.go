// Package exprs compiles conditions and templates.
//
// The expr library parses, checks and can evaluate any expression. Its VM boxes
// every value, so common shapes are also lowered to closures over event.Value.
// A closure handles only the plain cases and leaves the rest to the VM, which
// thereby stays the one definition of what an expression means.
package exprs

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// Expr is a compiled expression or template. It is safe for concurrent use. A
// nil *Expr stands for a setting that is not given, and its value is nil.
type Expr struct {
	// Type is what is known of the value at compile time.
	Type *types.Type

	quick   lowered // nil if the shape is not one that is lowered
	general func(*event.View) (event.Value, error)

	constant *event.Value
	field    *event.Field // set if the expression is only a path
	reads    []event.Path
	// fixed holds the values that are written in the file or come from its environment.
	fixed [][]byte
	// secrets holds the parts of the value that are secret, as paths from its root.
	secrets event.Mask
}

func constantExpr(value event.Value) *Expr {
	return &Expr{
		Type: types.OfValue(value), constant: &value, fixed: [][]byte{value.Text(nil)},
		quick: func(*event.View) event.Value { return value },
	}
}

// Eval returns the value for an event. It may borrow from the view and its arena.
func (e *Expr) Eval(v *event.View) (event.Value, error) {
	if e == nil {
		return event.Value{}, nil
	}
	if e.quick != nil {
		if value := e.quick(v); value.Type != unsure {
			return value, nil
		}
	}
	return e.general(v)
}

// Test evaluates a condition. A nil value is false; a nil *Expr is true.
func (e *Expr) Test(v *event.View) (bool, error) {
	if e == nil {
		return true, nil
	}
	value, err := e.Eval(v)
	if value.Type > event.Bool {
		return false, fmt.Errorf("the condition gave a value of type %s, not a bool", value.Type)
	}
	return value.Bool(), err
}

// Text returns the value as text, or nil if it is nil.
func (e *Expr) Text(v *event.View) ([]byte, error) {
	value, err := e.Eval(v)
	if err != nil || value.IsNil() {
		return nil, err
	}
	return value.Text(v.Arena), nil
}

// JSON returns the value as JSON, or nil if it is nil. A field that is only
// copied keeps its exact spelling, and a null that is written out stays one.
func (e *Expr) JSON(v *event.View) ([]byte, error) {
	if e != nil && e.field != nil {
		if raw := v.Raw(e.field); !event.IsNull(raw) {
			return raw, nil
		}
		return nil, nil
	}
	value, err := e.Eval(v)
	if err != nil || value.IsNil() && (e == nil || e.constant == nil) {
		return nil, err
	}
	raw := value.JSON(v.Arena)
	if value.Type == event.Float && event.IsNull(raw) {
		return nil, errors.New("the value is infinite or not a number, as after a division by zero")
	}
	return raw, nil
}

// Constant returns the value if it is the same for every event.
func (e *Expr) Constant() (value event.Value, ok bool) {
	if e == nil {
		return event.Value{}, true
	}
	if e.constant == nil {
		return event.Value{}, false
	}
	return *e.constant, true
}

// FromEvent reports whether a value of this setting was chosen by the event. It
// was not if it is nil, or equals a constant, env or secret in the expression.
func (e *Expr) FromEvent(text []byte) bool {
	return e != nil && len(e.reads) > 0 && text != nil &&
		!slices.ContainsFunc(e.fixed, func(fixed []byte) bool { return bytes.Equal(fixed, text) })
}

// Reads lists the paths that the expression names.
func (e *Expr) Reads() []event.Path {
	if e == nil {
		return nil
	}
	return e.reads
}

// Fixed lists the constants in the expression, as text.
func (e *Expr) Fixed() [][]byte {
	if e == nil {
		return nil
	}
	return e.fixed
}

// SecretsAt lists the paths that hold secrets once the value is stored at target.
func (e *Expr) SecretsAt(target event.Path) []event.Path {
	return e.secrets.Moved(event.Path{}, target)
}
