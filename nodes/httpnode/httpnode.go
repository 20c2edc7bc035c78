// Package httpnode holds the generic HTTP source and sink.
package httpnode

import (
	"regexp"

	"github.com/dataflow/dataflow/compiler/spec"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSource[Source]("http"), spec.DeclareSink[Sink]("http")}

// credential matches the names of headers that seem to hold one.
var credential = regexp.MustCompile(`(?i)auth|cookie|token|secret|passw|credential|signature|session|jwt|api-?key|[-_]key$|x-honeycomb-team`)
