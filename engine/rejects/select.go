package rejects

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Filter chooses records. Its zero value chooses all.
type Filter struct {
	Node string
	// Reason is a part of the error, or of a Group's Reason.
	Reason string
	// Before and After bound the time of rejection.
	Before, After time.Time
}

func (f Filter) chooses(r *entry) bool {
	return (f.Node == "" || f.Node == r.node) &&
		(f.Before.IsZero() || r.time.Before(f.Before)) && (f.After.IsZero() || r.time.After(f.After)) &&
		(strings.Contains(r.reason, f.Reason) || strings.Contains(pattern(r.reason), f.Reason))
}

// entry is a line of a file, with the fields that choosing and grouping need.
type entry struct {
	// line ends in its line break, and is valid until the next entry.
	line   []byte
	number int
	// id is a hash of the record's ID.
	id           uint64
	node, reason string
	time         time.Time
	masked       bool
}

func (r *entry) parse() error {
	object := event.TrimJSON(r.line)
	if err := event.Validate(object); err != nil || !event.IsObject(object) {
		return errors.New("the line is not a record: mend or remove it")
	}
	*r = entry{line: r.line, number: r.number}
	version := "none"
	for member := range event.Members(object) {
		text := func() string { return string(event.ValueOf(member.Value, nil).Text(nil)) }
		switch string(member.Name()) {
		case "version":
			version = string(member.Value)
		case "id":
			r.id = xxhash.Sum64(member.Value)
		case "node":
			r.node = text()
		case "error":
			r.reason = text()
		case "time":
			r.time, _ = time.Parse(time.RFC3339Nano, text()) // a wrong one counts as very old
		case "masked":
			r.masked = string(member.Value) == "true"
		}
	}
	if n, ok := event.ParseInt([]byte(version)); !ok || n != engine.RecordVersion {
		return fmt.Errorf("the record's format version is %.20s, and this dataflow reads only version %d: use the release that wrote it", version, engine.RecordVersion)
	}
	return nil
}

// scan visits a file's records, holding one at a time. It leaves out a last line
// that is still being written, and takes a missing file for an empty one.
func scan(ctx context.Context, path string, visit func(*entry) error) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return scanLines(ctx, path, io.LimitReader(file, info.Size()), 0, visit)
}

func scanLines(ctx context.Context, path string, from io.Reader, linesBefore int, visit func(*entry) error) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, 256<<10), math.MaxInt)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
			return end, data[:end], nil
		}
		return 0, nil, nil
	})
	for r := (entry{number: linesBefore}); lines.Scan(); {
		if r.line, r.number = lines.Bytes(), r.number+1; len(event.TrimJSON(r.line)) == 0 {
			continue
		}
		if err := r.parse(); err != nil {
			return fmt.Errorf("%s, line %d: %w", path, r.number, err)
		}
		if err := errors.Join(ctx.Err(), visit(&r)); err != nil {
			return err
		}
	}
	return lines.Err()
}

// idSet holds 8 bytes for each record, where a map would hold several times that.
// Add to it, sort it, then ask.
type idSet []uint64

func (s idSet) has(id uint64) bool {
	_, found := slices.BinarySearch(s, id)
	return found
}
