package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/engine"
)

func operationCommands() []*cobra.Command { return []*cobra.Command{runCommand()} }

func runCommand() *cobra.Command {
	var dataDir string
	var drainTimeout time.Duration
	cmd := &cobra.Command{
		Use: "run PATH...", Short: "Run pipeline files, or folders of them", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			// A closed standard output must be an error to report, not a silent death.
			signal.Ignore(syscall.SIGPIPE)
			if dataDir == "" {
				return usageError{errors.New("there is no home folder to keep data in: give --data-dir")}
			}
			pipelines, err := loader.Loader{}.Load(paths)
			if err != nil {
				return err
			}
			if problems := loader.Diagnostics(pipelines); problems.Failed() {
				return problems
			} else if len(problems) > 0 {
				fmt.Fprint(os.Stderr, problems.Error())
			}
			log := slog.New(slog.NewTextHandler(os.Stderr, nil))
			s := supervisor.New(&engine.Host{Log: log, DataDir: dataDir, Stdin: os.Stdin, Stdout: os.Stdout}, drainTimeout)
			if _, err := s.Apply(pipelines); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
			case <-s.Done():
			}
			return s.Stop()
		},
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", defaultDataDir(), "folder for rejected events, positions and spilled queues")
	cmd.Flags().DurationVar(&drainTimeout, "drain-timeout", 25*time.Second, "how long stopping may take")
	return cmd
}

func defaultDataDir() string {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "dataflow")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "state", "dataflow")
}
