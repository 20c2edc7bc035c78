package contract_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/dataflow/dataflow/e2e/contract"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for timers, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "16")
	goleak.VerifyTestMain(m)
}

func TestSinks(t *testing.T) {
	t.Parallel()
	for _, sink := range sinks {
		t.Run(sink.Type, func(t *testing.T) {
			t.Parallel()
			sink.Run(t)
		})
	}
}

func TestSources(t *testing.T) {
	t.Parallel()
	for _, source := range sources {
		t.Run(source.Type, func(t *testing.T) {
			t.Parallel()
			source.Run(t)
		})
	}
}

// elsewhere lists the files that run a suite beside a server that only they have.
var elsewhere = []string{"../cassandra_contract_test.go", "../../nodes/jmx/contract_test.go"}

func TestEveryNodeRunsItsSuite(t *testing.T) {
	var others []byte
	for _, path := range elsewhere {
		content, err := os.ReadFile(path)
		must(t, err)
		others = append(others, content...)
	}
	for _, node := range nodes.Catalog {
		switch {
		case node.Role == engine.TransformRole:
		case node.Role == engine.SinkRole && slices.ContainsFunc(sinks, func(s contract.Sink) bool { return s.Type == node.Type }):
		case node.Role == engine.SourceRole && slices.ContainsFunc(sources, func(s contract.Source) bool { return s.Type == node.Type }):
		case regexp.MustCompile(fmt.Sprintf(`(?i)contract\.%s\{\s*Type: %q`, node.Role, node.Type)).Match(others):
		default:
			t.Errorf("the %s %s does not run the contract suite: describe it in %[1]ss_test.go", node.Role, node.Type)
		}
	}
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
