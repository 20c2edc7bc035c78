package connect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes/kafka"
)

const (
	maxBodyBytes = 256 << 10
	// readTimeout is how long a read waits for Kafka before it answers from memory.
	readTimeout  = 2 * time.Second
	writeTimeout = 15 * time.Second
)

// api serves Kafka Connect's REST API.
type api struct {
	*worker
	translator      *translator
	kafka           *kafka.Connector
	clusterID       atomic.Pointer[string]
	version, commit string
}

// apiError is a refusal, in the form in which it is sent.
type apiError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return e.Message }

func refuse(code int, format string, args ...any) error {
	return &apiError{code, fmt.Sprintf(format, args...)}
}

func refusePlainly(code int) error { return refuse(code, "HTTP %d %s", code, http.StatusText(code)) }

// handler is an http.Handler that may fail. An error that is no apiError is Kafka's.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if refusal, ok := errors.AsType[*apiError](err); ok {
		_ = reply(w, refusal.Code, refusal)
	} else if err != nil {
		_ = reply(w, http.StatusServiceUnavailable, apiError{http.StatusServiceUnavailable, "Cannot use Kafka: " + err.Error()})
	}
}

// methods serves one path.
type methods map[string]handler

func (m methods) serve(w http.ResponseWriter, r *http.Request) error {
	h := m[r.Method]
	if r.Method == http.MethodHead {
		h = m[http.MethodGet]
	}
	if h == nil {
		return refusePlainly(http.StatusMethodNotAllowed)
	}
	return h(w, r)
}

func (a *api) handler(guard admin.Guard) http.Handler {
	const get, put, post, patch, remove = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPatch, http.MethodDelete
	private := http.NewServeMux()
	for path, served := range map[string]methods{
		"":                                           {get: a.about},
		"/connectors":                                {get: a.list, post: a.create},
		"/connectors/{name}":                         {get: a.show, remove: a.delete},
		"/connectors/{name}/config":                  {get: a.showConfig, put: a.put, patch: a.patch},
		"/connectors/{name}/status":                  {get: a.status},
		"/connectors/{name}/pause":                   {put: a.retarget(paused, http.StatusAccepted)},
		"/connectors/{name}/resume":                  {put: a.retarget(running, http.StatusAccepted)},
		"/connectors/{name}/stop":                    {put: a.retarget(stopped, http.StatusNoContent)},
		"/connectors/{name}/restart":                 {post: a.restart},
		"/connectors/{name}/tasks":                   {get: a.tasks},
		"/connectors/{name}/tasks/{task}/status":     {get: a.taskStatus},
		"/connectors/{name}/tasks/{task}/restart":    {post: a.restartTask},
		"/connector-plugins":                         {get: a.plugins},
		"/connector-plugins/{class}/config":          {get: a.definitions},
		"/connector-plugins/{class}/config/validate": {put: a.validate},
	} {
		// Kafka Connect ignores a final slash, and many scripts have one.
		if private.Handle(path+"/{$}", handler(served.serve)); path != "" {
			private.Handle(path, handler(served.serve))
		}
	}
	private.Handle("/", handler(func(http.ResponseWriter, *http.Request) error { return refusePlainly(http.StatusNotFound) }))

	mux := http.NewServeMux()
	mux.Handle("/", guard.Private(private))
	mux.Handle("GET /health", admin.Public(handler(a.health)))
	return mux
}

func reply[T any](w http.ResponseWriter, code int, body T) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // a client that has gone needs no answer
	return nil
}

func readBody[T any](w http.ResponseWriter, r *http.Request) (body T, err error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "" && kind != "application/json" {
		return body, refuse(http.StatusUnsupportedMediaType, "HTTP 415 Unsupported Media Type: send Content-Type: application/json")
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(30 * time.Second)) // every real connection takes one
	content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, refuse(http.StatusRequestEntityTooLarge, "The request is larger than %s", dsl.Size(maxBodyBytes))
	}
	var text string
	if err == nil {
		text, err = importer.Decode(content)
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &body)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return body, refuse(http.StatusBadRequest, "The request is not JSON: line %d: %v", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return body, refuse(http.StatusBadRequest, "%s cannot be a JSON %s", cmp.Or(mismatch.Field, "The request"), mismatch.Value)
	} else if err != nil {
		return body, refuse(http.StatusBadRequest, "%v", err)
	}
	return body, nil
}

// awaitStore gives a worker that has just started the time to read its store.
func (a *api) awaitStore(ctx context.Context) error {
	select {
	case <-a.loaded:
		return nil
	case <-ctx.Done():
	case <-time.After(writeTimeout):
	}
	if trouble := a.trouble.Load(); trouble != nil {
		return *trouble
	}
	return errors.New("the worker is still reading its connectors")
}

// connectors returns all that any worker has accepted. While Kafka is down it
// returns what is known, since that is when people most want the status.
func (a *api) connectors(r *http.Request) (map[string]*connector, error) {
	if err := a.awaitStore(r.Context()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	_ = a.store.catchUp(ctx)
	return a.store.all(), nil
}

// find returns the connector that the path names. missing is the message if there is none.
func (a *api) find(r *http.Request, missing string) (name string, c *connector, err error) {
	name = r.PathValue("name")
	all, err := a.connectors(r)
	if err == nil && all[name] == nil {
		err = refuse(http.StatusNotFound, missing, name)
	}
	return name, all[name], err
}

// update stores a change, and applies it here before the reply.
func (a *api) update(r *http.Request, name string, change edit) error {
	if err := a.awaitStore(r.Context()); err != nil {
		return err
	}
	// A client that hangs up must not cut a change short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), writeTimeout)
	defer cancel()
	err := a.store.update(ctx, name, change)
	if err == nil {
		a.settle()
	}
	return err
}

// updateKnown is update for a connector that must exist, and be readable.
func (a *api) updateKnown(r *http.Request, missing string, change edit) error {
	name := r.PathValue("name")
	return a.update(r, name, func(current *connector) (*connector, error) {
		if current == nil {
			return nil, refuse(http.StatusNotFound, missing, name)
		} else if current.unreadable != nil {
			return nil, refuseUnreadable(name, current)
		}
		return change(current)
	})
}

func refuseUnreadable(name string, c *connector) error {
	return refuse(http.StatusConflict, "Connector %s cannot be changed here, since %v: use a newer worker, or delete it", name, c.unreadable)
}

func (a *api) about(w http.ResponseWriter, r *http.Request) error {
	if a.clusterID.Load() == nil {
		ctx, cancel := context.WithTimeout(r.Context(), writeTimeout)
		defer cancel()
		id, err := a.kafka.ClusterID(ctx)
		if err != nil {
			return err
		}
		a.clusterID.Store(id)
	}
	return reply(w, http.StatusOK, struct {
		Version   string  `json:"version"`
		Commit    string  `json:"commit"`
		ClusterID *string `json:"kafka_cluster_id"`
	}{a.version, a.commit, a.clusterID.Load()})
}

// health gives no reasons, since anyone may ask.
func (a *api) health(w http.ResponseWriter, _ *http.Request) error {
	type health struct {
		Status  string `json:"status"`
		Message string `json:"message"`
	}
	select {
	case <-a.loaded:
	default:
		return reply(w, http.StatusServiceUnavailable, health{"starting", "Worker is still starting up."})
	}
	if _, absent := a.members(); absent != nil {
		return reply(w, http.StatusServiceUnavailable, health{"unhealthy", "Worker is not in its cluster."})
	}
	return reply(w, http.StatusOK, health{"healthy", "Worker has completed startup and is ready to handle requests."})
}
