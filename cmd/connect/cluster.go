package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/kafka"
)

// followWait is how long the broker may hold a fetch that finds nothing new.
const followWait = 5 * time.Second

// cluster is a worker's share in a cluster: its group and its topic.
type cluster struct {
	*worker
	settings *settings
	roster   *kafka.Roster
	// The follower has a journal of its own, since it is always waiting on it.
	journal, followed *kafka.Journal
}

// joinCluster gives a worker the cluster's store and group.
func (s *settings) joinCluster(w *worker) (run func(context.Context) error, err error) {
	c := &cluster{worker: w, settings: s, roster: s.kafka.Roster(s.storage, w.member, s.session)}
	if c.journal, err = s.kafka.Journal(s.storage); err != nil {
		return nil, fmt.Errorf("group.id: %w", err)
	}
	c.followed, _ = s.kafka.Journal(s.storage) // the name has passed
	w.store, w.members = newStore(c.journal, w.log), c.roster.Members
	return c.run, nil
}

// run loads the store, and then keeps up with the cluster until ctx ends.
func (c *cluster) run(ctx context.Context) error {
	defer c.journal.Close()
	defer c.followed.Close()
	if err := c.load(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	close(c.loaded)
	var tasks sync.WaitGroup
	tasks.Go(func() { c.worker.run(ctx) })
	tasks.Go(func() { c.attend(ctx) })
	tasks.Go(func() {
		keepTrying(ctx, c.log, "cannot read the connectors", 0, func() error {
			_, err := c.store.read(ctx, c.followed, followWait)
			return err
		})
	})
	keepTrying(ctx, c.log, "cannot publish the status", lookEvery, func() error { return c.publish(ctx) })
	tasks.Wait()
	return nil
}

// load waits for Kafka as long as it takes, and fails only on a topic that is unfit.
func (c *cluster) load(ctx context.Context) (unfit error) {
	loading, done := context.WithCancel(ctx)
	defer done()
	keepTrying(loading, c.log, "cannot read the connectors", 0, func() error {
		err := c.journal.Prepare(ctx, c.settings.replicas)
		if err == nil {
			err = c.store.catchUp(ctx)
		}
		if _, lasting := errors.AsType[kafka.UnfitError](err); lasting {
			unfit = err
		} else if err != nil {
			c.trouble.Store(&err)
			return err
		} else if c.store.isForeign() {
			unfit = fmt.Errorf("topic %s holds records that dataflow did not write: choose another group.id", c.settings.storage)
		}
		done()
		return nil
	})
	return unfit
}

func (c *cluster) attend(ctx context.Context) {
	complain := complainer(c.log, "cannot stay in the group of workers")
	c.roster.Attend(ctx, func(err error) {
		if complain(err); err == nil {
			members, _ := c.members()
			c.log.Info("joined the group of workers", "group", c.settings.storage, "workers", len(members))
		}
	})
}

// keepTrying calls step until ctx ends, with a pause after each success and a
// growing one after each failure.
func keepTrying(ctx context.Context, log *slog.Logger, complaint string, pause time.Duration, step func() error) {
	complain := complainer(log, complaint)
	for failures, wait := 0, time.Duration(0); ctx.Err() == nil && engine.Sleep(ctx, wait); {
		err := step()
		if failures++; err == nil {
			failures, wait = 0, pause
		} else {
			wait = engine.Backoff(failures)
		}
		// A new topic takes a moment to get its leader.
		if (err == nil || failures > 3) && ctx.Err() == nil {
			complain(err)
		}
	}
}

// complainer logs a lasting error at once and then now and again. nil ends it.
func complainer(log *slog.Logger, complaint string) func(error) {
	var logged time.Time
	return func(err error) {
		if err == nil {
			logged = time.Time{}
		} else if time.Since(logged) > 30*time.Second {
			log.Error(complaint+"; trying again", "error", err)
			logged = time.Now()
		}
	}
}
