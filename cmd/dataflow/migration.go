package main

import "github.com/spf13/cobra"

func migrationCommands() []*cobra.Command { return nil }
