package supervisor

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// Many series appear only with a server or a fault, so this finds them in the source.
var declared = regexp.MustCompile(`(?:[sS]tats|\b[a-z])\.([cC]ount|Counter|Gauge|Name)\("(\w+)"`)

func TestEverySeriesIsDescribedAndNamedByConvention(t *testing.T) {
	repo, found := os.DirFS("../.."), 0
	conventional := regexp.MustCompile(`^[a-z]+(_[a-z]+)+$`)
	offUnit := regexp.MustCompile(`_(ms|millis|milliseconds|sec|secs|kb|mb|percent|count|sum|bucket)(_total)?$`)
	check := func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repo, name)
		for _, match := range declared.FindAllStringSubmatch(string(source), -1) {
			found++
			kind, series := strings.ToLower(match[1]), "dataflow_"+match[2]
			if help[series] == "" {
				t.Errorf("%s: %s has no line in help.go", name, series)
			}
			if !conventional.MatchString(series) || offUnit.MatchString(series) || strings.HasPrefix(kind, "count") != strings.HasSuffix(series, "_total") {
				t.Errorf("%s: %s must be in lower case and base units, and end in _total only if it is a counter", name, series)
			}
		}
		return err
	}
	for _, dir := range []string{"engine", "nodes", "cmd"} {
		if err := fs.WalkDir(repo, dir, check); err != nil {
			t.Fatal(err)
		}
	}
	if found < 30 {
		t.Errorf("found only %d series", found)
	}
}
