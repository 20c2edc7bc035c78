package connect

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/cmd/admin"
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
