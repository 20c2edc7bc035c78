package format

import "github.com/dataflow/dataflow/compiler/spec"

// InfluxSettings set up the influx format.
type InfluxSettings struct{}

func (*InfluxSettings) check(*spec.Context, string) {}

var influxFormat definition
