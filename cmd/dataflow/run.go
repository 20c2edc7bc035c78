package main

import (
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/service"
)

func operationCommands() []*cobra.Command {
	return []*cobra.Command{runCommand(), reloadCommand(), topCommand(), tapCommand(), rejectedCommand()}
}

func runCommand() *cobra.Command {
	var flags serviceFlags
	var watch bool
	cmd := &cobra.Command{
		Use: "run PATH...", Short: "Run pipeline files, or folders of them", Args: cobra.MinimumNArgs(1),
		Long: "Run pipeline files, or folders of them, until their sources end.\n" +
			"SIGHUP reloads them. SIGTERM or Ctrl-C drains and stops; a second one gives up on pending events.",
		RunE: func(cmd *cobra.Command, paths []string) error {
			s, err := flags.service()
			if err != nil {
				return err
			}
			return s.RunFiles(cmd.Context(), paths, watch)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&watch, "watch", false, "reload when the files, or the secrets and certificates that they name, change")
	cmd.Flags().BoolVar(&flags.DryRun, "dry-run", false, "join no group, save no position, and print what the sinks would send")
	return cmd
}

// serviceFlags are the flags of every command that runs pipelines.
type serviceFlags struct {
	service.Options
	logFormat string
}

const defaultDrainTimeout = 25 * time.Second

func (f *serviceFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.DataDir, "data-dir", service.DefaultDataDir(), "keep rejected events, positions and spilled queues in `DIR`")
	flags.StringVar(&f.Admin, "admin", "", "serve metrics, health, reload and the status page at `ADDR`: host:port, or a port on loopback")
	flags.DurationVar(&f.DrainTimeout, "drain-timeout", defaultDrainTimeout, "how long stopping may take")
	addChoiceFlag(cmd, "log-format", &f.logFormat, []string{"text", "json"}, "the form of the log")
	flags.TextVar(&f.LogLevel, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug, info, warn or error")
}

func (f *serviceFlags) service() (*service.Service, error) {
	f.JSONLogs, f.Guard.Token = f.logFormat == "json", os.Getenv(admin.TokenVariable)
	switch {
	case f.DataDir == "" && !f.DryRun:
		return nil, usageError{errors.New("there is no home folder to keep data in: give --data-dir")}
	case f.DrainTimeout < 0:
		return nil, usageError{errors.New("--drain-timeout cannot be negative")}
	}
	return service.New(f.Options), nil
}
