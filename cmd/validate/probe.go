package validate

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/engine"
)

const (
	probeTimeout = 10 * time.Second
	probesAtOnce = 16
)

// probe asks the servers of the valid pipelines whether they would accept each
// node. It reports those that would not at the node, and lists the others.
func probe(ctx context.Context, pipelines []*compiler.Pipeline) (reached []string) {
	type attempt struct {
		pipeline *compiler.Pipeline
		node     *compiler.Node
		err      error
	}
	var attempts []*attempt
	var group errgroup.Group
	group.SetLimit(probesAtOnce)
	host := &engine.Host{Log: slog.New(slog.DiscardHandler), DryRun: true}
	for _, p := range pipelines {
		if p.Doc.Errors() > 0 {
			continue
		}
		trial := engine.NewTrial(host, p.Plan)
		for _, node := range p.Nodes {
			if node.Probe == nil {
				continue
			}
			a := &attempt{pipeline: p, node: node}
			attempts = append(attempts, a)
			group.Go(func() error {
				a.err = within(ctx, func(ctx context.Context) error { return node.Probe(ctx, trial.Env(node.Name)) })
				return nil
			})
		}
	}
	_ = group.Wait() // each attempt keeps its own error
	for _, a := range attempts {
		if a.err != nil {
			a.pipeline.Doc.Errorf(a.node.Key, "`%s` cannot use its server: %v", a.node.Name, a.err)
		} else {
			reached = append(reached, fmt.Sprintf("%s in %s", a.node.Name, a.pipeline.Doc.Path))
		}
	}
	return reached
}

// within also gives up on a client library that does not heed its context.
func within(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- call(ctx) }()
	select {
	case err := <-done:
		return err
	case <-time.After(probeTimeout + time.Second):
		return fmt.Errorf("no answer in %s", probeTimeout)
	}
}
