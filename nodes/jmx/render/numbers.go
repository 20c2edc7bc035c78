package render

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
)

// maxBigBytes bounds a BigInteger, since its digits take more than linear time to find.
const maxBigBytes = 4096

// appendJavaFloat follows Double.toString and Float.toString of Java 19 and later.
func appendJavaFloat(dst []byte, f float64, bits int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs == 0 || abs >= 1e-3 && abs < 1e7:
		if dst = strconv.AppendFloat(dst, f, 'f', -1, bits); f == math.Trunc(f) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var scratch [32]byte
	text := strconv.AppendFloat(scratch[:0], f, 'E', -1, bits)
	if !bytes.ContainsRune(text, '.') {
		text = strconv.AppendFloat(scratch[:0], f, 'E', 1, bits)
	}
	digits, padded, _ := bytes.Cut(text, []byte("E"))
	exponent, _ := strconv.Atoi(string(padded))
	return strconv.AppendInt(append(append(dst, digits...), 'E'), int64(exponent), 10)
}

// decimal follows BigDecimal.toString, whose result is also a JSON number.
func (p *printer) decimal(unscaled *javaser.Value, scale int64) {
	magnitude := unscaled.Field("magnitude").Text()
	if len(magnitude) > maxBigBytes {
		p.err = fmt.Errorf("a number is longer than the limit of %d bytes", maxBigBytes)
		return
	}
	if unscaled.Field("signum").Int() < 0 {
		p.write("-")
	}
	digits := new(big.Int).SetBytes([]byte(magnitude)).String()
	switch point := int64(len(digits)) - scale; {
	case scale == 0:
		p.write(digits)
	case scale > 0 && point > 0:
		p.write(digits[:point], ".", digits[point:])
	case scale > 0 && point > -6:
		p.write("0.", strings.Repeat("0", int(-point)), digits)
	default:
		p.write(strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), fmt.Sprintf("E%+d", point-1))
	}
}
