package influxdb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/transport"
)

// server speaks one version of the HTTP API.
type server struct {
	*transport.Client
	config  *InfluxDB
	version int
	header  http.Header
}

func (s *server) Send(ctx context.Context, r *engine.Request) engine.Result {
	reply, err := s.write(ctx, r.Destination, r.Body)
	if err == nil && s.config.Create && reply.targetIsMissing() {
		if reply, err = s.create(ctx, r.Destination); err == nil && reply.failed() {
			return reply.creationResult(r)
		}
		if err == nil {
			reply, err = s.write(ctx, r.Destination, r.Body)
		}
	}
	if err != nil {
		return engine.Retry(err)
	}
	return reply.result(r)
}

func (s *server) call(ctx context.Context, path string, query url.Values, request transport.Request) (*reply, error) {
	address := s.config.URL.JoinPath(path)
	address.RawQuery = query.Encode()
	if request.URL = address.String(); request.Header == nil {
		request.Header = s.header
	}
	response, err := s.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	return readReply(response), nil
}

func (s *server) write(ctx context.Context, target string, lines []byte) (*reply, error) {
	request := transport.Request{Body: lines, Compression: s.config.Compression}
	switch s.version {
	case 2:
		return s.call(ctx, "api/v2/write", url.Values{"org": {s.config.Org}, "bucket": {target}, "precision": {"ns"}}, request)
	case 3:
		return s.call(ctx, "api/v3/write_lp", url.Values{"db": {target}, "precision": {"nanosecond"}, "accept_partial": {"true"}}, request)
	}
	query := url.Values{"db": {target}, "precision": {"ns"}}
	if s.config.RetentionPolicy != "" {
		query.Set("rp", s.config.RetentionPolicy)
	}
	return s.call(ctx, "write", query, request)
}

var identifierEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// create makes a database or bucket, and does no harm if it is there. 3.x needs no call.
func (s *server) create(ctx context.Context, name string) (*reply, error) {
	if s.version != 2 {
		return s.call(ctx, "query", url.Values{"q": {`CREATE DATABASE "` + identifierEscaper.Replace(name) + `"`}}, transport.Request{})
	}
	found, err := s.call(ctx, "api/v2/orgs", url.Values{"org": {s.config.Org}}, transport.Request{Method: http.MethodGet})
	if err != nil || found.failed() {
		return found, err
	}
	var list struct{ Orgs []struct{ ID string } }
	if json.Unmarshal(found.Body, &list) != nil || len(list.Orgs) == 0 {
		return nil, fmt.Errorf("cannot create the bucket: the token may not read the organization %q", s.config.Org)
	}
	request := transport.Request{Header: s.header.Clone()}
	request.Header.Set("Content-Type", "application/json")
	if request.Body, err = json.Marshal(map[string]string{"orgID": list.Orgs[0].ID, "name": name}); err != nil {
		return nil, err
	}
	return s.call(ctx, "api/v2/buckets", nil, request)
}

// probe writes no points, which still tests the credentials and the target. If
// the target varies, or a write would create it, it only asks whether the server is up.
func (s *server) probe(ctx context.Context, target string) (err error) {
	var reply *reply
	if target == "" || s.version == 3 {
		reply, err = s.call(ctx, "ping", nil, transport.Request{Method: http.MethodGet})
	} else {
		reply, err = s.write(ctx, target, nil)
	}
	switch {
	case err != nil:
		return err
	case reply.targetIsMissing() && !s.config.Create:
		return errors.Join(reply.err(), errors.New("create it, or set `create: true`"))
	case reply.targetIsMissing(), !reply.failed(), reply.says("writing requires points"):
		return nil
	default:
		return reply.err()
	}
}
