package rejects_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/rejects"
)

type failer interface{ Fatal(...any) }

func store(t failer, path string, records []engine.Record) {
	var content bytes.Buffer
	for _, r := range records {
		if err := json.NewEncoder(&content).Encode(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(path, content.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
}

func idsIn(t failer, path string) (ids []string) {
	content, _ := os.ReadFile(path)
	for line := range bytes.Lines(content) {
		var r engine.Record
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		ids = append(ids, r.ID)
	}
	return ids
}

func record(id, node, reason string) engine.Record {
	return engine.Record{Version: 1, ID: id, Node: node, Error: reason, Time: time.Unix(1e9, 0), Payload: id, Kind: "text", Meta: []byte("{}")}
}

// interrupting finishes what node a is given, and never what b is. Node last
// stands for Ctrl-C.
type interrupting struct {
	delivered []string
	interrupt func()
}

func (*interrupting) Plan() *engine.Plan {
	return &engine.Plan{Nodes: []*engine.Node{{Name: "a"}, {Name: "b"}, {Name: "last"}}}
}

func (p *interrupting) Inject(_ context.Context, node string, batch *engine.Batch) error {
	switch node {
	case "a":
		for _, e := range batch.Events {
			p.delivered = append(p.delivered, string(e.Body))
		}
		batch.Done()
	case "last":
		p.interrupt()
	}
	return nil
}

func TestARecordLeavesOnlyOnceItsOriginalHasBeenDelivered(t *testing.T) {
	dir := t.TempDir()
	file, originalsFile := filepath.Join(dir, rejects.File), filepath.Join(dir, rejects.UnmaskedFile)
	rapid.Check(t, func(t *rapid.T) {
		var records, originals []engine.Record
		var deliverable []string
		count := rapid.IntRange(0, 12).Draw(t, "count")
		for i := range count {
			original := record(fmt.Sprint("id", i), rapid.SampledFrom([]string{"a", "a", "b", "gone"}).Draw(t, "node"), "why")
			masked := original
			masked.Masked, masked.Payload = true, "***"
			kind := rapid.SampledFrom([]string{"plain", "masked", "wired", "orphan", "truncated"}).Draw(t, "kind")
			switch original.Truncated = kind == "truncated"; kind {
			case "masked":
				records, originals = append(records, masked), append(originals, original)
			case "wired":
				originals = append(originals, original)
			case "orphan":
				records = append(records, masked)
			default:
				records = append(records, original)
			}
			if original.Node == "a" && kind != "orphan" && kind != "truncated" {
				deliverable = append(deliverable, original.ID)
			}
		}
		store(t, file, append(records, record("end", "last", "why")))
		store(t, originalsFile, originals)
		remaining := func(path string) []string {
			return slices.DeleteFunc(idsIn(t, path), func(id string) bool { return slices.Contains(deliverable, id) })
		}
		wantRecords, wantOriginals := remaining(file), remaining(originalsFile)

		ctx, interrupt := context.WithCancel(context.Background())
		defer interrupt()
		target := &interrupting{interrupt: interrupt}
		result, err := rejects.Replay(ctx, &engine.Host{}, dir, rejects.Filter{}, target)
		accounted := result.Removed
		for _, kept := range result.Kept {
			accounted += kept
		}
		slices.Sort(deliverable)
		slices.Sort(target.delivered)
		if err != nil || !slices.Equal(target.delivered, deliverable) || result.Removed != len(deliverable) || accounted != count+1 {
			t.Fatalf("delivered %v, want %v; %+v, %v", target.delivered, deliverable, result, err)
		}
		if !slices.Equal(idsIn(t, file), wantRecords) || !slices.Equal(idsIn(t, originalsFile), wantOriginals) {
			t.Fatalf("left %v and %v, want %v and %v", idsIn(t, file), idsIn(t, originalsFile), wantRecords, wantOriginals)
		}
	})
}

const rejecting = `
sources:
	in: {type: stdin}
transforms:
	no: {type: map, inputs: [in], steps: [{reject: "{{ why }}"}]}
sinks:
	out: {type: stdout, inputs: [no]}
`

func TestRewritingLosesNoRecordThatComesMeanwhile(t *testing.T) {
	const count = 150
	r := pipetest.New(t).Start(rejecting)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for range count {
			r.Send(`{"why":"keep"}`, `{"why":"drop"}`)
			time.Sleep(time.Millisecond)
		}
	}()
	pipetest.Eventually(t, "only the kept ones to remain", func() bool {
		if _, err := rejects.Discard(t.Context(), r.Host, filepath.Join(r.Host.DataDir, "test"), rejects.Filter{Reason: "drop"}); err != nil {
			t.Fatal(err)
		}
		left := r.Rejected()
		return len(left) == count && !slices.ContainsFunc(left, func(r engine.Record) bool { return r.Error != "keep" })
	})
	<-sent
	if info, err := os.Stat(filepath.Join(r.Host.DataDir, "test", rejects.File)); err != nil || info.Mode().Perm() != 0o600 {
		t.Error(info, err)
	}
}

func TestAFullFileCanBeReplayedIntoItself(t *testing.T) {
	r := pipetest.New(t).Start(rejecting + "rejected: {max_bytes: 1}\n")
	r.Send(`{"why":"still wrong"}`)
	pipetest.Eventually(t, "the record", func() bool { return len(r.Rejected()) == 1 })
	before := r.Rejected()[0]
	ctx, cancel := context.WithTimeout(t.Context(), pipetest.Patience)
	defer cancel()
	result, err := rejects.Replay(ctx, r.Host, filepath.Join(r.Host.DataDir, "test"), rejects.Filter{}, r.Pipeline)
	if after := r.Rejected(); err != nil || result.Removed != 1 || len(after) != 1 || after[0].ID == before.ID || after[0].Payload != before.Payload {
		t.Error(result, err, after)
	}
}

func TestListGroupsReasonsThatDifferOnlyInDetail(t *testing.T) {
	dir := t.TempDir()
	store(t, filepath.Join(dir, rejects.File), []engine.Record{
		record("1", "in", "topic logs, partition 0, offset 7: invalid JSON at byte 5"),
		record("2", "in", "a.log, line 12: invalid JSON at byte 170"),
		record("3", "in", "10.0.0.1:514: invalid JSON at byte 1"),
		record("4", "hec", "code 7: no such index"), record("5", "hec", "code 7: no such index"),
		record("6", "edit", `cannot parse "x"`), record("7", "edit", `cannot parse "y"`),
	})
	for reason, want := range map[string]string{
		"":          `3 in invalid JSON at byte N; 2 edit cannot parse "…"; 2 hec code 7: no such index`,
		"at byte N": "3 in invalid JSON at byte N", "a.log": "1 in invalid JSON at byte 170",
	} {
		groups, err := rejects.List(t.Context(), dir, rejects.Filter{Reason: reason})
		var got []string
		for _, g := range groups {
			got = append(got, fmt.Sprint(g.Count, " ", g.Node, " ", g.Reason))
		}
		if err != nil || strings.Join(got, "; ") != want {
			t.Errorf("%q: %q, %v", reason, got, err)
		}
	}
}

// FuzzList holds that a file is either refused, or has each whole line counted.
func FuzzList(f *testing.F) {
	f.Add([]byte(`{"version":1,"id":"a","error":"x \"1\": 2","node":"n","time":"2026-01-01T00:00:00Z","masked":true}` + "\n{\"torn"))
	f.Add([]byte(`{"version":1,"error":null,"node":[],"time":5}` + "\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := os.WriteFile(filepath.Join(dir, rejects.File), content, 0o600); err != nil {
			t.Fatal(err)
		}
		groups, err := rejects.List(t.Context(), dir, rejects.Filter{})
		lines := 0
		for line := range bytes.Lines(content) {
			if bytes.HasSuffix(line, []byte("\n")) && bytes.ContainsRune(line, '{') {
				lines++
			}
		}
		for _, g := range groups {
			lines -= g.Count
		}
		if err == nil && lines != 0 {
			t.Errorf("%d lines are not counted", lines)
		}
	})
}
