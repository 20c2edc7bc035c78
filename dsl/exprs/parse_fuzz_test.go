package exprs

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

func FuzzLayoutsAndZones(f *testing.F) {
	f.Add("iso8601", "+02:00", "2026-01-02T03:04:05")
	f.Add("Jan _2 15:04 MST", "Europe/Paris", "Feb 29 10:00 CEST")
	f.Add("epoch", "UTC", "-1.5e12")
	f.Fuzz(func(t *testing.T, layoutName, zoneName, text string) {
		layout, layoutErr := parseLayout(layoutName)
		zone, zoneErr := parseZone(zoneName)
		if layoutErr != nil || zoneErr != nil {
			return
		}
		if parsed := parsedTime(layout.parse([]byte(text), zone, newYear2026)); !json.Valid(parsed.AppendJSON(nil)) {
			t.Errorf("the time is spelt %s", parsed.AppendJSON(nil))
		}
	})
}

func FuzzUnixTimeIsExact(f *testing.F) {
	f.Add("1700000000.123456789")
	f.Add("-0.5")
	f.Fuzz(func(t *testing.T, text string) {
		got := parsedTime(epochLayout(time.Second).parse([]byte(text), nil, nil))
		if got.IsNil() || !json.Valid([]byte(text)) || strings.ContainsAny(text, "eE") {
			return
		}
		seconds, _ := new(big.Rat).SetString(text)
		nanos := seconds.Mul(seconds, big.NewRat(1e9, 1))
		if want := new(big.Int).Quo(nanos.Num(), nanos.Denom()); want.Cmp(big.NewInt(got.Int())) != 0 {
			t.Errorf("got %d ns, want %s", got.Int(), want)
		}
	})
}

func FuzzURLShape(f *testing.F) {
	f.Add("GET /users/7/a%2Fb?q=%22&q=2&x HTTP/1.1", "/users/:id/*")
	f.Fuzz(func(t *testing.T, request, pattern string) {
		patterns := event.ValueOf(append(event.AppendString([]byte("["), []byte(pattern)), ']'), nil)
		shape, err := urlShape(nil, event.StringValue(request), patterns, event.StringValue("all"))
		if err != nil || !json.Valid(shape.AppendJSON(nil)) {
			t.Errorf("got %s, %v", shape.AppendJSON(nil), err)
		}
	})
}
