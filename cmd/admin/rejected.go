package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/engine/rejects"
)

// Selection chooses rejected events among pipelines. Its zero value chooses all.
type Selection struct {
	Pipeline string
	rejects.Filter
}

func (s Selection) query() url.Values {
	query := url.Values{"pipeline": {s.Pipeline}, "node": {s.Node}, "reason": {s.Reason}}
	for name, t := range map[string]time.Time{"before": s.Before, "after": s.After} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	return query
}

// parseSelection refuses a name that it does not know, since ignoring a misspelt
// filter would discard everything.
func parseSelection(rawQuery string) (s Selection, err error) {
	query, err := url.ParseQuery(rawQuery)
	for name := range query {
		switch value := query.Get(name); name {
		case "pipeline":
			s.Pipeline = value
		case "node":
			s.Node = value
		case "reason":
			s.Reason = value
		case "before":
			err = errors.Join(err, s.Before.UnmarshalText([]byte(value)))
		case "after":
			err = errors.Join(err, s.After.UnmarshalText([]byte(value)))
		default:
			err = errors.Join(err, fmt.Errorf("unknown parameter %q", name))
		}
	}
	return s, err
}

// Listing is one pipeline's rejected events.
type Listing struct {
	Pipeline string          `json:"pipeline"`
	Groups   []rejects.Group `json:"groups"`
}

// Edit is what a replay or discard did in one pipeline.
type Edit struct {
	Pipeline string `json:"pipeline"`
	rejects.Result
	Error string `json:"error,omitempty"`
}

// Rejected is the rejected events of some pipelines: Folders in this process, or
// those of another through a Client.
type Rejected interface {
	List(context.Context, Selection) ([]Listing, error)
	Records(context.Context, io.Writer, Selection) error
	Replay(context.Context, Selection) ([]Edit, error)
	Discard(context.Context, Selection) ([]Edit, error)
}

// Folders is Rejected for the named pipelines of a supervisor. Only Replay needs
// them to be running.
type Folders struct {
	Supervisor *supervisor.Supervisor
	Pipelines  []string
}

func (f Folders) chosen(s Selection) ([]string, error) {
	switch {
	case s.Pipeline == "":
		return f.Pipelines, nil
	case slices.Contains(f.Pipelines, s.Pipeline):
		return []string{s.Pipeline}, nil
	default:
		return nil, fmt.Errorf("there is no pipeline `%s`", s.Pipeline)
	}
}

// List implements Rejected.
func (f Folders) List(ctx context.Context, s Selection) ([]Listing, error) {
	names, err := f.chosen(s)
	listings := make([]Listing, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		listings[i].Pipeline = names[i]
		listings[i].Groups, err = rejects.List(ctx, f.Supervisor.Dir(names[i]), s.Filter)
	}
	return listings, err
}

// Records implements Rejected.
func (f Folders) Records(ctx context.Context, w io.Writer, s Selection) error {
	names, err := f.chosen(s)
	for i := 0; i < len(names) && err == nil; i++ {
		err = rejects.Copy(ctx, w, f.Supervisor.Dir(names[i]), s.Filter)
	}
	return err
}

// Replay implements Rejected.
func (f Folders) Replay(ctx context.Context, s Selection) ([]Edit, error) {
	return f.edit(ctx, s, f.Supervisor.Replay)
}

// Discard implements Rejected.
func (f Folders) Discard(ctx context.Context, s Selection) ([]Edit, error) {
	return f.edit(ctx, s, f.Supervisor.Discard)
}

func (f Folders) edit(ctx context.Context, s Selection, do func(context.Context, string, rejects.Filter) (rejects.Result, error)) ([]Edit, error) {
	names, err := f.chosen(s)
	edits := make([]Edit, len(names))
	for i, name := range names {
		result, err := do(ctx, name, s.Filter)
		if edits[i] = (Edit{Pipeline: name, Result: result}); errors.Is(err, context.Canceled) {
			edits[i].Error = "interrupted"
		} else if err != nil {
			edits[i].Error = f.Supervisor.Redact(err.Error())
		}
	}
	return edits, err
}

func (s *server) folders() Folders {
	f := Folders{Supervisor: s.Supervisor}
	for _, r := range s.Pipelines() {
		f.Pipelines = append(f.Pipelines, r.Name())
	}
	return f
}

// selecting serves one of the methods of Folders.
func selecting[T any](s *server, method func(Folders, context.Context, Selection) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result T
		selection, err := parseSelection(r.URL.RawQuery)
		if err == nil {
			result, err = method(s.folders(), r.Context(), selection)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply(w, http.StatusOK, result)
	}
}

// errorTrailer carries what went wrong once a stream has begun.
const errorTrailer = "Dataflow-Error"

func (s *server) rejectedRecords(w http.ResponseWriter, r *http.Request) {
	selection, err := parseSelection(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("Trailer", errorTrailer)
	w.WriteHeader(http.StatusOK)
	if err := s.folders().Records(r.Context(), w, selection); err != nil {
		w.Header().Set(errorTrailer, err.Error())
	}
}
