package transcode

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strconv"
)

// MaxDigits bounds a decimal's digits and scale, since converting between bases
// takes more than linear time.
const MaxDigits = 1000

var errTooManyDigits = fmt.Errorf("the number has more than %d digits", MaxDigits)

// AppendDecimal appends, with all its digits, a number that is given as a
// big-endian two's complement integer and the count of digits after the point.
func AppendDecimal(dst, unscaled []byte, scale int) ([]byte, error) {
	if len(unscaled) > MaxDigits/2 || scale > MaxDigits || scale < -MaxDigits {
		return dst, errTooManyDigits
	}
	var room [24]byte
	digits := appendSigned(room[:0], unscaled)
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	switch whole := len(digits) - scale; {
	case scale == 0:
		return append(dst, digits...), nil
	case scale < 0:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(-scale), 10), nil
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...), nil
	default:
		dst = append(dst, "0."...)
		for range -whole {
			dst = append(dst, '0')
		}
		return append(dst, digits...), nil
	}
}

func appendSigned(dst, data []byte) []byte {
	negative := len(data) > 0 && data[0] >= 0x80
	if len(data) > 8 {
		n := new(big.Int).SetBytes(data)
		if negative {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		return append(dst, n.String()...)
	}
	var n int64
	if negative {
		n = -1
	}
	for _, b := range data {
		n = n<<8 | int64(b)
	}
	return strconv.AppendInt(dst, n, 10)
}

// Decimal reads a JSON number exactly, as an integer and the count of its digits
// that lie after the point.
func Decimal(raw []byte) (unscaled *big.Int, scale int, err error) {
	if !IsNumber(raw) {
		return nil, 0, Mismatch("a number", raw)
	}
	if i := bytes.IndexAny(raw, "eE"); i >= 0 {
		exponent, err := strconv.ParseInt(string(raw[i+1:]), 10, 16)
		if err != nil {
			return nil, 0, errTooManyDigits
		}
		raw, scale = raw[:i], -int(exponent)
	}
	whole, fraction, _ := bytes.Cut(raw, []byte("."))
	if scale += len(fraction); len(raw) > 2*MaxDigits || scale > MaxDigits || scale < -MaxDigits {
		return nil, 0, errTooManyDigits
	}
	unscaled, _ = new(big.Int).SetString(string(whole)+string(fraction), 10)
	return unscaled, scale, nil
}

// Unscaled reads a JSON number times ten to the scale. It never rounds.
func Unscaled(raw []byte, scale int) (*big.Int, error) {
	n, written, err := Decimal(raw)
	if err != nil {
		return nil, err
	}
	if written <= scale {
		return n.Mul(n, PowerOfTen(scale-written)), nil
	}
	switch _, rest := n.QuoRem(n, PowerOfTen(written-scale), new(big.Int)); {
	case rest.Sign() == 0:
		return n, nil
	case scale == 0:
		return nil, errors.New("the schema wants a whole number")
	default:
		return nil, fmt.Errorf("the number has more than the schema's %d digits after the point", scale)
	}
}

// PowerOfTen is ten to the n.
func PowerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// TwosComplement spells n big-endian, in as few bytes as it needs but at least size.
func TwosComplement(n *big.Int, size int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, max(n.BitLen()/8+1, size)))
	}
	data := TwosComplement(new(big.Int).Not(n), size)
	for i := range data {
		data[i] = ^data[i]
	}
	return data
}
