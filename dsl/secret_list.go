package dsl

import (
	"iter"
	"slices"
)

// All yields the values, so that the sets of several files can be joined.
func (s *Secrets) All() iter.Seq[string] { return slices.Values(s.values) }
