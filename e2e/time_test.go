//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

func TestTimePatternsAgreeWithJava(t *testing.T) {
	cases := strings.Split(strings.TrimSpace(harness.RunJava(t, ".", "testdata/DatePatterns.java")), "\n")
	verdicts := pipetest.New(t).Run(`
sources:
  java: {type: stdin}
transforms:
  ours:
    type: map
    inputs: [java]
    steps:
      - set: {our_text: "{{ format_time(moment, pattern, zone) }}", our_read: "{{ parse_time(text, pattern, zone) }}"}
      - set: {$event: agreed}
        when: our_text == text and parse_time(our_read, "rfc3339") == parse_time(read, "rfc3339")
sinks:
  out: {type: stdout, inputs: [ours]}
`, cases...)
	if len(cases) < 1000 || len(verdicts) != len(cases) {
		t.Errorf("%d verdicts on %d cases", len(verdicts), len(cases))
	}
	for _, verdict := range verdicts {
		if verdict != `"agreed"` {
			t.Error(verdict)
		}
	}
}
