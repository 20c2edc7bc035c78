package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/importer/connector"
	"github.com/dataflow/dataflow/cmd/importer/honeykaf"
	"github.com/dataflow/dataflow/cmd/importer/kafkaconsumer"
	"github.com/dataflow/dataflow/cmd/importer/logs2kafka"
)

func migrationCommands() []*cobra.Command { return []*cobra.Command{importCommand(), connectCommand()} }

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import TOOL", Short: "Print the pipeline that does what another tool's configuration does",
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("name a tool: connect, kafka-consumer, honeykaf or logs2kafka")}
		},
	}
	cmd.AddCommand(importConnectCommand(), importKafkaConsumerCommand(), importHoneykafCommand(), importLogs2kafkaCommand())
	return cmd
}

// printing makes a command print the pipeline that convert returns.
func printing(cmd *cobra.Command, convert func(args []string) ([]byte, error)) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.DisableFlagParsing { // the flags are the other tool's
			if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
				return cmd.Help()
			}
			args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--" })
		}
		pipeline, err := convert(args)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(pipeline)
		}
		return err
	}
	return cmd
}

func importConnectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "connect FILE [WORKER-FILE]", Short: "Import a Splunk sink or JMX source connector", Args: cobra.RangeArgs(1, 2),
		Long: "Import a Kafka Connect connector, as JSON or .properties.\nThe worker's file gives it its brokers, converters and security.",
	}
	return printing(cmd, func(paths []string) ([]byte, error) { return connector.ImportFiles(paths...) })
}

const startUsage = "the RFC 3339 `TIME` at which the tool stopped, or latest; by default the pipeline reads $CUTOVER_TIME"

func importKafkaConsumerCommand() *cobra.Command {
	var options kafkaconsumer.Options
	cmd := &cobra.Command{
		Use: "kafka-consumer FILE [IDS-FILE] [SCHEMAS-DIR]", Short: "Import kafka-importer.properties, with its schemas", Args: cobra.MinimumNArgs(1),
		Long: "Import kafka-consumer's kafka-importer.properties, or the folder that holds it.\n" +
			"schema_ids.properties and schemas/ are beside it, unless they are named too.",
	}
	cmd.Flags().StringSliceVar(&options.Brokers, "brokers", nil, "the `HOST:PORT` of some brokers; by default the pipeline reads $KAFKA_BROKERS")
	cmd.Flags().StringVar(&options.Start, "start", "", startUsage)
	return printing(cmd, func(paths []string) ([]byte, error) { return kafkaconsumer.Import(paths, options) })
}

func importHoneykafCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "honeykaf [FILE] [FLAG...]", Short: "Import honeykaf's INI file or flags", DisableFlagParsing: true,
		Long:    "Import honeykaf's flags, and a file that holds its INI or its command line. A flag wins over the file.",
		Example: "  dataflow import honeykaf honeykaf.ini\n  dataflow import honeykaf -d web --kafka.topic events --goal_samplerate 20",
	}
	cmd.Flags().String("start", "", startUsage) // for the help: the importer reads it among honeykaf's
	return printing(cmd, honeykaf.Import)
}

func importLogs2kafkaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs2kafka [FILE...] [NAME=VALUE...] [FLAG...]", Short: "Import logs2kafka's flags or environment", DisableFlagParsing: true,
		Long: "Import logs2kafka's flags and variables, from the command line and from files that hold them.\n" +
			"With no file, the variables are also read from the environment.",
		Example: "  dataflow import logs2kafka /etc/default/logs2kafka\n  dataflow import logs2kafka --kafka-connection-string kafka:9092 --topic-prefix prod",
	}
	return printing(cmd, func(args []string) ([]byte, error) { return logs2kafka.Import(args, os.Getenv) })
}
