package logs_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dataflow/dataflow/cmd/logs"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

const secret = `p"ss\word`

func redact(text string) string { return strings.ReplaceAll(text, secret, "***") }

func TestSecretsAreTakenOutOfEveryPart(t *testing.T) {
	for _, json := range []bool{false, true} {
		var out pipetest.Buffer
		log, _ := logs.New(&out, logs.Options{JSON: json, Redact: redact})
		log.With("bound", secret).Info("a "+secret, "error", errors.New(secret), "list", []string{secret}, slog.Group("group", "text", secret))
		if line := out.String(); strings.Contains(line, "word") || strings.Count(line, "***") != 5 {
			t.Error(line)
		}
	}
}

func TestRepeatsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out pipetest.Buffer
		log, flush := logs.New(&out, logs.Options{Redact: redact})
		for range 100 {
			log.With("node", "a").Warn("down", "error", "refused")
		}
		log.With("node", "b").Warn("down", "error", "refused")
		time.Sleep(time.Minute)
		for range 3 {
			log.With("node", "a").Warn("down", "error", "refused")
		}
		flush()
		var got []string
		for _, line := range out.Lines() {
			_, rest, _ := strings.Cut(line, "node=")
			got = append(got, strings.Replace(rest, " error=refused", "", 1))
		}
		if got := strings.Join(got, ", "); got != "a, b, a repeated=99, a, a repeated=2" {
			t.Error(got)
		}
	})
}
