package influxdb

import (
	"bytes"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/lineproto"
)

// rememberedPoints is the least number of recent points that are told apart.
const rememberedPoints = 100_000

// separator keeps apart the points whose only time is their Kafka record's. That
// counts milliseconds, and InfluxDB would let the last point of a series in each
// replace the others.
type separator struct {
	recent, older map[uint64]struct{}

	// A record that is split gives several points, and moved counts those that were moved.
	record place
	moved  int
}

type place struct {
	partition int32
	offset    int64
}

// separate moves a line's time on, by under a millisecond, if its series has had that time.
func (s *separator) separate(line []byte, v *event.View) []byte {
	if v.Timestamp == 0 || !v.HasTime || v.Time != v.Timestamp || v.Origin == nil {
		return line
	}
	if !s.repeats(xxhash.Sum64(seriesOf(line)) + uint64(v.Time)) {
		return line
	}
	if record := (place{v.Origin.Partition, v.Offset}); record != s.record {
		s.record, s.moved = record, 0
	}
	s.moved++
	point, _ := lineproto.SplitTime(line)
	return strconv.AppendInt(append(point, ' '), v.Time+max(lineproto.Spread(s.record.partition, s.record.offset, s.moved), 1), 10)
}

func (s *separator) repeats(key uint64) bool {
	if s.recent == nil || len(s.recent) >= rememberedPoints {
		s.recent, s.older = map[uint64]struct{}{}, s.recent
	}
	before := len(s.recent)
	s.recent[key] = struct{}{}
	_, old := s.older[key]
	return old || len(s.recent) == before
}

// seriesOf returns a line's measurement and tags.
func seriesOf(line []byte) []byte {
	end := bytes.IndexByte(line, ' ')
	for line[end-1] == '\\' {
		end += 1 + bytes.IndexByte(line[end+1:], ' ')
	}
	return line[:end]
}
