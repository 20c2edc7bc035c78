// Package influxdb writes points to InfluxDB 1.x, 2.x and 3.x.
package influxdb

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
	"github.com/dataflow/dataflow/nodes/format/lineproto"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSink[InfluxDB]("influxdb")}

// InfluxDB writes each event as a point. Every point carries a timestamp, so
// sending it again changes nothing.
type InfluxDB struct {
	// URL is the server's address, such as http://localhost:8086.
	URL dsl.URL `yaml:"url" required:"true"`
	// Version is the write API: 1, 2 or 3. By default it is 2 with a `bucket`, and
	// otherwise 1, which 3.x servers also speak.
	Version int `yaml:"version" min:"1"`
	// Database is where points go in 1.x and 3.x. It may vary by event.
	Database dsl.Template `yaml:"database"`
	// RetentionPolicy is the 1.x policy to write to, if not the database's default.
	RetentionPolicy string `yaml:"retention_policy"`
	// Org is the 2.x organization.
	Org string `yaml:"org"`
	// Bucket is where points go in 2.x. It may vary by event.
	Bucket dsl.Template `yaml:"bucket"`
	// Create makes a database or bucket that is missing, with no limit on retention.
	Create bool `yaml:"create"`

	// Token is the API token for 2.x and 3.x.
	Token dsl.Secret `yaml:"token"`
	// Username is the 1.x user.
	Username string `yaml:"username"`
	// Password is that user's password.
	Password dsl.Secret `yaml:"password"`

	// Measurement names the point. By default it is the event's `measurement`.
	Measurement dsl.Template `yaml:"measurement"`
	// Tags is a map of values, or one {{ … }} that gives an object. By default a
	// point keeps its `tags`. A tag that is nil or empty is left out.
	Tags dsl.Template `yaml:"tags"`
	// Fields is a map of values, or one {{ … }} that gives an object. By default it
	// is the event's `fields`. A JSON number with no declared type is a float.
	Fields dsl.Template `yaml:"fields"`
	// Time is the point's timestamp. By default it is $meta.time, or else the present.
	Time dsl.Template `yaml:"time"`
	// Integers is how integer fields are written: `keep` their type, `signed` for a
	// server with no unsigned type, or `float`.
	Integers lineproto.Integers `yaml:"integers" enum:"keep,signed,float"`

	// Compression is the codec of request bodies.
	Compression string `yaml:"compression" enum:"none,gzip"`
	transport.HTTP
	spec.Network
}

// SetDefaults implements dsl.Defaulter.
func (s *InfluxDB) SetDefaults() {
	s.Integers, s.Compression, s.Batch.MaxEvents = lineproto.Keep, "none", 5000
}

// Compile implements the node.
func (s *InfluxDB) Compile(c *spec.Context) spec.Sink {
	version := s.checkVersion(c)
	setting, template := "database", &s.Database
	if version == 2 {
		setting, template = "bucket", &s.Bucket
	}
	target := c.Setting(setting, *template)
	name, fixed := target.Constant()
	if target == nil || fixed && len(name.Text(nil)) == 0 {
		c.Errorf(template, "`%s` needs a `%s`", c.Key.Text, setting).Hint("give `database` for InfluxDB 1.x and 3.x, or `org` and `bucket` for 2.x")
	}
	// Line protocol has its own times, and the format spreads those that it lacks.
	fields := c.Port.Body.Field("fields")
	separates := s.Time.Node == nil && (fields == nil || fields.Elem != types.Spelt)
	newPoints := format.Points{
		Measurement: c.Setting("measurement", s.Measurement),
		Tags:        keyed(c, "tags", &s.Tags),
		Fields:      keyed(c, "fields", &s.Fields),
		Time:        c.Setting("time", s.Time, types.TimeKind),
		Integers:    s.Integers, Unit: time.Nanosecond, Stamp: true,
	}.Compile(c)
	header, newClient := s.header(c, version), s.HTTP.Compile(c, &s.URL)
	connect := func() *server { return &server{Client: newClient(), config: s, version: version, header: header} }
	return spec.Sink{
		Delivery: s.Delivery(),
		NewEncoder: func(env *engine.Env) engine.Encoder {
			e := &encoder{setting: setting, target: target, point: newPoints(env)}
			if separates {
				e.separator = engine.Keep(env, func() *separator { return new(separator) })
			}
			return e
		},
		Open: func(*engine.Env) (engine.Sink, error) { return connect(), nil },
		Probe: func(ctx context.Context, _ *engine.Env) error {
			server := connect()
			defer server.Close()
			return server.probe(ctx, string(name.Text(nil)))
		},
	}
}

func (s *InfluxDB) checkVersion(c *spec.Context) int {
	version := s.Version
	switch {
	case version > 3:
		c.Errorf(&s.Version, "`version` is 1, 2 or 3")
	case version == 0 && c.IsSet(&s.Bucket):
		version = 2
	case version == 0:
		version = 1
	}
	because := fmt.Sprintf("with the %d.x API", version)
	if version == 2 {
		c.NoEffect(because, &s.Database)
		if s.Org == "" && c.IsKnown(&s.Org) {
			c.Errorf(&s.Bucket, "a `bucket` needs its `org`")
		}
	} else {
		c.NoEffect(because, &s.Org, &s.Bucket)
	}
	if version > 1 {
		c.NoEffect(because, &s.RetentionPolicy, &s.Username, &s.Password)
	}
	return version
}

// keyed compiles the tags or the fields.
func keyed(c *spec.Context, name string, setting *dsl.Template) *exprs.Expr {
	if setting.Node != nil {
		for _, entry := range setting.Entries {
			if entry.Key.Text == "time" {
				c.Doc.Errorf(entry.Key, "InfluxDB has no tag or field named `time`").Hint("the timestamp is the sink's own `time` setting")
			}
		}
	}
	return c.Setting(name, *setting, types.ObjectKind)
}

func (s *InfluxDB) header(c *spec.Context, version int) http.Header {
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}}
	switch {
	case s.Token.IsSet() && s.Username != "":
		c.Errorf(&s.Token, "give `token` or `username`, not both")
	case s.Token.IsSet() && version == 3:
		header.Set("Authorization", "Bearer "+s.Token.Reveal())
	case s.Token.IsSet():
		header.Set("Authorization", "Token "+s.Token.Reveal())
	case s.Username != "":
		header.Set("Authorization", transport.BasicAuth(c, s.Username, s.Password.Reveal()))
	case s.Password.IsSet() && c.IsKnown(&s.Username):
		c.Errorf(&s.Password, "a `password` needs a `username`")
	}
	return header
}

// maxNameBytes is the longest name of a folder, which is what a 1.x database is.
const maxNameBytes = 255

type encoder struct {
	setting string
	target  *exprs.Expr
	point   format.Encoder
	// separator is nil if the points have times of their own. It outlasts the encoder,
	// which every reload replaces.
	separator *separator
}

func (e *encoder) Encode(v *event.View, item *engine.Item) error {
	name, err := e.target.Text(v)
	if err != nil {
		return err
	}
	if len(name) == 0 || len(name) > maxNameBytes {
		return fmt.Errorf("the name of the %s has %d bytes: it must have from 1 to %d", e.setting, len(name), maxNameBytes)
	}
	item.Destination, item.FromEvent = append(item.Destination, name...), e.target.FromEvent(name)
	line, err := e.point(item.Body, v)
	if err != nil {
		return err
	}
	if e.separator != nil {
		line = e.separator.separate(line, v)
	}
	item.Body = append(line, '\n')
	return nil
}
