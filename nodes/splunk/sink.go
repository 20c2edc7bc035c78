package splunk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/transport"
)

// slowDown is how long a request keeps its slot after HEC says it is nearly full.
const slowDown = 250 * time.Millisecond

// sink posts requests, and decides from each reply what became of their events.
type sink struct {
	*HEC
	fixedToken string
	client     *transport.Client
	negotiator *transport.Negotiator // nil without `kerberos`
	env        *engine.Env
	refused    *refusedIndexes
	indexers   rotation

	// alive ends at Close, and with it the polls and health checks in background.
	alive       context.Context
	end         context.CancelFunc
	background  sync.WaitGroup
	ignoredAcks sync.Once
}

func newSink(h *HEC, fixedToken string, client *transport.Client, identity *transport.Identity, env *engine.Env) *sink {
	s := &sink{HEC: h, fixedToken: fixedToken, client: client, env: env, refused: refusedIndexesOf(env)}
	s.alive, s.end = context.WithCancel(context.Background())
	if identity != nil {
		s.negotiator = identity.NewNegotiator()
	}
	for _, u := range h.URLs {
		s.indexers.all = append(s.indexers.all, newIndexer(u.URL))
	}
	return s
}

func (s *sink) Close() error {
	s.end()
	s.background.Wait()
	if s.negotiator != nil {
		s.negotiator.Close()
	}
	return s.client.Close()
}

func (s *sink) Send(ctx context.Context, r *engine.Request) engine.Result {
	to, indexer := parseDestination(r.Destination), s.indexers.next()
	reply, taken, err := s.post(ctx, indexer, to, r.Body)
	if err != nil {
		return s.failOver(indexer, err, 0, engine.Retry(err))
	}
	var result engine.Result
	switch {
	case reply.accepted() && reply.AckID == nil && s.Ack == ackOn:
		err := fmt.Errorf("%s gave no ackId: turn indexer acknowledgement on for the token, or set `ack: auto`", indexer.name)
		return s.failOver(indexer, err, 0, engine.Hold(err))
	case reply.accepted():
		if result = taken; reply.nearlyFull() {
			engine.Sleep(ctx, slowDown)
		}
	case reply.blamesEvent():
		result = s.isolate(r, to, reply, taken)
	case reply.Status == http.StatusRequestEntityTooLarge, reply.Status == http.StatusBadRequest && reply.Code == codeNoData:
		result = engine.Split(reply.err())
	case reply.refusesToken() && to.tokenFromEvent:
		result = engine.Reject(reply.err())
	case reply.refusesToken() && to.token != "":
		// The indexer may be serving the file's other tokens well.
		result = engine.Hold(reply.err())
	case reply.passing():
		return s.failOver(indexer, reply.err(), reply.RetryAfter(), engine.RetryAfter(reply.err(), reply.RetryAfter()))
	default:
		return s.failOver(indexer, reply.err(), 0, engine.Hold(reply.err()))
	}
	if s.indexers.succeeded(indexer) {
		s.env.Log.Info("an indexer works again", "url", indexer.name)
	}
	return result
}

// post sends a body on one of the indexer's channels. taken is the result for
// those of its events that HEC took.
func (s *sink) post(ctx context.Context, indexer *indexer, to destination, body []byte) (_ *reply, taken engine.Result, _ error) {
	c, err := indexer.acquire(ctx, cmp.Or(to.token, s.fixedToken), s.Concurrency)
	if err != nil {
		return nil, taken, err
	}
	defer c.release()
	if s.Ack == ackOn && !c.acksOn {
		// Finding out from a post would index its events again at every retry.
		if reply, err := s.askAboutAcks(ctx, c); err != nil || reply.Code == codeAckDisabled {
			return reply, taken, err
		}
	}
	path := eventPath
	if s.raw() {
		path = rawPath + to.target
	} else if s.AutoExtractTimestamp {
		path += "?auto_extract_timestamp=true"
	}
	reply, err := s.call(ctx, c, path, transport.Request{Body: body, Compression: s.Compression})
	switch {
	case neverSent(err):
		s.hurry(c)
	case err != nil || reply.hidesOutcome():
		s.hurry(c)
		c.distrust()
	case reply.AckID != nil:
		taken = s.expect(c, *reply.AckID)
	case reply.accepted():
		c.acksOn = false
	case reply.passing():
		// A new channel has no cookie, so a balancer can give it another indexer.
		c.retired = true
	case s.Ack == ackOn:
		taken = engine.Resend()
	}
	return reply, taken, err
}

func neverSent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// isolate deals with a request at one of whose events HEC stopped. Those before
// it were taken, and those after it were not looked at.
func (s *sink) isolate(r *engine.Request, to destination, reply *reply, taken engine.Result) engine.Result {
	count, err := r.Len(), reply.err()
	if mixed := !s.raw() && r.FromEvent && to.target == ""; reply.Code == codeBadIndex && (!mixed || count == 1) {
		return s.refuseIndex(r, to, err)
	}
	position, named := reply.offender(count)
	// A request that is too large as a whole also draws code 6 for its first event.
	if count == 1 || s.raw() || !named || position == 0 && reply.Code == codeBadFormat {
		return engine.Split(err)
	}
	// The suspect is rejected only once it has failed alone. Halving the rest keeps
	// the bytes sent again from growing with the square of the bad events.
	middle := (position + 1 + count) / 2
	return engine.Resend().With(0, position, taken).With(position, position+1, engine.Resend()).With(position+1, middle, engine.Resend())
}

// refuseIndex is the result of a request whose events all have a refused index.
func (s *sink) refuseIndex(r *engine.Request, to destination, cause error) engine.Result {
	index := indexInQuery(to.target)
	if !s.raw() {
		if index = event.ValueOf(event.Lookup(r.Item(0), "index"), nil).Bytes(); r.FromEvent {
			s.refused.add(index)
		}
	}
	if len(index) == 0 {
		return r.Refused(fmt.Errorf("%w: the token may not write to its default index, so set `index`", cause))
	}
	return r.Refused(fmt.Errorf("%w: the token may not write to the index %.100q", cause, index))
}

// failOver rests an indexer that failed. The request goes straight to another
// if one works, and otherwise has the result given.
func (s *sink) failOver(indexer *indexer, err error, rest time.Duration, otherwise engine.Result) engine.Result {
	news, others := s.indexers.failed(indexer, max(s.RestAfterError, min(rest, maxRest)))
	if !others || errors.Is(err, context.Canceled) {
		return otherwise
	}
	if news {
		s.env.Log.Warn("resting an indexer, and using the others", "url", indexer.name, "error", err)
	}
	s.env.Stats.Counter("retries_total").Inc()
	return engine.Resend()
}
