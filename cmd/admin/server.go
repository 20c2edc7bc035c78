// Package admin is the HTTP server through which a running process is watched and
// reloaded, and the client of it that the commands use.
package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync"
	"time"

	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/dsl"
)

// withHost completes "9090" or ":9090" to the loopback address.
func withHost(address string) string {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		return "127.0.0.1:" + port
	}
	return address
}

// Listen listens on host:port, or on loopback if only a port is given.
func Listen(address string) (net.Listener, error) {
	var complete dsl.HostPort
	if complete.UnmarshalText([]byte(withHost(address))) != nil {
		return nil, fmt.Errorf("`%s` is not an address: write host:port, or a port for loopback", address)
	}
	return net.Listen("tcp", string(complete))
}

// Serve serves until stop is called, which ends the requests' contexts and waits
// for their handlers.
func Serve(listener net.Listener, handler http.Handler, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var handling sync.RWMutex
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.RLock()
			defer handling.RUnlock()
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); ctx.Err() == nil {
			log.Error("the server has stopped", "address", listener.Addr().String(), "error", err)
		}
	}()
	return func() {
		cancel()
		// Last replies get a moment. After it, closing frees a handler whose client does not read.
		brief, done := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer done()
		_ = server.Shutdown(brief)
		_ = server.Close()
		handling.Lock() // a replay may still be taking its records out of the file
		defer handling.Unlock()
	}
}

type server struct {
	*supervisor.Supervisor
	load supervisor.Load
	taps chan struct{}
}

// Handler serves the admin API. If load is nil, there is nothing to reload.
func Handler(s *supervisor.Supervisor, guard Guard, load supervisor.Load) http.Handler {
	api := &server{s, load, make(chan struct{}, maxTaps)}
	private := http.NewServeMux()
	private.HandleFunc("POST /reload", api.reload)
	private.HandleFunc("GET /api/status", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, s.Status()) })
	private.HandleFunc("GET /api/tap", api.tap)
	private.HandleFunc("GET /api/rejected", selecting(api, Folders.List))
	private.HandleFunc("GET /api/rejected/records", api.rejectedRecords)
	private.HandleFunc("POST /api/rejected/replay", selecting(api, Folders.Replay))
	private.HandleFunc("POST /api/rejected/discard", selecting(api, Folders.Discard))
	private.HandleFunc("GET /debug/pprof/", pprof.Index)
	private.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	private.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	private.Handle("GET /{$}", page())
	private.Handle("GET /static/", page())

	mux := http.NewServeMux()
	mux.Handle("/", guard.Private(private))
	mux.Handle("GET /metrics", Public(http.HandlerFunc(api.metrics)))
	mux.Handle("GET /healthz", Public(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })))
	mux.Handle("GET /readyz", Public(api.ready(guard)))
	return mux
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone needs no answer
}

func (s *server) metrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	s.WriteMetrics(w)
	supervisor.WriteProcessMetrics(w)
}

// ready gives its reasons, which may quote an event, only to those whom the guard admits.
func (s *server) ready(guard Guard) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch reasons := s.Status().NotReady; {
		case len(reasons) == 0:
			fmt.Fprintln(w, "ok")
		case whyNotLocal(r) == "" || guard.admits(r):
			http.Error(w, "not ready\n"+strings.Join(reasons, "\n"), http.StatusServiceUnavailable)
		default:
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	}
}

func (s *server) reload(w http.ResponseWriter, _ *http.Request) {
	if s.load == nil {
		http.Error(w, "this process has no files to reload", http.StatusNotFound)
	} else if outcome := s.Reload("POST /reload", s.load); outcome.OK {
		reply(w, http.StatusOK, outcome)
	} else {
		reply(w, http.StatusBadRequest, outcome)
	}
}
