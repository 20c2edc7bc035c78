// Package kafka holds the Kafka source and sink.
//
// sarama opens and authenticates every connection, and keeps the source's group
// membership and offsets. Records do not pass through it: it makes an object of
// each, and inflates a whole reply at once. They travel as record batches in
// buffers that are used again; see link.
package kafka

import "github.com/dataflow/dataflow/compiler/spec"

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSource[Source]("kafka"), spec.DeclareSink[Sink]("kafka")}
