package cassandra

import "github.com/dataflow/dataflow/compiler/spec"

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{}
