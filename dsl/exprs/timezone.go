package exprs

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

func parseZone(name string) (*time.Location, error) {
	if offset, err := time.Parse("-07:00", strings.TrimPrefix(strings.TrimPrefix(name, "GMT"), "UTC")); err == nil {
		_, seconds := offset.Zone()
		return time.FixedZone(name, seconds), nil
	}
	if zone := regionNamed(name); zone != nil {
		return zone, nil
	}
	return nil, fmt.Errorf("unknown time zone `%s`: use a name such as Europe/Paris, or an offset such as +02:00", name)
}

// regions spares events that name their zone the reading of a file.
var regions sync.Map

// regionNamed returns nil for an unknown name.
func regionNamed(name string) *time.Location {
	if zone, ok := regions.Load(name); ok {
		return zone.(*time.Location)
	}
	// Other spellings of a path would find the same file, and fill the cache.
	if strings.Contains(name, "//") || strings.Contains(name, ".") {
		return nil
	}
	name = strings.Clone(name)
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	regions.Store(name, zone)
	return zone
}

// abbreviations holds offsets in hours. Where a name has several meanings, this
// is the one that Java gives it; IST has too many.
var abbreviations = map[string]float64{
	"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2,
	"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
	"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}

// abbreviatedOffset gives the seconds east of UTC for a name such as PST. What
// the name means in zone comes first.
func abbreviatedOffset(name string, zone *time.Location) (seconds int, ok bool) {
	if zone != time.UTC {
		for _, month := range []time.Month{time.January, time.July} {
			if own, seconds := time.Date(time.Now().Year(), month, 1, 0, 0, 0, 0, zone).Zone(); own == name {
				return seconds, true
			}
		}
	}
	hours, ok := abbreviations[name]
	return int(hours * 3600), ok
}
