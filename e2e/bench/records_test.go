//go:build e2e && linux

package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/generate"
)

// A recorder makes record i. Every record has one trace_id, and most a level.
type recorder func(random *rand.Rand, i int) []byte

var epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

func timeOf(i int) time.Time { return epoch.Add(time.Duration(i) * 137 * time.Microsecond) }

func logRecord(random *rand.Rand, i int) []byte {
	return generate.AppendLog(nil, random, int64(i), timeOf(i))
}

func level(random *rand.Rand) string {
	return []string{"DEBUG", "DEBUG", "DEBUG", "INFO", "INFO", "INFO", "INFO", "INFO", "WARN", "ERROR"}[random.IntN(10)]
}

func smallRecord(random *rand.Rand, i int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"level":"%s","trace_id":"%016x","status":%d,"message":"request done"}`, i, level(random), random.Uint64(), 200+random.IntN(5))
}

// padded adds a member to each log record.
func padded(member func(*rand.Rand) string) recorder {
	return func(random *rand.Rand, i int) []byte {
		record := logRecord(random, i)
		return append(append(record[:len(record)-1], ","+member(random)...), '}')
	}
}

var (
	largeRecord = padded(func(random *rand.Rand) string {
		var frames strings.Builder
		for frames.Len() < 19_500 {
			fmt.Fprintf(&frames, `{"class":"com.example.shop.Handler%d","method":"handleRequest","line":%d},`, random.IntN(100), random.IntN(2000))
		}
		return `"stack":[` + frames.String() + `null]`
	})
	deepRecord = padded(func(random *rand.Rand) string {
		depth := 20 + random.IntN(20)
		return `"nest":` + strings.Repeat(`{"a":[`, depth) + "1" + strings.Repeat(`]}`, depth)
	})
	escapedRecord = padded(func(random *rand.Rand) string {
		return `"raw":"` + strings.Repeat(`{\"p\":\"C:\\\\tmp\u00e9\"}\n`, 10+random.IntN(10)) + `"`
	})
)

func pointRecord(random *rand.Rand, i int) []byte {
	return fmt.Appendf(nil, `cpu,cpu=cpu%d,host=web-%02d.example.com,region=eu-west-%d usage_user=%.4f,usage_system=%.4f,usage_idle=%.4f,procs=%di,trace_id="%016x" %d`,
		random.IntN(8), random.IntN(40), random.IntN(3), random.Float64()*100, random.Float64()*20, random.Float64()*100, random.IntN(900), random.Uint64(), timeOf(i).UnixNano())
}

func measurementRecord(random *rand.Rand, i int) []byte {
	return fmt.Appendf(nil, `{"header":{"type":"cpu load","time":%d,"host":"web-%02d.example.com","oid":"1.3.6.1.4.1.2021.10.%d"},"body":{"value":%.4f,"trace_id":"%016x"}}`,
		timeOf(i).UnixMilli(), random.IntN(40), random.IntN(9), random.Float64()*100, random.Uint64())
}

// honeykafRecord has 100,000 sampler keys, of which a few carry most events.
func honeykafRecord(random *rand.Rand, i int) []byte {
	key := random.IntN(100_000)
	if random.IntN(2) == 0 {
		key %= 20
	}
	data := logRecord(random, i)
	return fmt.Appendf(nil, `{"meta":{"dataset":"shop","goal_samplerate":10,"dynsample_keys":["customer"],"timestamp":"%s"},"data":{"customer":"c%d",%s}`,
		timeOf(i).Format(time.RFC3339Nano), key, data[1:])
}

func accessLine(random *rand.Rand, i int) []byte {
	return fmt.Appendf(nil, `10.0.%d.%d - user%d [%s] "GET /api/v2/orders/%d?trace_id=%016x HTTP/1.1" %d %d "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"`,
		random.IntN(256), random.IntN(256), random.IntN(1000), timeOf(i).Format("02/Jan/2006:15:04:05 -0700"), random.IntN(100_000), random.Uint64(), 200+random.IntN(5), random.IntN(50_000))
}

func syslogLine(random *rand.Rand, i int) []byte {
	return fmt.Appendf(nil, `<%d>1 %s web-%02d.example.com checkout %d ID47 - request finished trace_id=%016x in %d ms, with the response served from the regional cache`,
		128+random.IntN(8), timeOf(i).Format("2006-01-02T15:04:05.000000Z"), random.IntN(40), 1000+random.IntN(9000), random.Uint64(), random.IntN(900))
}

func all([]byte) bool { return true }

func notDebug(record []byte) bool { return !bytes.Contains(record, []byte(`"level":"DEBUG"`)) }

func apiNotDebug(record []byte) bool {
	return notDebug(record) && bytes.HasPrefix(event.Lookup(record, "http", "path"), []byte(`"/api`))
}
