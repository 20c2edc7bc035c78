package main

import (
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/graph"
	"github.com/dataflow/dataflow/cmd/infer"
	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/cmd/reference"
	"github.com/dataflow/dataflow/cmd/starter"
	"github.com/dataflow/dataflow/cmd/tester"
	"github.com/dataflow/dataflow/cmd/validate"
	"github.com/dataflow/dataflow/nodes"
)

func authoringCommands() []*cobra.Command {
	return []*cobra.Command{validateCommand(), testCommand(), graphCommand(), inferCommand(), initCommand(), schemaCommand()}
}

// reported is the error of a command that has printed its own failures.
func reported(ok bool, err error) error {
	if err == nil && !ok {
		return errReported
	}
	return err
}

func validateCommand() *cobra.Command {
	var options validate.Options
	cmd := &cobra.Command{
		Use: "validate PATH...", Short: "Check pipelines, with no network and no secrets", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return reported(validate.Run(cmd.Context(), paths, options, cmd.OutOrStdout(), cmd.ErrOrStderr()))
		},
	}
	cmd.Flags().BoolVar(&options.Strict, "strict", false, "fail on warnings, unset variables and missing files too")
	cmd.Flags().BoolVar(&options.Connect, "connect", false, "also probe brokers, topics and endpoints, without writing data")
	addChoiceFlag(cmd, "format", &options.Format, validate.Formats, "the form of the report")
	return cmd
}

func testCommand() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use: "test PATH...", Short: "Run *.test.yaml files, with no servers and a fixed clock and seed", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			pattern, err := regexp.Compile(only)
			if err != nil {
				return usageError{err}
			}
			return reported((&tester.Tester{Results: cmd.OutOrStdout(), Problems: cmd.ErrOrStderr(), Only: pattern}).Run(paths))
		},
	}
	cmd.Flags().StringVar(&only, "run", "", "run only the tests whose name matches this `regex`")
	return cmd
}

func graphCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use: "graph PATH...", Short: "Draw pipelines, with the type of the events on each edge", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			pipelines, err := loader.Loader{Lenient: true}.Load(paths)
			if err != nil {
				return err
			}
			if problems := loader.Diagnostics(pipelines); problems.Failed() {
				return problems
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), graph.Draw(pipelines, format))
			return err
		},
	}
	addChoiceFlag(cmd, "format", &format, graph.Formats, "the form of the drawing")
	return cmd
}

func inferCommand() *cobra.Command {
	sampler := &infer.Sampler{Notes: os.Stderr}
	cmd := &cobra.Command{
		Use: "infer [FILE...]", Short: "Print a `schema:` block for sample events, from files or standard input",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := sampler.ReadFiles(paths, cmd.InOrStdin()); err != nil {
				return err
			}
			return sampler.WriteSchema(cmd.OutOrStdout())
		},
	}
	addChoiceFlag(cmd, "format", &sampler.Format, infer.Formats, "the format of the samples")
	return cmd
}

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [NAME]", Short: "Write a starter pipeline and its test, overwriting nothing", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return starter.Write(append(args, ".")[0], cmd.OutOrStdout())
		},
	}
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of pipeline files, for editors", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			comments, err := reference.Embedded()
			if err != nil {
				return err
			}
			schema, err := reference.Schema(nodes.Catalog, comments)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
