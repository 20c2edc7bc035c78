package format

import "github.com/dataflow/dataflow/compiler/spec"

// SchemaSettings set up the formats that have schemas.
type SchemaSettings struct{}

func (*SchemaSettings) check(*spec.Context, string) {}

var avroFormat, protobufFormat definition
