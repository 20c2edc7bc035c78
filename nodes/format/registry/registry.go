// Package registry reads schemas from a Confluent-compatible schema registry.
package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Settings say how to reach a registry.
type Settings struct {
	// URL is the registry's address.
	URL dsl.URL `yaml:"url" required:"true"`
	// Username is for basic authentication. For Confluent Cloud it is the API key.
	Username string `yaml:"username"`
	// Password goes with `username`.
	Password dsl.Secret `yaml:"password"`
	// Token is a bearer token, in place of `username` and `password`.
	Token dsl.Secret `yaml:"token"`
	// Subject names the schema that a sink writes with.
	Subject string `yaml:"subject"`
	// Version is the version of `subject`. By default it is the latest.
	Version int `yaml:"version" min:"1"`
	// Timeout is how long fetching one schema, with its references, may take.
	Timeout time.Duration `yaml:"timeout" min:"1ms"`
	transport.HTTP
}

// SetDefaults implements dsl.Defaulter.
func (s *Settings) SetDefaults() { s.Timeout = 10 * time.Second }

// Compile checks the settings and returns a client, which connects when first asked.
func (s *Settings) Compile(c *spec.Context) *Client {
	header := http.Header{"Accept": {"application/vnd.schemaregistry.v1+json, application/json"}}
	switch {
	case c.IsSet(&s.Token):
		c.NoEffect("beside `token`", &s.Username, &s.Password)
		header.Set("Authorization", "Bearer "+s.Token.Reveal())
	case c.IsSet(&s.Username):
		header.Set("Authorization", transport.BasicAuth(c, s.Username, s.Password.Reveal()))
	default:
		c.NoEffect("without `username`", &s.Password)
	}
	base := s.URL.URL
	base.RawQuery, base.Fragment = "", ""
	return &Client{http: s.HTTP.Compile(c, &s.URL)(), base: strings.TrimSuffix(base.String(), "/"), header: header, timeout: s.Timeout}
}

// Client fetches schemas. It is safe for concurrent use, and caches nothing. An
// error that is not the fault of what was asked for is an *engine.UnavailableError.
type Client struct {
	http    *transport.Client
	base    string
	header  http.Header
	timeout time.Duration
}

// Schema is a registered schema.
type Schema struct {
	ID   uint32 `json:"id"`
	Text string `json:"schema"`
	// Type is AVRO, PROTOBUF or JSON.
	Type       string      `json:"schemaType,omitempty"`
	References []Reference `json:"references,omitempty"`
	// Imports holds all that the references lead to, each after what it needs.
	Imports []Import `json:"-"`
}

// Reference says which registered schema stands behind a name.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// Import is a resolved Reference.
type Import struct{ Name, Text string }

// ErrUnknown is for a schema, subject or version that the registry does not have.
var ErrUnknown = errors.New("the registry does not have it")

const maxImports = 1000

// ByID fetches the schema that a record's prefix names.
func (c *Client) ByID(id uint32) (*Schema, error) {
	if id > math.MaxInt32 {
		return nil, ErrUnknown
	}
	return c.fetch(fmt.Sprint("/schemas/ids/", id))
}

const guidPath = "/schemas/guids/"

// ByGUID fetches the schema that a record's header names.
func (c *Client) ByGUID(guid string) (*Schema, error) { return c.fetch(guidPath + guid) }

// BySubject fetches a version of a subject, or the latest for version 0.
func (c *Client) BySubject(subject string, version int) (*Schema, error) {
	return c.fetch(subjectPath(subject, version))
}

func subjectPath(subject string, version int) string {
	path := "/subjects/" + url.PathEscape(subject) + "/versions/"
	if version <= 0 {
		return path + "latest"
	}
	return path + strconv.Itoa(version)
}

func (c *Client) fetch(path string) (*Schema, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	schema, err := c.get(ctx, path)
	if err != nil {
		return nil, err
	}
	return schema, c.resolve(ctx, schema, schema.References, map[Reference]bool{})
}

func (c *Client) resolve(ctx context.Context, root *Schema, references []Reference, seen map[Reference]bool) error {
	for _, reference := range references {
		if seen[reference] {
			continue
		}
		if seen[reference] = true; len(seen) > maxImports {
			return fmt.Errorf("it has more than %d references", maxImports)
		}
		// A schema stays in use after the subject that it refers to has been deleted.
		schema, err := c.get(ctx, subjectPath(reference.Subject, reference.Version)+"?deleted=true")
		if err != nil {
			return fmt.Errorf("it refers to version %d of subject %q: %w", reference.Version, reference.Subject, err)
		}
		if err := c.resolve(ctx, root, schema.References, seen); err != nil {
			return err
		}
		root.Imports = append(root.Imports, Import{reference.Name, schema.Text})
	}
	return nil
}

func (c *Client) get(ctx context.Context, path string) (*Schema, error) {
	response, err := c.http.Do(ctx, transport.Request{Method: http.MethodGet, URL: c.base + path, Header: c.header})
	if err != nil {
		return nil, unavailable(err)
	}
	var reply struct {
		Schema
		Code int `json:"error_code"`
	}
	reply.Type = "AVRO"
	switch err := json.Unmarshal(response.Body, &reply); {
	case response.OK() && err == nil && reply.Text != "":
		return &reply.Schema, nil
	case response.OK():
		return nil, unavailable(errors.New("its answer holds no schema: the `url` seems to be another service"))
	case response.Status == http.StatusNotFound && (reply.Code/100 == http.StatusNotFound || reply.Code != 0 && strings.HasPrefix(path, guidPath)):
		// A bare 404 comes from a wrong URL, or for a GUID from a registry that has none.
		return nil, ErrUnknown
	case response.Status == http.StatusUnauthorized || response.Status == http.StatusForbidden:
		return nil, unavailable(fmt.Errorf("%w: check its `username` and `password`, or its `token`", response.Err()))
	default:
		return nil, unavailable(response.Err())
	}
}

func unavailable(err error) error {
	return &engine.UnavailableError{Err: fmt.Errorf("cannot use the `registry`: %w", err)}
}
