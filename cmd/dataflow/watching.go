package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dataflow/dataflow/cmd/admin"
)

const addressVariable = "DATAFLOW_ADMIN"

// withClient makes a command that talks to a running process, until it is interrupted.
func withClient(cmd *cobra.Command, run func(ctx context.Context, client admin.Client, args []string) error) *cobra.Command {
	client := admin.Client{Token: os.Getenv(admin.TokenVariable)}
	cmd.Flags().StringVar(&client.Address, "admin", os.Getenv(addressVariable), "the `ADDR` that the process was given as --admin (or set "+addressVariable+")")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if client.Address == "" {
			return usageError{errors.New("give --admin the address that `dataflow run --admin` was given")}
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return run(ctx, client, args)
	}
	return cmd
}

// unlessInterrupted is for a command whose usual end is Ctrl-C.
func unlessInterrupted(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

func reloadCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reload", Short: "Make a running process read its files again, and say what changed", Args: cobra.NoArgs}
	return withClient(cmd, func(ctx context.Context, client admin.Client, _ []string) error {
		outcome, err := client.Reload(ctx)
		if err != nil {
			return err
		}
		if !outcome.OK {
			return fmt.Errorf("the reload failed, and nothing has changed:\n%s", outcome.Error)
		}
		fmt.Fprint(os.Stderr, outcome.Diagnostics.Error())
		admin.WriteReport(os.Stdout, outcome.Report)
		return nil
	})
}

func topCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "top", Short: "Show a running process's rates, and which node holds the flow", Args: cobra.NoArgs}
	interval := cmd.Flags().Duration("interval", time.Second, "time between updates")
	once := cmd.Flags().Bool("once", false, "print one table and end, as when the output is not a terminal")
	return withClient(cmd, func(ctx context.Context, client admin.Client, _ []string) error {
		if *interval <= 0 {
			return usageError{errors.New("--interval must be above 0")}
		}
		return unlessInterrupted(ctx, client.Top(ctx, os.Stdout, *interval, *once))
	})
}

func tapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tap [PIPELINE/]NODE[.PORT]", Short: "Print the events that leave a running node, or that reach a sink", Args: cobra.ExactArgs(1),
		Example: "  dataflow tap --admin :9090 clean --when 'http.status >= 500' --limit 10\n  dataflow tap --admin :9090 logs/splunk.rejected",
	}
	when := cmd.Flags().String("when", "", "print only the events for which this `CONDITION` holds")
	limit := cmd.Flags().Uint("limit", 0, "end after this many events")
	meta := cmd.Flags().Bool("meta", false, `print {"event": …, "meta": …} for each`)
	return withClient(cmd, func(ctx context.Context, client admin.Client, args []string) error {
		return unlessInterrupted(ctx, client.Tap(ctx, args[0], *when, *limit, func(line admin.TapLine) (err error) {
			switch {
			case line.Notice != "":
				fmt.Fprintln(os.Stderr, admin.Printable(line.Notice))
			case *meta:
				_, err = fmt.Printf("{\"event\":%s,\"meta\":%s}\n", line.Event, line.Meta)
			default:
				_, err = fmt.Printf("%s\n", line.Event)
			}
			return err
		}))
	})
}
