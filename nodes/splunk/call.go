package splunk

import (
	"context"
	"net/http"
	"strings"

	"github.com/dataflow/dataflow/nodes/transport"
)

// The collector's path, and those below it.
const (
	collectorPath = "/services/collector"
	eventPath     = "/event"
	rawPath       = "/raw"
	ackPath       = "/ack"
	healthPath    = "/health"
)

// call makes a request to a path below the collector, on a channel that the
// caller holds. It offers Kerberos only to a server that has asked for it, since
// HEC itself would take the ticket for a malformed token.
func (s *sink) call(ctx context.Context, c *channel, path string, request transport.Request) (*reply, error) {
	request.URL, request.Jar = c.indexer.collector.String()+path, c.cookies
	for {
		negotiates := c.indexer.negotiates.Load()
		var err error
		if request.Header, err = s.header(ctx, c, path, negotiates); err != nil {
			return nil, err
		}
		response, err := s.client.Do(ctx, request)
		if err != nil {
			return nil, err
		}
		reply := parseReply(c.indexer.name, response)
		if negotiates || s.negotiator == nil || !reply.asksForKerberos() {
			return reply, nil
		}
		c.indexer.negotiates.Store(true)
	}
}

func (s *sink) header(ctx context.Context, c *channel, path string, negotiates bool) (http.Header, error) {
	header := http.Header{"Content-Type": {"application/json"}, "X-Splunk-Request-Channel": {c.id}}
	if strings.HasPrefix(path, rawPath) {
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	if negotiates {
		ticket, err := s.negotiator.Authorization(ctx, c.indexer.collector.Hostname())
		if err != nil {
			return nil, err
		}
		header.Add("Authorization", ticket)
	}
	if c.token != "" {
		header.Add("Authorization", "Splunk "+c.token)
	}
	return header, nil
}
