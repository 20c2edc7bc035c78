// Package honeycomb sends events to Honeycomb's batch API.
package honeycomb

import (
	"context"
	"net/url"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSink[Honeycomb]("honeycomb")}

// Honeycomb sends events with their time and $meta.sample_rate. Each pair of key
// and dataset is batched, and backs off, on its own.
type Honeycomb struct {
	// URL is the API's address. In the EU it is https://api.eu1.honeycomb.io.
	URL dsl.URL `yaml:"url"`
	// APIKey is the write key. It may vary by event, and is never shown.
	APIKey dsl.Template `yaml:"api_key" required:"true"`
	// Dataset is where events go. It may vary by event.
	Dataset dsl.Template `yaml:"dataset" required:"true"`
	// Data is the object to send. By default it is the whole event.
	Data dsl.Template `yaml:"data"`
	// OmitNulls leaves out the top-level fields that are null.
	OmitNulls bool `yaml:"omit_nulls"`
	// Compression is the codec of request bodies.
	Compression string `yaml:"compression" enum:"none,gzip,zstd"`
	transport.HTTP
	spec.Network
}

// SetDefaults implements dsl.Defaulter.
func (h *Honeycomb) SetDefaults() {
	h.URL.URL = url.URL{Scheme: "https", Host: "api.honeycomb.io"}
	h.Compression, h.Concurrency, h.Batch.MaxEvents = "zstd", 16, 2000
}

// Compile implements the node.
func (h *Honeycomb) Compile(c *spec.Context) spec.Sink {
	e := &encoder{
		dataset: c.Setting("dataset", h.Dataset), data: c.Template(h.Data, types.ObjectKind),
		key: c.SecretSetting("api_key", h.APIKey), omitNulls: h.OmitNulls,
	}
	if e.data == nil {
		c.Needs("an object", types.ObjectKind)
	}
	key := checkFixed(c, &h.APIKey, e.key, checkKey)
	checkFixed(c, &h.Dataset, e.dataset, checkDataset)
	if h.Batch.MaxBytes >= maxBatchBytes {
		c.Errorf(&h.Batch.MaxBytes, "`max_bytes` must be under %d, Honeycomb's limit for a request", maxBatchBytes)
	}
	newClient := h.HTTP.Compile(c, &h.URL)
	connect := func() *api { return &api{Client: newClient(), config: h, refusals: map[string]int{}} }
	return spec.Sink{
		Delivery:   h.Delivery(),
		NewEncoder: func(*engine.Env) engine.Encoder { return e },
		Open:       func(*engine.Env) (engine.Sink, error) { return connect(), nil },
		Probe: func(ctx context.Context, _ *engine.Env) error {
			api := connect()
			defer api.Close()
			return api.probe(ctx, key)
		},
	}
}

// checkFixed checks and returns a setting's value, if it is the same for every event.
func checkFixed(c *spec.Context, setting *dsl.Template, e *exprs.Expr, check func([]byte) error) string {
	value, fixed := e.Constant()
	if e == nil || !fixed || !c.IsKnown(setting) {
		return ""
	}
	if err := check(value.Text(nil)); err != nil {
		c.Errorf(setting, "%v", err)
	}
	return string(value.Text(nil))
}
