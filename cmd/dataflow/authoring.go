package main

import (
	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/dsl"
)

func authoringCommands() []*cobra.Command { return []*cobra.Command{validateCommand()} }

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
