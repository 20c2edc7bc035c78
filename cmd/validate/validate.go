// Package validate checks pipelines without running them, and reports for people,
// programs or GitHub Actions.
package validate

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/dsl"
)

// Formats lists the forms of the report.
var Formats = []string{"text", "json", "github"}

// Options are the flags of `dataflow validate`.
type Options struct {
	// Strict makes errors of warnings, and of what the environment lacks.
	Strict bool
	// Connect also probes the nodes' servers, and so needs the whole environment.
	Connect bool
	Format  string
}

// Run checks files and folders, and reports whether they are valid.
func Run(ctx context.Context, paths []string, options Options, stdout, stderr io.Writer) (ok bool, err error) {
	pipelines, err := loader.Loader{Lenient: !options.Strict && !options.Connect}.Load(paths)
	if err != nil {
		return false, err
	}
	var reached []string
	if options.Connect {
		reached = probe(ctx, pipelines)
	}
	problems := append(dsl.Diagnostics{}, loader.Diagnostics(pipelines)...)
	for i := range problems {
		if options.Strict && problems[i].Severity == dsl.Warning {
			problems[i].Severity = dsl.Error
		}
	}
	switch options.Format {
	case "json":
		encoder := json.NewEncoder(stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return !problems.Failed(), encoder.Encode(problems)
	case "github":
		for _, problem := range problems {
			fmt.Fprintln(stdout, annotation(problem))
		}
	default:
		if len(problems) > 0 {
			fmt.Fprintln(stderr, problems.Error())
		}
	}
	for _, node := range reached {
		fmt.Fprintln(stdout, "reached", node)
	}
	_, err = fmt.Fprintln(stdout, summary(problems, len(pipelines)))
	return !problems.Failed(), err
}

func summary(problems dsl.Diagnostics, pipelines int) string {
	counts, invalid := map[dsl.Severity]int{}, map[string]bool{}
	for _, problem := range problems {
		if counts[problem.Severity]++; problem.Severity == dsl.Error {
			invalid[problem.File] = true
		}
	}
	text := dsl.Count(pipelines, "pipeline") + " valid"
	if len(invalid) > 0 {
		text = fmt.Sprintf("%s in %d of %s", dsl.Count(counts[dsl.Error], "error"), len(invalid), dsl.Count(pipelines, "pipeline"))
	}
	if n := counts[dsl.Warning]; n > 0 {
		text += ", " + dsl.Count(n, "warning")
	}
	return text
}

var (
	levels         = map[dsl.Severity]string{dsl.Error: "error", dsl.Warning: "warning", dsl.Note: "notice"}
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// annotation is the workflow command that shows a problem on its line in a pull request.
func annotation(p dsl.Diagnostic) string {
	message := p.Message
	if p.Suggestion != "" {
		message += "\nhelp: " + p.Suggestion
	}
	return fmt.Sprintf("::%s file=%s,line=%d,col=%d,endColumn=%d::%s", levels[p.Severity],
		escapeProperty.Replace(filepath.ToSlash(p.File)), p.Line, p.Column, p.Column+p.Width, escapeMessage.Replace(message))
}
