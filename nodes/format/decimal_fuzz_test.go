package format

import (
	"math/big"
	"testing"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

func FuzzDecimalKeepsItsValue(f *testing.F) {
	for _, number := range []string{"0", "-1.280", "128e3", "0.00123456789012345678901234567890E-2"} {
		f.Add([]byte(number))
	}
	f.Fuzz(func(t *testing.T, number []byte) {
		if number = event.TrimJSON(number); event.Validate(number) != nil {
			return
		}
		unscaled, scale, err := transcode.Decimal(number)
		if err != nil {
			return
		}
		written, err := transcode.AppendDecimal(nil, transcode.TwosComplement(unscaled, 0), scale)
		want, _ := new(big.Rat).SetString(string(number))
		if got, ok := new(big.Rat).SetString(string(written)); err == nil && (!ok || got.Cmp(want) != 0 || event.Validate(written) != nil) {
			t.Errorf("it comes back as %s", written)
		}
	})
}
