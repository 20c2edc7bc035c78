package honeycomb

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/transport"
)

const keyHeader = "X-Honeycomb-Team"

// patience is how often in a row a destination that events chose may be forbidden or
// not found before they are rejected. Honeycomb also says so while it throttles.
const patience = 3

type api struct {
	*transport.Client
	config *Honeycomb

	mu       sync.Mutex
	refusals map[string]int // by destination
	// keyWorks says that Honeycomb has taken events with a key that the file names.
	keyWorks atomic.Bool
}

func (a *api) Send(ctx context.Context, r *engine.Request) engine.Result {
	to := destinationOf(r)
	reply, err := a.Do(ctx, transport.Request{
		URL:    a.config.URL.JoinPath("1/batch", url.PathEscape(to.dataset)).String(),
		Header: http.Header{keyHeader: {to.key}, "Content-Type": {"application/json"}},
		Body:   slices.Concat([]byte("["), r.Body[:len(r.Body)-1], []byte("]")), Compression: a.config.Compression,
	})
	if err != nil {
		return engine.Retry(err)
	}
	if reply.OK() {
		if a.refused(r.Destination, false); !to.keyFromEvent {
			a.keyWorks.Store(true)
		}
		return to.eventResults(reply, r)
	}
	said, fault := to.explain(reply)
	isPage := bytes.HasPrefix(bytes.TrimSpace(reply.Body), []byte("<"))
	switch status := reply.Status; {
	case status == http.StatusUnauthorized && !isPage, status == http.StatusBadRequest && strings.Contains(said, "api key"):
		return to.keyRefused(fault)
	case status == http.StatusForbidden && !isPage && !to.keyFromEvent && !a.keyWorks.Load():
		// The file's key may be at fault, whichever dataset the events chose.
		a.refused(r.Destination, true)
		return to.keyRefused(fault)
	case status == http.StatusForbidden && !isPage, status == http.StatusNotFound && said != "":
		if r.FromEvent && a.refused(r.Destination, true) <= patience {
			return engine.Retry(fault)
		}
		return r.Refused(fault)
	case status == http.StatusBadRequest && strings.Contains(said, "dataset"):
		return r.Refused(fault)
	case status == http.StatusRequestEntityTooLarge, status == http.StatusBadRequest && (said != "" || bytes.Contains(reply.Body, []byte("too large"))):
		return engine.Split(fault)
	case isPassing(status):
		return engine.RetryAfter(fault, reply.RetryAfter())
	default:
		return engine.Hold(fault)
	}
}

func isPassing(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// refused notes a destination's answer, and returns its refusals in a row.
func (a *api) refused(destination string, again bool) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !again {
		delete(a.refusals, destination)
		return 0
	}
	if len(a.refusals) > 2*engine.MaxDestinations {
		clear(a.refusals)
	}
	a.refusals[destination]++
	return a.refusals[destination]
}

func (d destination) keyRefused(err error) engine.Result {
	if d.keyFromEvent {
		return engine.Reject(err)
	}
	return engine.Hold(fmt.Errorf("%w; check `api_key`", err))
}

// scrub takes the key out of what a server says, in case it repeats it.
func (d destination) scrub(text string) string { return strings.ReplaceAll(text, d.key, event.Masked) }

// explain returns Honeycomb's own words in lower case, if the reply is from it,
// and an error that is safe to show.
func (d destination) explain(reply *transport.Response) (said string, err error) {
	var body struct{ Error string }
	if json.Unmarshal(reply.Body, &body) == nil && body.Error != "" {
		return strings.ToLower(body.Error), d.errorOf(reply.Status, body.Error)
	}
	// Scrubbing comes first, since Err may cut the text in the middle of a key.
	safe := *reply
	safe.Body = []byte(d.scrub(string(reply.Body)))
	return "", fmt.Errorf("dataset %q: %w", d.dataset, safe.Err())
}

func (d destination) errorOf(status int, message string) error {
	return fmt.Errorf("dataset %q: Honeycomb answered %d: %.300s", d.dataset, status, d.scrub(message))
}

// eventResults reads a 2xx reply, which has a status for each event unless it is an empty 202.
func (d destination) eventResults(reply *transport.Response, r *engine.Request) engine.Result {
	list := event.TrimJSON(reply.Body)
	if len(list) == 0 && reply.Status == http.StatusAccepted {
		return engine.Delivered()
	}
	if !event.IsList(list) || event.Validate(list) != nil {
		_, err := d.explain(reply)
		return engine.Retry(fmt.Errorf("the reply is not a list of results: %w", err))
	}
	result, i := engine.Delivered(), 0
	for entry := range event.Elements(list) {
		if i == r.Len() {
			break
		}
		if i++; string(entry) == `{"status":202}` {
			continue
		}
		status, _ := event.ParseInt(event.Lookup(entry, "status"))
		if status/100 == 2 {
			continue
		}
		err := d.errorOf(int(status), string(event.ValueOf(event.Lookup(entry, "error"), nil).Text(nil)))
		switch {
		case status == http.StatusUnauthorized:
			result = result.With(i-1, i, d.keyRefused(err))
		case status == http.StatusForbidden:
			result = result.With(i-1, i, r.Refused(err))
		case status/100 == 4 && !isPassing(int(status)):
			result = result.With(i-1, i, engine.Reject(err))
		default:
			result = result.With(i-1, i, engine.Retry(err))
		}
	}
	if i < r.Len() {
		result = result.With(i, r.Len(), engine.Retry(fmt.Errorf("dataset %q: the reply has results for only %d of %d events", d.dataset, i, r.Len())))
	}
	return result
}

// probe asks about the key. If that varies by event, it is enough to be asked for one.
func (a *api) probe(ctx context.Context, key string) error {
	reply, err := a.Do(ctx, transport.Request{
		Method: http.MethodGet, URL: a.config.URL.JoinPath("1/auth").String(), Header: http.Header{keyHeader: {key}},
	})
	switch {
	case err != nil:
		return err
	case reply.Status == http.StatusUnauthorized && key != "":
		return errors.New("the `api_key` is not one that Honeycomb knows at this `url`")
	case reply.Status == http.StatusUnauthorized, reply.OK() && json.Valid(reply.Body):
		return nil
	default:
		return reply.Err()
	}
}
