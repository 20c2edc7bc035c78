package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/service"
	"github.com/dataflow/dataflow/dsl"
)

// rejectedFlags say whose rejected events are meant, and which.
type rejectedFlags struct {
	admin.Selection
	address, dataDir string
}

func rejectedCommand() *cobra.Command {
	var f rejectedFlags
	cmd := f.listCommand("rejected [PATH...]", "List, replay or discard rejected events")
	cmd.Long = "List rejected events by node and reason, replay them, or discard them.\n" +
		"For a running process give --admin; for a stopped one, its pipeline files and --data-dir."
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.address, "admin", "", "the `ADDR` of the running process (or set "+addressVariable+")")
	flags.StringVar(&f.dataDir, "data-dir", service.DefaultDataDir(), "the `DIR` that the process was given, if it is stopped")
	flags.StringVar(&f.Pipeline, "pipeline", "", "only those of the pipeline with this `NAME`")
	flags.StringVar(&f.Node, "node", "", "only those that the node with this `NAME` rejected")
	flags.StringVar(&f.Reason, "reason", "", "only those whose reason holds this `TEXT`")
	flags.Func("older-than", "only those rejected more than this `AGE` ago, such as 12h or 7d", ago(&f.Before))
	flags.Func("newer-than", "only those rejected less than this `AGE` ago", ago(&f.After))
	cmd.AddCommand(f.listCommand("list [PATH...]", "List rejected events by node and reason"), f.replayCommand(), f.discardCommand())
	return cmd
}

func ago(moment *time.Time) func(string) error {
	return func(text string) error {
		age, err := dsl.ParseDuration(text)
		*moment = time.Now().Add(-age)
		return err
	}
}

func (f *rejectedFlags) open(cmd *cobra.Command, paths []string) (admin.Rejected, error) {
	local := len(paths) > 0 || cmd.Flags().Changed("data-dir")
	if f.address == "" && !local {
		f.address = os.Getenv(addressVariable)
	}
	switch {
	case f.address != "" && local:
		return nil, usageError{errors.New("--admin is for a running process, which knows its own files and data folder")}
	case f.address != "":
		return admin.Client{Address: f.address, Token: os.Getenv(admin.TokenVariable)}, nil
	case cmd.Name() == "replay" && len(paths) == 0:
		return nil, usageError{errors.New("name the pipeline's file, or give --admin if it is running")}
	}
	var flags serviceFlags
	flags.DataDir, flags.DrainTimeout = f.dataDir, defaultDrainTimeout
	s, err := flags.service()
	if err != nil {
		return nil, err
	}
	return s.Rejected(paths)
}

func (f *rejectedFlags) listCommand(use, short string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs}
	var format string
	addChoiceFlag(cmd, "format", &format, []string{"text", "json", "records"}, "the form of the groups, or the stored records themselves")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		rejected, err := f.open(cmd, paths)
		if err != nil {
			return err
		}
		if format == "records" {
			out := bufio.NewWriter(os.Stdout)
			return errors.Join(rejected.Records(cmd.Context(), out, f.Selection), out.Flush())
		}
		listings, err := rejected.List(cmd.Context(), f.Selection)
		if err != nil {
			return err
		}
		if format == "json" {
			return json.NewEncoder(os.Stdout).Encode(listings)
		}
		return admin.WriteListings(os.Stdout, listings)
	}
	return cmd
}

func (f *rejectedFlags) replayCommand() *cobra.Command {
	return &cobra.Command{
		Use: "replay [PATH...]", Short: "Give rejected events again to the nodes that rejected them",
		RunE: f.edit("replayed", admin.Rejected.Replay),
	}
}

func (f *rejectedFlags) discardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "discard [PATH...]", Short: "Delete rejected events for good"}
	all := cmd.Flags().Bool("all", false, "discard them whatever their node, reason and age")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if !*all && f.Selection == (admin.Selection{Pipeline: f.Pipeline}) {
			return usageError{errors.New("say which to discard: --node, --reason, --older-than, --newer-than or --all")}
		}
		return f.edit("discarded", admin.Rejected.Discard)(cmd, paths)
	}
	return cmd
}

func (f *rejectedFlags) edit(verb string, do func(admin.Rejected, context.Context, admin.Selection) ([]admin.Edit, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, paths []string) error {
		rejected, err := f.open(cmd, paths)
		if err != nil {
			return err
		}
		edits, err := do(rejected, cmd.Context(), f.Selection)
		// Standard output is for the events of a replay's stdout sinks.
		if complete := admin.WriteEdits(os.Stderr, verb, edits); err == nil && !complete {
			return errReported
		}
		return err
	}
}
