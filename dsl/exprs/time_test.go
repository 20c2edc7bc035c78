package exprs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func newYear2026() time.Time { return time.Unix(1767225600, 0) }

func TestParseTime(t *testing.T) {
	for _, c := range []struct{ text, layout, zone, want string }{
		{"Jun 13 2010 23:11:52.454 UTC", "MMM dd yyyy HH:mm:ss.SSS zzz", "", "2010-06-13T23:11:52.454Z"},
		{"june 3 2010 23:11:52.454 PDT", "MMM dd yyyy HH:mm:ss.SSS zzz", "", "2010-06-04T06:11:52.454Z"},
		{"2022-03-29T23:11:52.054", "yyyy-MM-dd'T'HH:mm:ss.SSS", "Europe/Paris", "2022-03-29T21:11:52.054Z"},
		{"2022-03-29 23:11:52,123456 and more", "yyyy-MM-dd HH:mm:ss,SSS", "GMT+02:00", "2022-03-29T21:11:52.123456Z"},
		{"20220329231152054", "yyyyMMddHHmmssSSS", "", "2022-03-29T23:11:52.054Z"},
		{"[10/Oct/2000:13:55:36 -0700]", "[dd/MMM/yyyy:HH:mm:ss Z]", "", "2000-10-10T20:55:36Z"},
		{"2022-03-29T01:00+05:30", "uuuu-MM-dd'T'HH:mmXXX", "", "2022-03-28T19:30:00Z"},
		{"2022-03-29 01:00 Asia/Tokyo", "yyyy-MM-dd HH:mm VV", "", "2022-03-28T16:00:00Z"},
		{"2022-03-29 01:00 GMT-8:00", "yyyy-MM-dd HH:mm z", "", "2022-03-29T09:00:00Z"},
		{"2022-03-29 08:00 CST", "yyyy-MM-dd HH:mm z", "Asia/Shanghai", "2022-03-29T00:00:00Z"},
		{"2022-03-29 08:00 IST", "yyyy-MM-dd HH:mm z", "", ""},
		{"1/2/99 12 o'clock am", "M/d/yy h 'o''clock' a", "", "1999-01-02T00:00:00Z"},
		{"1/2/45 12:05 PM", "M/d/yy hh:mm a", "", "2045-01-02T12:05:00Z"},
		{"2024-366 15:00", "yyyy-DDD hh:mm", "", "2024-12-31T15:00:00Z"},
		{"Dec  9 23:59:59", "MMM d HH:mm:ss", "", "2025-12-09T23:59:59Z"},
		{"2023-02-29", "yyyy-MM-dd", "", ""},
		{"2023-13-01", "yyyy-MM-dd", "", ""},
		{"2023-366", "yyyy-DDD", "", ""},
		{"2023-01-01 24", "yyyy-MM-dd HH", "", ""},
		{"2023-01-01 +2", "yyyy-MM-dd HH", "", ""},
		{"2022-03-29 23:11:52,5+0200", "iso8601", "", "2022-03-29T21:11:52.5Z"},
		{"20220329T231152Z", "ISO8601", "", "2022-03-29T23:11:52Z"},
		{"2022-03-29", "iso8601", "Asia/Tokyo", "2022-03-28T15:00:00Z"},
		{"Tue, 1 Jul 2003 10:52:37 +0200", "rfc2822", "", "2003-07-01T08:52:37Z"},
		{"Tue, 01 Jul 2003 10:52:37 PDT", "rfc1123", "", "2003-07-01T17:52:37Z"},
		{"Tue, 01 Jul 2003 10:52:37 GMT", "rfc1123", "Asia/Tokyo", "2003-07-01T10:52:37Z"},
		{"Tue, 01 Jul 2003 10:52:37 XYZ", "rfc1123", "", ""},
		{"10/Oct/2000:13:55:36 +0000", "clf", "Asia/Tokyo", "2000-10-10T13:55:36Z"},
		{"Jan  2 00:00:01", "syslog", "", "2026-01-02T00:00:01Z"},
		{"2022-03-29 23:11:52Z", "2006-01-02 15:04:05Z07:00", "", "2022-03-29T23:11:52Z"},
	} {
		e, view, problems := compileTemplate(t, quoted(fmt.Sprintf("parse_time(%q, %q, %q)", c.text, c.layout, c.zone)), "{}")
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		if got, err := e.Text(view); err != nil || string(got) != c.want {
			t.Errorf("%q as %q is %q, %v; want %q", c.text, c.layout, got, err, c.want)
		}
	}
}

func TestWrongLayoutsDoNotCompile(t *testing.T) {
	for layout, want := range map[string]string{
		"YYYY-MM-dd": "`yyyy` is the calendar's", "yyyy-MM-ddTHH": "`T` is not a pattern letter", "yyyy 'at": "never closed",
		"%d/%m/%y": "a Java pattern such as", "rfc": "iso8601", "": "is not a time layout",
	} {
		if _, _, problems := compileTemplate(t, quoted(fmt.Sprintf("parse_time(t, %q)", layout)), "{}"); !strings.Contains(problems.Error(), want) {
			t.Errorf("%q: %v; want %s", layout, problems, want)
		}
	}
}

func TestJavaPatternsReadWhatTheyWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SampledFrom([]string{"yyyy-MM-dd", "EEEE, d MMMM y", "uuuuMMdd", "yyyy.D"}).Draw(t, "date") + " " +
			rapid.SampledFrom([]string{"HH:mm:ss.SSSSSSSSS", "h:m:s.SSSSSSSSS a", "kkmmssSSSSSSSSS", "a K.mm.ss,SSSSSSSSS"}).Draw(t, "time") + " " +
			rapid.SampledFrom([]string{"Z", "X", "XXX", "xx", "ZZZZZ"}).Draw(t, "zone")
		layout, err := parseLayout(pattern)
		if err != nil {
			t.Fatal(err)
		}
		want := time.Unix(0, rapid.Int64().Draw(t, "nanos")).In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "offset")))
		text := layout.format(nil, want).Bytes()
		if got, ok := layout.parse(text, time.UTC, newYear2026); !ok || !got.Equal(want) {
			t.Fatalf("%q as %q is %v, not %v", text, pattern, got, want)
		}
	})
}

func FuzzJavaLayout(f *testing.F) {
	f.Add("MMM dd yyyy HH:mm:ss.SSS zzz", "Jun 13 2010 23:11:52.454 GMT+01:00")
	f.Add("EEE yyDDDhh a 'o''c' VV X", "Mon 9912311 pm o'c Europe/Paris -0130")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		layout, err := compileJavaLayout(pattern)
		if err != nil {
			return
		}
		layout.parse([]byte(text), time.UTC, newYear2026)
		if len(layout.format(nil, newYear2026().UTC()).Bytes()) == 0 {
			t.Errorf("%q writes nothing", pattern)
		}
	})
}
