package exprs

import "time"

// ParseZone reads a time zone as parse_time does, for a setting that names one.
func ParseZone(name string) (*time.Location, error) { return parseZone(name) }
