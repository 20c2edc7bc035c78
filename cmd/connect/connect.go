// Package connect is a worker that answers as Kafka Connect does, and runs each
// connector as a pipeline.
//
// Requests only write to the store, which is a compacted topic that every worker
// replays. Each worker works out its own share of the connectors from the members
// of a Kafka group, runs it, and stores a report from which any worker can tell the
// status. Workers never talk to each other, and have no leader.
package connect

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/importer"
	plugins "github.com/dataflow/dataflow/cmd/importer/connector"
	"github.com/dataflow/dataflow/cmd/supervisor"
)

// Worker is a worker whose files have been read and checked.
type Worker struct {
	// Version and Commit describe the build.
	Version, Commit string

	settings   *settings
	translator *translator
}

// Load reads a worker file. With connector files, or without a group.id, the
// worker stands alone and stores nothing.
func Load(workerPath string, connectorPaths []string) (*Worker, error) {
	properties, err := importer.ReadFile(workerPath, importer.ReadProperties)
	if err != nil {
		return nil, err
	}
	w := &Worker{translator: &translator{worker: properties, files: map[string]map[string]string{}}}
	if w.settings, err = readSettings(properties); err != nil {
		return nil, importer.InFile(workerPath, err)
	}
	for _, path := range connectorPaths {
		w.settings.storage = ""
		config, err := importer.ReadFile(path, plugins.Read)
		if err != nil {
			return nil, err
		}
		name := strings.TrimSpace(config["name"])
		if w.translator.files[name] != nil {
			return nil, fmt.Errorf("%s: name: an earlier file has the connector %s too", path, name)
		}
		config["name"], w.translator.files[name] = name, config
		if problems := w.translator.check(config, nil); problems != nil {
			return nil, importer.InFile(path, problems)
		}
	}
	w.translator.storage = w.settings.storage
	return w, nil
}

// Port is that of the first listener.
func (w *Worker) Port() string { return w.settings.listeners[0].port }

// Run serves the API and runs connectors until ctx ends. The supervisor must stay
// up with no pipelines, and is left to drain those that it has.
func (w *Worker) Run(ctx context.Context, pipelines *supervisor.Supervisor, guard admin.Guard, log *slog.Logger) error {
	self := &worker{
		log: log, member: newMember(w.settings.workerID), loaded: make(chan struct{}),
		runner: &runner{supervisor: pipelines, translator: w.translator, log: log, instances: map[string]*instance{}},
	}
	start := w.standAlone
	if w.settings.storage != "" {
		start = w.settings.joinCluster
	}
	run, err := start(self)
	if err != nil {
		return err
	}
	rest := &api{worker: self, translator: w.translator, kafka: w.settings.kafka, version: w.Version, commit: w.Commit}
	for _, l := range w.settings.listeners {
		stop, err := l.serve(rest.handler(guard), log)
		if err != nil {
			return fmt.Errorf("listeners: %w", err)
		}
		defer stop()
	}
	return run(ctx)
}

// standAlone makes a worker a cluster of one, with the connectors of its files.
func (w *Worker) standAlone(self *worker) (run func(context.Context) error, err error) {
	self.store = newStore(new(memoryJournal), self.log)
	self.members = func() ([]string, error) { return []string{self.member}, nil }
	return func(ctx context.Context) error {
		for name, config := range w.translator.files {
			add := func(*connector) (*connector, error) { return &connector{Config: config, Target: running}, nil }
			if err := self.store.update(context.WithoutCancel(ctx), name, add); err != nil {
				return err
			}
		}
		self.settle()
		close(self.loaded)
		self.run(ctx)
		return nil
	}, nil
}

func (l listener) serve(handler http.Handler, log *slog.Logger) (stop func(), err error) {
	socket, err := net.Listen("tcp", l.address())
	if err != nil {
		return nil, err
	}
	scheme := "http"
	if l.tls != nil {
		scheme, socket = "https", tls.NewListener(socket, l.tls)
	}
	log.Info("serving the Kafka Connect REST API", "url", scheme+"://"+socket.Addr().String())
	return admin.Serve(socket, handler, log), nil
}
