package spill

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/engine/event"
)

func must(t rapid.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func open(t rapid.TB, dir string) *Log {
	log, err := Open(dir, 200)
	must(t, err)
	return log
}

func text(body string) []event.Event { return []event.Event{{Kind: event.Text, Body: []byte(body)}} }

// readAll returns the bodies in a log, and the damage that was passed over.
func readAll(t rapid.TB, log *Log) (bodies []string, damage []*DamageError) {
	for log.Unread() {
		block, position, err := log.Next()
		if found, ok := errors.AsType[*DamageError](err); ok {
			damage = append(damage, found)
		} else {
			must(t, err)
			for _, e := range block.Events {
				bodies = append(bodies, string(e.Body))
			}
		}
		must(t, log.Commit(position))
	}
	return bodies, damage
}

var everyField = []event.Event{
	{
		Kind: event.JSON, Body: []byte(`{"v":1.0}`), Key: []byte{0xff}, Extra: []byte(`{"x":1}`), Offset: 7, Timestamp: 8, Time: -9, HasTime: true, SampleRate: 20,
		Origin: &event.Origin{Topic: "t", Partition: 3, Path: "p", Peer: "q"}, Headers: []event.Header{{Name: []byte("h")}},
		Wire: &event.Wire{Format: &event.WireFormat{Name: "w"}, Bytes: []byte("wire")},
	},
	{},
	{Kind: event.Text, Body: []byte{}},
}

// The file was written by format version 1, and must open in every later release.
func TestVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	block, _, err := open(t, dir).Next()
	must(t, err)
	if !reflect.DeepEqual(block.Events, everyField) {
		t.Fatalf("got %+v", block.Events)
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(segmentPath(dir, 1), []byte(magic+"\x02"), 0o600))
	if _, err := Open(dir, 0); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Fatalf("got %v", err)
	}
}

func TestReopeningGivesWhatWasNotCommitted(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		log, written := open(r, dir), 0
		var pending []string
		for range rapid.IntRange(1, 12).Draw(r, "steps") {
			written++
			switch body := fmt.Sprint(strings.Repeat("x", 40), written); rapid.IntRange(0, 4).Draw(r, "step") {
			case 0:
				must(r, log.Prepend(text(body)))
				pending = slices.Insert(pending, 0, body)
				log.Close()
				log = open(r, dir)
			case 1:
				if log.Unread() {
					_, position, err := log.Next()
					must(r, errors.Join(err, log.Commit(position)))
					pending = pending[1:]
				}
			default:
				must(r, log.Append(text(body)))
				pending = append(pending, body)
			}
		}
		log.Close()
		log = open(r, dir)
		if got, _ := readAll(r, log); !slices.Equal(got, pending) || log.Size() != 0 {
			r.Fatalf("got %q with %d bytes left, want %q", got, log.Size(), pending)
		}
	})
}

func segmentOf(bodies ...string) (file []byte, ends []int) {
	file = appendHeader(nil)
	for _, body := range bodies {
		file = appendRecord(file, text(body))
		ends = append(ends, len(file))
	}
	return file, ends
}

func TestTornTailCostsOnlyTheUnfinishedWrite(t *testing.T) {
	bodies := []string{"first", "second", "third"}
	file, ends := segmentOf(bodies...)
	for cut := range len(file) {
		dir := t.TempDir()
		must(t, os.WriteFile(segmentPath(dir, 1), file[:cut], 0o600))
		whole, _ := slices.BinarySearch(ends, cut+1)
		got, damage := readAll(t, open(t, dir))
		if !slices.Equal(got, bodies[:whole]) || slices.ContainsFunc(damage, func(d *DamageError) bool { return !d.Torn }) {
			t.Fatalf("cut at %d: got %q, %v", cut, got, damage)
		}
	}
}

func TestDamagedRecordIsPassedOverAndKept(t *testing.T) {
	dir := t.TempDir()
	file, _ := segmentOf("first", "second", "third")
	must(t, os.WriteFile(segmentPath(dir, 1), bytes.Replace(file, []byte("second"), []byte("sec0nd"), 1), 0o600))
	got, damage := readAll(t, open(t, dir))
	kept, _ := filepath.Glob(filepath.Join(dir, "*.damaged"))
	if !slices.Equal(got, []string{"first", "third"}) || len(damage) != 1 || len(kept) != 1 {
		t.Fatalf("got %q, %v, %v", got, damage, kept)
	}
}

// Whatever follows a synced record, recovery gives that record first, and ends.
func FuzzRecovery(f *testing.F) {
	f.Add(appendRecord(nil, everyField))
	f.Add(appendEvents(nil, everyField))
	f.Add(make([]byte, 100))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, tail []byte) {
		if block, err := decodeEvents(tail); err == nil {
			again, err := decodeEvents(appendEvents(nil, block.Events))
			if err != nil || len(again.Events) != len(block.Events) {
				t.Fatalf("the events did not survive a second trip: %v", err)
			}
		}
		file, _ := segmentOf("synced")
		must(t, os.WriteFile(segmentPath(dir, 1), append(file, tail...), 0o600))
		log := open(t, dir)
		defer log.Close()
		if got, _ := readAll(t, log); len(got) == 0 || got[0] != "synced" {
			t.Fatalf("got %q", got)
		}
	})
}
