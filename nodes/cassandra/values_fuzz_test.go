package cassandra

import (
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/dataflow/dataflow/engine/event"
)

// Any other error would be taken for the server's, and hold the flow for ever.
func FuzzABadValueIsTheRowsFault(f *testing.F) {
	for _, value := range []string{"-1.28e3", `"1969-12-31T23:59:59Z"`, `"10.0.0.1"`, `[1,null]`, `{"2":"x"}`} {
		f.Add([]byte(value))
	}
	text, number := gocql.NewNativeType(4, gocql.TypeVarchar, ""), gocql.NewNativeType(4, gocql.TypeInt, "")
	columns := []gocql.TypeInfo{gocql.NewNativeType(4, gocql.TypeCustom, "list<int>"), gocql.NewNativeType(4, gocql.TypeCustom, "map<int, text>"), text, number}
	for _, kind := range []gocql.Type{
		gocql.TypeTinyInt, gocql.TypeVarint, gocql.TypeDecimal, gocql.TypeFloat, gocql.TypeBoolean, gocql.TypeBlob,
		gocql.TypeTimestamp, gocql.TypeDate, gocql.TypeTime, gocql.TypeDuration, gocql.TypeInet, gocql.TypeUUID,
	} {
		columns = append(columns, gocql.NewNativeType(4, kind, ""))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if value = event.TrimJSON(value); event.Validate(value) != nil {
			return
		}
		for _, column := range columns {
			if _, err := (&cell{"c", value}).MarshalCQL(column); err != nil && !isRowError(err) {
				t.Errorf("for %v: %v", column, err)
			}
		}
	})
}
