package main

import (
	"regexp"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/cmd/tester"
	"github.com/dataflow/dataflow/dsl"
)

func authoringCommands() []*cobra.Command { return []*cobra.Command{validateCommand(), testCommand()} }

func validateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate PATH...", Short: "Check pipelines, with no network and no secrets", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			pipelines, err := loader.Loader{Environment: dsl.Environment{Lenient: true}}.Load(paths)
			if err != nil {
				return err
			}
			problems := loader.Diagnostics(pipelines)
			if problems.Failed() {
				return problems
			}
			cmd.PrintErr(problems.Error())
			return nil
		},
	}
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

// reported is the error of a command that has printed its own failures.
func reported(ok bool, err error) error {
	if err == nil && !ok {
		return errReported
	}
	return err
}
