package engine

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/dataflow/dataflow/engine/event"
)

// RecordVersion is the format version of stored rejection records.
const RecordVersion = 1

// Record is a rejected event, as it is stored and as a rejected port carries it.
// Version, ID and Kind are only in stored records.
type Record struct {
	Version int       `json:"version,omitempty"`
	ID      string    `json:"id,omitempty"`
	Error   string    `json:"error"`
	Node    string    `json:"node"`
	Time    time.Time `json:"time"`
	Payload string    `json:"payload"`
	// Encoding is "base64" if the payload is not UTF-8.
	Encoding string          `json:"encoding,omitempty"`
	Kind     string          `json:"kind,omitempty"`
	Meta     json.RawMessage `json:"meta"`
	// BinaryKey is a $meta.key that is not UTF-8, and so is not whole in Meta.
	BinaryKey []byte `json:"binary_key,omitempty"`
	// Masked says that the original is in the unmasked file, under the same ID.
	Masked    bool `json:"masked,omitempty"`
	Truncated bool `json:"truncated,omitempty"`
}

func (r *Record) setEvent(e event.Redacted, key []byte) {
	r.Kind, r.Meta, r.Payload, r.Encoding = e.Kind.String(), e.Meta, string(e.Body), ""
	if !utf8.Valid(e.Body) {
		r.Payload, r.Encoding = base64.StdEncoding.EncodeToString(e.Body), "base64"
	}
	if len(e.Hidden) == 0 && !utf8.Valid(key) {
		r.BinaryKey = key
	}
}

// Event returns the event as its node received it.
func (r *Record) Event() (event.Event, error) {
	e := event.Event{Body: []byte(r.Payload)}
	if r.Masked || r.Truncated {
		return e, errors.New("the record does not hold the whole event")
	}
	var err error
	if r.Encoding == "base64" {
		if e.Body, err = base64.StdEncoding.DecodeString(r.Payload); err != nil {
			return e, fmt.Errorf("the payload is not base64: %w", err)
		}
	}
	switch r.Kind {
	case event.Text.String():
		e.Kind = event.Text
	case event.JSON.String():
		e.Kind, e.Body = event.JSON, event.ValidUTF8(event.TrimJSON(e.Body))
		if err := event.Validate(e.Body); err != nil {
			return e, err
		}
	}
	err = e.RestoreMeta(r.Meta)
	if r.BinaryKey != nil {
		e.Key = r.BinaryKey
	}
	return e, err
}

func (r *Record) encode() *event.Event {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	// Nothing in a Record can fail to encode: Meta is valid JSON.
	_ = encoder.Encode(r)
	e := &event.Event{Kind: event.JSON, Body: bytes.TrimSpace(line.Bytes())}
	e.SetTime(r.Time.UnixNano())
	return e
}

// Reject sends an event out by the rejected port, or else to the rejects file.
func (s *step) Reject(e *event.Event, err error) { s.reject(e, err, s.Mask) }

func (s *step) reject(e *event.Event, err error, mask event.Mask) {
	s.tally.rejected++
	w, safe := s.worker, mask.Apply(e)
	message := safe.Scrub(w.program.plan.Redact(err.Error()))
	if place := e.Place(); place != "" && s.Role == SourceRole {
		message = place + ": " + message
	}
	record := Record{
		Version: RecordVersion, ID: rand.Text(), Error: message, Node: s.Name, Time: s.env.Now().UTC(),
		Masked: len(safe.Hidden) > 0, Truncated: errors.Is(err, ErrTruncated),
	}
	if record.Masked {
		original := record
		original.Masked = false
		original.setEvent(event.Mask(nil).Apply(e), e.Key)
		s.send([]*stage{w.program.unmasked}, original.encode())
	}
	record.setEvent(safe, e.Key)
	s.live.recent.add(&record)
	s.live.health.noteRejection(message)

	targets := s.rejected
	if len(targets) == 0 {
		targets = []*stage{w.program.rejects}
	} else {
		record.Version, record.ID, record.Kind = 0, "", ""
	}
	encoded := record.encode()
	if taps := s.live.taps.Load(); taps != nil {
		show(*taps, RejectedPort, nil, encoded)
	}
	s.send(targets, encoded)
}

func (s *step) send(targets []*stage, record *event.Event) {
	if s.record == nil {
		s.record = s.worker.view.Sibling()
	}
	s.record.Load(record)
	for _, target := range targets {
		s.worker.step(target).receive(s.record, record)
	}
}
