// Command dataflow checks and runs pipelines. This package holds only flags and wiring.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	_ "time/tzdata" // zones must not depend on the machine

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/dsl"
)

// The exit statuses besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake in the command line that only a command can see.
type usageError struct{ error }

// errReported is a failure that the command has already described.
var errReported = errors.New("failed")

func main() { os.Exit(execute()) }

func execute() int {
	// Cobra checks the command line first, so an error before this hook is about that.
	started := false
	root := &cobra.Command{
		Use:   "dataflow",
		Short: "Move logs, events and metrics through typed YAML pipelines, losing nothing",
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			started = err == nil
			return err
		},
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(slices.Concat(operationCommands(), authoringCommands(), migrationCommands())...)
	root.AddCommand(tailCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "dataflow", version()) },
	})
	addCompletions(root)
	explainArguments(root)

	cmd, err := root.ExecuteC()
	_, misused := errors.AsType[usageError](err)
	problems, invalid := errors.AsType[dsl.Diagnostics](err)
	switch {
	case err == nil:
		return 0
	case misused || !started:
		fmt.Fprintf(os.Stderr, "dataflow: %v\nRun `%s --help` for usage.\n", err, cmd.CommandPath())
		return exitUsage
	case invalid:
		fmt.Fprint(os.Stderr, problems.Error())
	case !errors.Is(err, errReported):
		fmt.Fprintln(os.Stderr, "dataflow:", err)
	}
	return exitFailed
}

// explainArguments makes each command say what it takes, where Cobra would only count.
func explainArguments(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) != nil {
				return fmt.Errorf("wrong number of arguments: write `%s %s`", cmd.Parent().CommandPath(), cmd.Use)
			}
			return nil
		}
	}
	for _, below := range cmd.Commands() {
		explainArguments(below)
	}
}
