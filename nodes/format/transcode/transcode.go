// Package transcode holds what converting between JSON and typed binary values
// always needs: limits, errors, and the JSON spelling of what JSON has no type for.
package transcode

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxDepth is how deeply a record may nest.
const MaxDepth = 256

// Limit is the most JSON that a record of some size may become. A few bytes can
// claim billions of nulls or empty messages, so the input's size is no bound.
func Limit(size int) int { return min(1<<20+1000*min(size, 1<<20), 256<<20) }

// The faults that any schema can meet.
var (
	ErrTooDeep   = fmt.Errorf("it is nested more than %d levels deep", MaxDepth)
	ErrTooLarge  = errors.New("as JSON it is over the limit of 1MiB plus 1,000 times its size, or 256MiB")
	ErrTruncated = errors.New("the record ends in the middle of a value")
	ErrMissing   = errors.New("it is missing, and the schema gives it no default")
)

// fieldError is a fault, with the fields on the way to it from the inside out.
type fieldError struct {
	path []string
	err  error
}

func (e *fieldError) Error() string {
	const longest = 12
	path := slices.Clone(e.path[max(len(e.path)-longest, 0):])
	if slices.Reverse(path); len(e.path) > longest {
		path = append(path, "…")
	}
	return fmt.Sprintf("field %s: %v", strings.Join(path, "."), e.err)
}

func (e *fieldError) Unwrap() error { return e.err }

// In says that a fault lies in a field.
func In(field string, err error) error {
	inner, ok := errors.AsType[*fieldError](err)
	if !ok {
		inner = &fieldError{err: err}
	}
	inner.path = append(inner.path, field)
	return inner
}
