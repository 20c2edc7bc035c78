package splunk

import (
	"bytes"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// destination is what the events of a request have in common.
//
// Each index that the file names is a destination, so that it can be held while
// the others flow. The indexes that events name share one, to keep batches large.
type destination struct {
	// token is empty if it does not vary.
	token          string
	tokenFromEvent bool
	// target is the query of a raw request. For the event endpoint it is the index,
	// or empty for the token's default or a mix.
	target string
}

// A destination is spelt as a mark for the token's origin, the token, a line
// feed and the target.
const (
	markFile  = 'f'
	markEvent = 'e'
)

// appendToken starts a destination. The target goes after it.
func (t *templates) appendToken(dst []byte, v *event.View) ([]byte, error) {
	if t.token == nil {
		return append(dst, markFile, '\n'), nil
	}
	text, err := t.token.Text(v)
	if err != nil {
		return dst, err
	}
	mark := byte(markFile)
	if t.token.FromEvent(text) {
		mark = markEvent
	}
	token, err := checkToken(text)
	return append(append(append(dst, mark), token...), '\n'), err
}

func parseDestination(text string) destination {
	token, target, _ := strings.Cut(text[1:], "\n")
	return destination{token: token, tokenFromEvent: text[0] == markEvent, target: target}
}

const maxTokenBytes = 4096

// checkToken returns a token that is fit for a header.
func checkToken(text []byte) ([]byte, error) {
	switch token := bytes.TrimSpace(text); {
	case len(token) == 0:
		return nil, errors.New("the token is empty")
	case len(token) > maxTokenBytes:
		return nil, errors.New("the token is longer than 4 KiB")
	case bytes.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("the token holds a space, or a character that is not printable ASCII")
	default:
		return token, nil
	}
}

// refusedIndexes remembers the indexes that events named and Splunk refused.
// Their later events are batched apart, where one reply rejects them all; in a
// mixed request each would cost a round trip. Splunk is still asked every time,
// so an index that has since been created works at once.
type refusedIndexes struct {
	writing sync.Mutex
	names   atomic.Pointer[map[string]bool]
}

const (
	maxRefusedIndexes = 1000
	maxIndexBytes     = 256
)

func refusedIndexesOf(env *engine.Env) *refusedIndexes {
	return engine.Keep(env, func() *refusedIndexes {
		r := new(refusedIndexes)
		r.names.Store(&map[string]bool{})
		return r
	})
}

func (r *refusedIndexes) has(index []byte) bool { return (*r.names.Load())[string(index)] }

func (r *refusedIndexes) add(index []byte) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.has(index) || len(index) > maxIndexBytes {
		return
	}
	names := map[string]bool{string(index): true}
	if old := *r.names.Load(); len(old) < maxRefusedIndexes {
		maps.Copy(names, old)
	}
	r.names.Store(&names)
}
