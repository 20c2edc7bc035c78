package main

import "github.com/spf13/cobra"

func tailCommands() []*cobra.Command { return nil }
