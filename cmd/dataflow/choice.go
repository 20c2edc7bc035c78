package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choiceFlag takes one of some choices. The first is its default.
type choiceFlag struct {
	value   *string
	choices []string
}

func addChoiceFlag(cmd *cobra.Command, name string, value *string, choices []string, usage string) {
	*value = choices[0]
	cmd.Flags().Var(choiceFlag{value, choices}, name, usage)
}

func (f choiceFlag) String() string { return *f.value }

func (f choiceFlag) Type() string { return strings.Join(f.choices, "|") }

func (f choiceFlag) Set(text string) error {
	if !slices.Contains(f.choices, text) {
		return errors.New("the choices are " + strings.Join(f.choices, ", "))
	}
	*f.value = text
	return nil
}
