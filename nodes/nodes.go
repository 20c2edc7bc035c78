// Package nodes is the catalog: every source, transform and sink.
package nodes

import (
	"slices"

	"github.com/dataflow/dataflow/nodes/cassandra"
	"github.com/dataflow/dataflow/nodes/console"
	"github.com/dataflow/dataflow/nodes/file"
	"github.com/dataflow/dataflow/nodes/generate"
	"github.com/dataflow/dataflow/nodes/honeycomb"
	"github.com/dataflow/dataflow/nodes/httpnode"
	"github.com/dataflow/dataflow/nodes/influxdb"
	"github.com/dataflow/dataflow/nodes/jmx"
	"github.com/dataflow/dataflow/nodes/kafka"
	"github.com/dataflow/dataflow/nodes/listen"
	"github.com/dataflow/dataflow/nodes/sample"
	"github.com/dataflow/dataflow/nodes/selfmetrics"
	"github.com/dataflow/dataflow/nodes/splunk"
	"github.com/dataflow/dataflow/nodes/statsd"
	"github.com/dataflow/dataflow/nodes/transform"
)

// Catalog lists the nodes that pipelines can use.
var Catalog = slices.Concat(
	console.Nodes,
	file.Nodes,
	generate.Nodes,
	kafka.Nodes,
	listen.Nodes,
	httpnode.Nodes,
	jmx.Nodes,
	selfmetrics.Nodes,
	transform.Nodes,
	sample.Nodes,
	splunk.Nodes,
	influxdb.Nodes,
	honeycomb.Nodes,
	cassandra.Nodes,
	statsd.Nodes,
)
