// Package importer holds what the importers of other tools' configurations share:
// reading Java properties, writing a commented pipeline in which text stays text,
// and problems that name the property at fault.
package importer

import "strings"

// Problem is a reason why a configuration cannot be imported.
type Problem struct {
	// Property names the setting as the other tool does. It is empty if no one
	// setting is at fault.
	Property string
	Message  string
}

func (p Problem) Error() string {
	if p.Property == "" {
		return p.Message
	}
	return p.Property + ": " + p.Message
}

// Problems is all that is wrong with a configuration. As an error, it has a line for each.
type Problems []Problem

func (list Problems) Error() string {
	lines := make([]string, len(list))
	for i, problem := range list {
		lines[i] = problem.Error()
	}
	return strings.Join(lines, "\n")
}
