package jmx

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/jmx/mbean"
	"github.com/dataflow/dataflow/nodes/jmx/rmi"
)

const (
	// closeTimeout keeps a JVM that does not answer from holding up a stop.
	closeTimeout = time.Second
	maxWarnings  = 100
)

// poller is a running source: it keeps a session open, and polls on time.
type poller struct {
	*plan
	env *engine.Env

	session  *mbean.Session
	instance rmi.ObjectID
	// beans is what is known of the JVM's beans, by their names as registered.
	beans  map[string]*bean
	warned map[string]bool

	polls, failedBeans, failedAttributes *metrics.Counter
	pollSeconds                          *metrics.Gauge
}

func newPoller(p *plan, env *engine.Env) *poller {
	return &poller{
		plan: p, env: env, warned: map[string]bool{},
		polls: env.Stats.Counter("jmx_polls_total"), pollSeconds: env.Stats.Gauge("jmx_poll_seconds"),
		failedBeans: env.Stats.Counter("jmx_beans_failed_total"), failedAttributes: env.Stats.Counter("jmx_attributes_failed_total"),
	}
}

// Run implements engine.Source. A poll has no position to save, so it does not
// wait for acknowledgements.
func (p *poller) Run(ctx context.Context, out engine.Outlet) error {
	ticker := time.NewTicker(p.interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		p.pollWithRetries(ctx, out)
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	return nil
}

func (p *poller) pollWithRetries(ctx context.Context, out engine.Outlet) {
	for attempt := 1; ; attempt++ {
		start := time.Now()
		err := p.pollOnce(ctx, out)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			p.pollSeconds.Set(time.Since(start).Seconds())
			p.polls.Inc()
			p.env.Health.Recover()
			return
		}
		p.env.Health.Trouble(err)
		// Repeating a wrong password cannot help, and may lock the account.
		if attempt >= p.reconnect.Attempts || errors.Is(err, mbean.ErrRefused) || !engine.Sleep(ctx, p.reconnect.Backoff) {
			return
		}
	}
}

// pollOnce reads every bean once. A session that has worked and then fails may only
// have expired, between polls or while a full queue held one up, so the poll goes
// on at once with a new one.
func (p *poller) pollOnce(ctx context.Context, out engine.Outlet) error {
	poll := &poll{poller: p, out: out, time: p.env.Now(), done: map[string]bool{}}
	for {
		fresh, done := p.session == nil, len(poll.done)
		if fresh {
			if err := p.connect(ctx); err != nil {
				return err
			}
		}
		// What was read before a failure is still sent.
		err := errors.Join(poll.run(ctx), poll.flush(ctx, false))
		if err == nil || ctx.Err() != nil {
			return err
		}
		_ = p.Close()
		if fresh && len(poll.done) == done {
			return err
		}
	}
}

func (p *poller) connect(ctx context.Context) (err error) {
	if p.session, err = p.server.Connect(ctx); err != nil {
		return err
	}
	if p.session.Instance != p.instance {
		if p.beans != nil && p.env.Health.Fault() == nil {
			p.env.Health.Trouble(fmt.Errorf("the JVM at %s has restarted", p.server.URL))
		}
		p.instance, p.beans = p.session.Instance, map[string]*bean{}
	}
	return nil
}

// Close implements engine.Source. It ends the session, if there is one.
func (p *poller) Close() error {
	if p.session != nil {
		closeSession(p.session)
		p.session = nil
	}
	return nil
}

func closeSession(session *mbean.Session) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	session.Close(ctx)
}

// warnOnce logs a lasting fault the first time, and no more than maxWarnings in all.
func (p *poller) warnOnce(message, subject string, err error) {
	if key := message + subject; !p.warned[key] && len(p.warned) < maxWarnings {
		p.warned[key] = true
		p.env.Log.Warn(message, "name", subject, "error", err)
	}
}
