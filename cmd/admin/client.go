package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/cmd/supervisor"
)

// Client talks to the admin address of a running process.
type Client struct {
	// Address is what --admin was given there, or a URL.
	Address string
	Token   string
}

// direct uses no proxy, so that the token goes only where it is meant to.
var direct = &http.Client{Transport: &http.Transport{}}

// open returns a response that is a success, or else holds JSON.
func (c Client) open(ctx context.Context, method, path string, query url.Values) (*http.Response, error) {
	base := strings.TrimSuffix(c.Address, "/")
	if !strings.Contains(base, "://") {
		// What listens on every address is reached on loopback.
		base = "http://" + withHost(strings.TrimPrefix(strings.TrimPrefix(base, "0.0.0.0"), "[::]"))
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("--admin takes host:port or a URL: %w", errors.Unwrap(err))
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := direct.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s, where `dataflow run --admin` should be listening: %w", request.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK || response.Header.Get("Content-Type") == "application/json" {
		return response, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	return nil, fmt.Errorf("%s (HTTP %d)", Printable(strings.TrimSpace(string(text))), response.StatusCode)
}

func call[T any](ctx context.Context, c Client, method, path string, query url.Values) (result T, err error) {
	response, err := c.open(ctx, method, path, query)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
		return result, fmt.Errorf("the answer from %s is not dataflow's: %w", response.Request.URL.Host, err)
	}
	return result, nil
}

// Reload reloads. A reload that fails is an Outcome, not an error.
func (c Client) Reload(ctx context.Context) (supervisor.Outcome, error) {
	return call[supervisor.Outcome](ctx, c, http.MethodPost, "/reload", nil)
}

// Status describes the process.
func (c Client) Status(ctx context.Context) (supervisor.Status, error) {
	return call[supervisor.Status](ctx, c, http.MethodGet, "/api/status", nil)
}

// List implements Rejected.
func (c Client) List(ctx context.Context, s Selection) ([]Listing, error) {
	return call[[]Listing](ctx, c, http.MethodGet, "/api/rejected", s.query())
}

// Replay implements Rejected.
func (c Client) Replay(ctx context.Context, s Selection) ([]Edit, error) {
	return call[[]Edit](ctx, c, http.MethodPost, "/api/rejected/replay", s.query())
}

// Discard implements Rejected.
func (c Client) Discard(ctx context.Context, s Selection) ([]Edit, error) {
	return call[[]Edit](ctx, c, http.MethodPost, "/api/rejected/discard", s.query())
}

// Records implements Rejected.
func (c Client) Records(ctx context.Context, w io.Writer, s Selection) error {
	response, err := c.open(ctx, http.MethodGet, "/api/rejected/records", s.query())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(w, response.Body); err == nil && response.Trailer.Get(errorTrailer) != "" {
		err = errors.New(response.Trailer.Get(errorTrailer))
	}
	return err
}

// TapLine is an event with its metadata, or else a notice of a gap.
type TapLine struct {
	Event  json.RawMessage `json:"event,omitempty"`
	Meta   json.RawMessage `json:"meta,omitempty"`
	Notice string          `json:"notice,omitempty"`
}

// Tap shows a port's events until there have been limit of them, if that is not
// 0, or the process stops. Its first line is a notice that it is attached.
func (c Client) Tap(ctx context.Context, node, when string, limit uint, show func(TapLine) error) error {
	response, err := c.open(ctx, http.MethodGet, "/api/tap", url.Values{"node": {node}, "when": {when}, "limit": {strconv.FormatUint(uint64(limit), 10)}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := json.NewDecoder(response.Body)
	for line := (TapLine{Notice: "tapping " + node}); err == nil; {
		if err = show(line); err == nil {
			line = TapLine{}
			err = lines.Decode(&line)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
