package lineproto

import (
	"sync/atomic"
	"time"
)

// InfluxDB merges the points of a series that have the same time, so those that
// come with none must each be given their own.

// Clock never gives the same time twice. It is safe for concurrent use.
type Clock struct{ last atomic.Int64 }

// Next returns now in Unix nanoseconds, or the first later time not yet given.
func (c *Clock) Next(now time.Time) int64 {
	for {
		last := c.last.Load()
		if next := max(now.UnixNano(), last+1); c.last.CompareAndSwap(last, next) {
			return next
		}
	}
}

// Spread returns the nanoseconds, below a millisecond, to add to a Kafka record's
// timestamp for one of its lines. They are the same whenever it is read again.
func Spread(partition int32, offset int64, line int) int64 {
	// Multiples of the golden ratio and of √2 stay far apart, which leaves the most
	// room for consecutive offsets between them.
	const lineStep, partitionStep = 618_034, 414_214
	return (offset + int64(line)*lineStep + int64(partition)*partitionStep) % int64(time.Millisecond)
}
