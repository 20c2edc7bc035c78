// Package transform holds the transforms that choose and change events.
package transform

import "github.com/dataflow/dataflow/compiler/spec"

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{
	spec.DeclareTransform[Filter]("filter"), spec.DeclareTransform[Route]("route"), spec.DeclareTransform[Map]("map"),
	spec.DeclareTransform[Parse]("parse"), spec.DeclareTransform[Split]("split"),
}
