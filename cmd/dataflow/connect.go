package main

import (
	"context"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/connect"
	"github.com/dataflow/dataflow/cmd/service"
)

func connectCommand() *cobra.Command {
	var flags serviceFlags
	cmd := &cobra.Command{
		Use: "connect WORKER.properties [CONNECTOR...]", Short: "Serve the Kafka Connect REST API, and run its connectors", Args: cobra.MinimumNArgs(1),
		Long: "Serve the Kafka Connect REST API, and run Splunk sink and JMX source connectors as pipelines.\n" +
			"Workers with one group.id form a cluster. With connector files, or no group.id, a worker stands alone.",
		RunE: func(cmd *cobra.Command, paths []string) error {
			worker, err := connect.Load(paths[0], paths[1:])
			if err != nil {
				return err
			}
			worker.Version, worker.Commit = strings.Fields(version())[0], commit()
			// Workers on one machine run pipelines of the same names.
			if !cmd.Flags().Changed("data-dir") && flags.DataDir != "" && worker.Port() != connect.DefaultPort {
				flags.DataDir += "-" + worker.Port()
			}
			flags.StayUp = true
			s, err := flags.service()
			if err != nil {
				return err
			}
			left := make(chan struct{})
			err = s.Run(cmd.Context(), service.Job{Run: func(ctx context.Context) error {
				defer close(left)
				return worker.Run(ctx, s.Supervisor, flags.Guard, s.Log)
			}})
			// A worker that has left its group is replaced at once.
			select {
			case <-left:
			case <-time.After(time.Second):
			}
			return err
		},
	}
	flags.register(cmd)
	return cmd
}

func commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return "unknown"
}
