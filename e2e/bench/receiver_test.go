//go:build e2e && linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// tally sums up events by their trace ids, which survive any program's encoding.
// Two tallies are equal only if the same events went into them.
type tally struct {
	count, sum atomic.Uint64
	// ranked sums each id times its position, so it tells their order.
	ranked atomic.Uint64
	// sample is the start of the first data that held an event.
	sample atomic.Pointer[string]
}

var traceID = []byte("trace_id")

func (t *tally) add(data []byte) (count int) {
	if t.sample.Load() == nil && bytes.Contains(data, traceID) {
		t.sample.Store(new(string(data[:min(len(data), 1000)])))
	}
	var sum, ranked uint64
	for {
		_, rest, found := bytes.Cut(data, traceID)
		if !found {
			break
		}
		data = bytes.TrimLeft(rest, `\":=`)
		id, _ := strconv.ParseUint(string(data[:min(len(data), 16)]), 16, 64)
		count, sum, ranked = count+1, sum+id, ranked+id*uint64(count)
	}
	t.sum.Add(sum)
	t.ranked.Add(ranked + sum*t.count.Load())
	t.count.Add(uint64(count))
	return count
}

// receiver stands in for HEC, InfluxDB and Honeycomb, and does as little as it
// can, since it shares the machine with the program that is measured.
type receiver struct {
	*httptest.Server
	tally
	// weight sums Honeycomb's sample rates.
	weight atomic.Uint64
	// ackDelay, if set, turns HEC acknowledgements on.
	ackDelay time.Duration
	down     atomic.Bool
	// last is when events last came.
	last atomic.Pointer[time.Time]

	mu   sync.Mutex
	acks []time.Time
}

func startReceiver(b *testing.B, secure bool, ackDelay time.Duration) *receiver {
	r := &receiver{ackDelay: ackDelay}
	if r.Server = httptest.NewUnstartedServer(r); secure {
		r.StartTLS()
	} else {
		r.Start()
	}
	b.Cleanup(r.Close)
	return r
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func readBody(into *bytes.Buffer, request *http.Request) (err error) {
	var body io.Reader = request.Body
	switch request.Header.Get("Content-Encoding") {
	case "gzip":
		body, err = gzip.NewReader(body)
	case "zstd":
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(body, zstd.WithDecoderConcurrency(1))
		defer decoder.Close()
		body = decoder
	}
	if into.Reset(); err == nil {
		_, err = into.ReadFrom(body)
	}
	return err
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	if readBody(body, request) != nil || r.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	count := r.add(body.Bytes())
	switch path := request.URL.Path; {
	case strings.HasSuffix(path, "/ack"):
		r.answerAcks(w, body.Bytes())
	case strings.HasPrefix(path, "/services") && r.ackDelay > 0 && count > 0:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.acks = append(r.acks, time.Now().Add(r.ackDelay))
		fmt.Fprintf(w, `{"text":"Success","code":0,"ackId":%d}`, len(r.acks)-1)
	case strings.HasPrefix(path, "/services"):
		fmt.Fprint(w, `{"text":"Success","code":0}`)
	case strings.HasPrefix(path, "/1/batch"):
		r.addWeights(body.Bytes(), count)
		fmt.Fprint(w, "[", strings.TrimSuffix(strings.Repeat(`{"status":202},`, count), ","), "]")
	default:
		w.WriteHeader(http.StatusNoContent)
	}
	if body.Len() > 0 {
		r.last.Store(new(time.Now()))
	}
}

func (r *receiver) answerAcks(w io.Writer, body []byte) {
	var asked struct{ Acks []int }
	_ = json.Unmarshal(body, &asked)
	answers := map[int]bool{}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range asked.Acks {
		answers[id] = time.Now().After(r.acks[id])
	}
	_ = json.NewEncoder(w).Encode(map[string]map[int]bool{"acks": answers})
}

func (r *receiver) addWeights(body []byte, events int) {
	weight := uint64(events)
	for part := range bytes.SplitSeq(body, []byte(`"samplerate":`)) {
		if rate, err := strconv.ParseUint(string(part[:max(bytes.IndexAny(part, ",}"), 0)]), 10, 64); err == nil {
			weight += rate - 1
		}
	}
	r.weight.Add(weight)
}
