package main

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/tail"
)

func tailCommand() *cobra.Command {
	var options tail.Options
	var noFollow bool
	cmd := &cobra.Command{
		Use: "tail SERVICE", Short: "Follow the local copy of a service's log", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Seek < 0 {
				return usageError{errors.New("--seek cannot be negative")}
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			options.Service, options.Follow = args[0], !noFollow
			return tail.Run(ctx, options, cmd.OutOrStdout())
		},
	}
	seek, err := strconv.ParseInt(os.Getenv("SEEK_BYTES"), 10, 64)
	if err != nil {
		seek = 20_000
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Dir, "file-logs-path", cmp.Or(os.Getenv("LOGS2KAFKA_FILE_LOGS_PATH"), "/tmp"), "the `DIR` that holds the logs ($LOGS2KAFKA_FILE_LOGS_PATH)")
	flags.StringVar(&options.Prefix, "topic-prefix", cmp.Or(os.Getenv("TOPIC_PREFIX"), "service"), "the log is PREFIX.SERVICE.log, or else SERVICE.log ($TOPIC_PREFIX)")
	flags.Int64Var(&options.Seek, "seek", seek, "start this many bytes before the end ($SEEK_BYTES)")
	flags.BoolVar(&options.Raw, "raw", false, "print each event's JSON")
	flags.BoolVar(&noFollow, "nofollow", false, "end at the end of the file")
	return cmd
}
