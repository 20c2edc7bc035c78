package honeycomb

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Honeycomb's limits, before compression.
const (
	maxBatchBytes  = 5_000_000
	maxEventBytes  = 1_000_000
	maxStringBytes = 64 << 10
	maxFields      = 2000
)

// maxNameBytes is far above any real key or dataset, and keeps one from breaking a request.
const maxNameBytes = 1024

// destination is one key and dataset.
type destination struct {
	key, dataset string
	keyFromEvent bool
}

// appendDestination relies on a key having no space in it.
func appendDestination(dst, key, dataset []byte, keyFromEvent bool) []byte {
	origin := byte('f')
	if keyFromEvent {
		origin = 'e'
	}
	return append(append(append(append(dst, origin), key...), ' '), dataset...)
}

func destinationOf(r *engine.Request) destination {
	key, dataset, _ := strings.Cut(r.Destination[1:], " ")
	return destination{key, dataset, r.Destination[0] == 'e'}
}

func checkKey(key []byte) error {
	if len(key) == 0 {
		return errors.New("the API key is missing or empty")
	}
	if len(key) > maxNameBytes || slices.ContainsFunc(key, func(c byte) bool { return c <= ' ' || c > '~' }) {
		return fmt.Errorf("the API key must be printable ASCII with no spaces, and at most %d bytes", maxNameBytes)
	}
	return nil
}

func checkDataset(name []byte) error {
	switch {
	case len(name) == 0:
		return errors.New("the dataset is missing or empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("the dataset's name is longer than %d bytes", maxNameBytes)
	case bytes.IndexByte(name, '/') >= 0, string(name) == ".", string(name) == "..":
		return fmt.Errorf("%q cannot be a dataset: its name may hold no slash, and may not be . or ..", name)
	}
	return nil
}

// encoder writes each event as an element of the request's list, with its comma.
type encoder struct {
	key, dataset, data *exprs.Expr
	omitNulls          bool
}

func (e *encoder) Encode(v *event.View, item *engine.Item) error {
	key, keyErr := e.key.Text(v)
	dataset, datasetErr := e.dataset.Text(v)
	if err := errors.Join(keyErr, datasetErr); err != nil {
		return err
	}
	if err := errors.Join(checkKey(key), checkDataset(dataset)); err != nil {
		return err
	}
	keyFromEvent := e.key.FromEvent(key)
	item.Destination = appendDestination(item.Destination, key, dataset, keyFromEvent)
	item.FromEvent = keyFromEvent || e.dataset.FromEvent(dataset)

	data, err := e.dataOf(v)
	if err != nil {
		return err
	}
	body := append(item.Body, '{')
	if v.HasTime {
		body = append(event.NanosValue(v.Time).AppendJSON(append(body, `"time":`...)), ',')
	}
	body = strconv.AppendInt(append(body, `"samplerate":`...), v.Weight(), 10)
	item.Body = append(append(append(body, `,"data":`...), data...), "},"...)
	if size := len(item.Body) - 1; size > maxEventBytes {
		return fmt.Errorf("the event has %d bytes, over Honeycomb's limit of %d", size, maxEventBytes)
	}
	return nil
}

func (e *encoder) dataOf(v *event.View) (data []byte, err error) {
	if e.data == nil {
		data = v.Structured()
	} else if data, err = e.data.JSON(v); err != nil {
		return nil, err
	}
	if !event.IsObject(data) {
		return nil, errors.New("the data for Honeycomb is not an object")
	}
	if e.omitNulls && bytes.Contains(data, []byte("null")) {
		kept := append(v.Arena.Alloc(len(data)), '{')
		for member := range event.Members(data) {
			if !event.IsNull(member.Value) {
				kept = event.AppendMember(kept, member)
			}
		}
		data = append(kept, '}')
	}
	if event.TrimJSON(data[1:])[0] == '}' {
		return nil, errors.New("the data for Honeycomb has no fields")
	}
	return data, checkFields(data, v.Arena)
}

func checkFields(data []byte, arena *event.Arena) error {
	// An object that is too short to break either limit is not read.
	if len(data) <= maxFields*len(`"":0,`) {
		return nil
	}
	count := 0
	for member := range event.Members(data) {
		if count++; count > maxFields {
			return fmt.Errorf("the event has more than %d fields, Honeycomb's limit", maxFields)
		}
		if value := event.ValueOf(member.Value, arena); value.Type == event.String && len(value.Bytes()) > maxStringBytes {
			return fmt.Errorf("field %.100q has %d bytes, over Honeycomb's limit of %d for a string", member.Name(), len(value.Bytes()), maxStringBytes)
		}
	}
	return nil
}
