package lineproto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"pgregory.net/rapid"
)

const typical = `cpu,cpu=cpu-total,host=web-017.example.com,region=eu-west-1 usage_idle=93.25311,usage_user=4.1209,` +
	`usage_system=1.8734,usage_iowait=0.7526,threads=412i,state="running" 1700000000123456789`

// point is a decoded line, with each field as "<type> <value>".
type point struct {
	Measurement  string
	Tags, Fields map[string]string
	Time         int64
}

// byLibrary decodes text that must hold exactly one point.
func byLibrary(text []byte) (p point, err error) {
	d := lineprotocol.NewDecoderWithBytes(text)
	d.Next()
	name, err := d.Measurement()
	p = point{Measurement: string(name), Tags: map[string]string{}, Fields: map[string]string{}}
	for key := ([]byte{}); err == nil && key != nil; {
		var value []byte
		if key, value, err = d.NextTag(); key != nil {
			p.Tags[string(key)] = string(value)
		}
	}
	for key := ([]byte{}); err == nil && key != nil; {
		var value lineprotocol.Value
		if key, value, err = d.NextField(); key != nil {
			p.Fields[string(key)] = strings.Replace(fmt.Sprintf("%T %[1]v", value.Interface()), "uint64", "int64", 1)
		}
	}
	if err != nil {
		return p, err
	}
	at, err := d.Time(lineprotocol.Nanosecond, time.Unix(0, 0))
	if p.Time = at.UnixNano(); err == nil && d.Next() {
		err = fmt.Errorf("%q has a second point", text)
	}
	return p, err
}

func byUs(t *testing.T, line Line) point {
	var body struct {
		Measurement string
		Tags        map[string]string
		Fields      map[string]any
	}
	decoder := json.NewDecoder(bytes.NewReader(AppendJSON(nil, line.Bytes)))
	if decoder.UseNumber(); decoder.Decode(&body) != nil {
		t.Fatalf("%q became %s", line.Bytes, AppendJSON(nil, line.Bytes))
	}
	p := point{body.Measurement, body.Tags, map[string]string{}, line.Time}
	for key, value := range body.Fields {
		switch number, ok := value.(json.Number); {
		case ok && strings.ContainsAny(string(number), ".eE"):
			value, _ = number.Float64()
		case ok:
			p.Fields[key] = "int64 " + string(number)
			continue
		}
		p.Fields[key] = fmt.Sprintf("%T %[1]v", value)
	}
	return p
}

// disputed matches where Scan follows the server and the library does not: control
// characters in names, \n in strings, Go's own spellings of numbers, and the last nanoseconds.
var disputed = regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x7f]|\\[nrt]|=[-.\d]+[_xX]|\d_|-922337203685477580[78]|9223372036854775807`)

func FuzzScanAgreesWithTheLibrary(f *testing.F) {
	for _, seed := range []string{
		typical, `m v=1`, `a\ b\,c=d,k\==v\ \\,x f\ =1u,g="a\"\\b\c"  -5 `, "m s=\"a\nb\" 1\nn v=1", `m a=.5,b=5.,c=007,d=-0,e=1E+5,f=007i,g=T`,
		`m v=9223372036854775808i`, `m v=1e999`, `m v=1 9223372036854775806`, `m v=1 9223372036854775809`, `m v=1 18446744073709551617`,
		`m,t= v=1`, `m,t=a=b v=1`, `m v=1,`, `m v=+1`, `m v=NaN`, `m v=1 1 1`, `m\`, `m v="`, `m v=-`, `m v=1e`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if text = SkipBlank(text); len(text) == 0 || !utf8.Valid(text) {
			return
		}
		line, rest, err := Scan(text, time.Nanosecond)
		if len(rest) >= len(text) {
			t.Fatalf("no progress on %q", text)
		}
		var got point
		if err == nil {
			got = byUs(t, line)
			if _, hadTime := SplitTime(line.Bytes); hadTime != line.HasTime {
				t.Errorf("SplitTime(%q) reports %v", line.Bytes, hadTime)
			}
			if again, _, err := Scan(AppendConverted(nil, line.Bytes, Float), time.Nanosecond); err != nil || again.HasUnsigned {
				t.Errorf("%q as floats is %q: %v", line.Bytes, again.Bytes, err)
			}
		}
		want, wantErr := byLibrary(line.Bytes)
		if !disputed.Match(text) && ((err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want)) {
			t.Errorf("%q gave %v, %v; the library gave %v, %v", line.Bytes, got, err, want, wantErr)
		}
	})
}

func TestWrittenTextStaysInItsPlace(t *testing.T) {
	hostile := rapid.StringOfN(rapid.RuneFrom([]rune("ab\\, =\"\n\r\t#é\x00")), 0, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		name, key, value := "m"+hostile.Draw(t, "name"), "k"+hostile.Draw(t, "key"), hostile.Draw(t, "value")
		tags, _ := json.Marshal(map[string]string{key: value, "z": "last"})
		fields, _ := json.Marshal(map[string]any{key: value, "z": true})
		written, err := new(Writer).Append(nil, &Point{Measurement: []byte(name), Tags: tags, Fields: fields})
		if err != nil {
			t.Fatal(err)
		}
		got, err := byLibrary(written)
		if err != nil || len(got.Tags) > 2 || got.Tags["z"] != "last" || len(got.Fields) != 2 || got.Fields["z"] != "bool true" {
			t.Fatalf("%q reads as %q, %v", written, fmt.Sprint(got), err)
		}
		if !strings.ContainsAny(name+key+value, "\\\n\r\t\x00") && (got.Measurement != name || got.Tags[key] != value) {
			t.Fatalf("%q reads as %q", written, fmt.Sprint(got))
		}
		if !strings.ContainsAny(key, "\\\n\r\t\x00") && got.Fields[key] != "string "+value {
			t.Fatalf("%q has the field %q", written, got.Fields[key])
		}
	})
}

func TestSpreadKeepsPointsApart(t *testing.T) {
	for _, shape := range [][3]int{{1, 100_000, 1}, {1, 1, 5000}, {1, 300, 1000}, {12, 5000, 1}, {4, 100, 50}} {
		seen := map[int64]bool{}
		for i := range shape[0] * shape[1] * shape[2] {
			seen[Spread(int32(i%shape[0]), int64(1e12+i/shape[0]%shape[1]), i/shape[0]/shape[1])] = true
		}
		if len(seen) != shape[0]*shape[1]*shape[2] {
			t.Errorf("%v partitions, records and lines have only %d times", shape, len(seen))
		}
	}
}

func BenchmarkScan(b *testing.B) {
	for text := []byte(typical); b.Loop(); {
		if _, _, err := Scan(text, time.Nanosecond); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkLibrary is the least that the library needs to validate the same line.
func BenchmarkLibrary(b *testing.B) {
	for text := []byte(typical); b.Loop(); {
		d := lineprotocol.NewDecoderWithBytes(text)
		for key := ([]byte{}); key != nil && (len(key) > 0 || d.Next()); {
			key, _, _ = d.NextField()
		}
		if _, err := d.Time(lineprotocol.Nanosecond, time.Time{}); err != nil {
			b.Fatal(err)
		}
	}
}
