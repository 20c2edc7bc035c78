// Package service is the life of a process that runs pipelines: its log, data
// folder, signals and admin address, and how it stops.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/logs"
	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/engine"
)

// lastWords is how long a process that was told twice to stop has to save positions.
const lastWords = time.Second

// Options set a Service up.
type Options struct {
	supervisor.Options
	DataDir string
	// Admin is the admin server's address. It is off if that is empty.
	Admin    string
	Guard    admin.Guard
	JSONLogs bool
	LogLevel slog.Level
	DryRun   bool
}

// DefaultDataDir is under the user's state folder, or empty if they have no home.
func DefaultDataDir() string {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "dataflow")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "state", "dataflow")
}

// Service is a supervisor with a process around it. There is one to a process.
type Service struct {
	*supervisor.Supervisor
	Host *engine.Host
	Log  *slog.Logger

	options  Options
	stderr   *terminal
	flushLog func()
	// quiet leaves out the summary.
	quiet bool
}

// New makes a service with no pipelines.
func New(options Options) *Service {
	s := &Service{options: options, stderr: &terminal{out: os.Stderr}}
	s.Host = &engine.Host{DataDir: options.DataDir, Stdin: os.Stdin, Stdout: os.Stdout, DryRun: options.DryRun}
	s.Supervisor = supervisor.New(s.Host, options.Options)
	s.Log, s.flushLog = logs.New(s.stderr, logs.Options{JSON: options.JSONLogs, Level: options.LogLevel, Redact: s.Redact})
	s.Host.Log, s.Host.WriteMetrics = s.Log, s.WriteMetrics
	return s
}

// Job is what a service does.
type Job struct {
	// Run starts the first pipelines, and may go on working until ctx ends, which
	// is when stopping begins. If it returns an error the process stops, and fails.
	Run func(ctx context.Context) error
	// Load, if set, is what SIGHUP and POST /reload apply.
	Load supervisor.Load
}

// Run does a job until its pipelines end, ctx ends, or the process is told to
// stop. It then drains them, and writes a summary.
func (s *Service) Run(ctx context.Context, job Job) error {
	// A closed standard output must be an error to report, not a silent death.
	signal.Ignore(syscall.SIGPIPE)
	stops, hangups := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	signal.Notify(hangups, syscall.SIGHUP)
	slog.SetDefault(s.Log) // for libraries
	defer s.flushLog()

	closeAdmin, err := s.serveAdmin(job.Load)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.obey(stops, stop)
	go s.reloadOn(ctx, hangups, job.Load)
	go s.showProgress(ctx)
	failed := make(chan error, 1)
	go func() {
		if err := job.Run(ctx); err != nil {
			failed <- err
		}
	}()
	select {
	case err = <-failed:
	case <-ctx.Done():
	case <-s.Done():
	}
	stop()

	err = errors.Join(err, s.Stop())
	s.flushLog()
	s.summarise()
	closeAdmin()
	return err
}

func (s *Service) serveAdmin(load supervisor.Load) (stop func(), err error) {
	if s.options.Admin == "" {
		return func() {}, nil
	}
	listener, err := admin.Listen(s.options.Admin)
	if err != nil {
		return nil, fmt.Errorf("--admin: %w", err)
	}
	s.Log.Info("serving the status page and metrics", "url", "http://"+listener.Addr().String())
	return admin.Serve(listener, admin.Handler(s.Supervisor, s.options.Guard, load), s.Log), nil
}

// obey begins to stop at the first signal, and gives up on pending events at the
// second. It also ends a process that is stuck where no context reaches, such as
// in a write to a pipe that nobody reads.
func (s *Service) obey(signals <-chan os.Signal, stop func()) {
	exit := func() { os.Exit(1) }
	first := <-signals
	// This is just inside the timeout, and after an orderly stop would have ended.
	timeout := s.options.DrainTimeout
	time.AfterFunc(max(timeout-min(timeout/40, 250*time.Millisecond), 100*time.Millisecond), exit)
	stop()
	go s.Log.Info("stopping; signal again to give up on pending events", "signal", first.String(), "drain_timeout", timeout)
	<-signals
	time.AfterFunc(lastWords, exit)
	s.Abandon()
}

func (s *Service) reloadOn(ctx context.Context, hangups <-chan os.Signal, load supervisor.Load) {
	for load != nil {
		select {
		case <-hangups:
			s.Reload("SIGHUP", load)
		case <-ctx.Done():
			return
		}
	}
}
