package pgvalue

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// A binary numeric is four 16-bit words (the number of groups, the weight of the
// first, the sign and the scale) and then groups of four decimal digits.
const (
	numericHeader = 8

	signPlus, signMinus, signNaN = 0, 0x4000, 0xc000

	maxWhole, maxScale = 131072, 16383
)

func errInfiniteNumeric() error {
	return pgerr.New(pgerr.Unsupported, "Spanner's numeric cannot hold an infinity")
}

func allDigits(text []byte) bool {
	for _, c := range text {
		if c-'0' > 9 {
			return false
		}
	}
	return true
}

func encodeNumeric(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	start := len(b)
	b = append(b, make([]byte, numericHeader)...)
	if string(c.Data) == "NaN" {
		binary.BigEndian.PutUint16(b[start+4:], signNaN)
		return b, true
	}
	text, negative := bytes.CutPrefix(c.Data, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(text) == 0 || !allDigits(whole) || !allDigits(fraction) {
		return b, false
	}
	weight, end := (len(whole)+3)/4-1, len(b)
	// Position i counts digits from the start of whole, and groups align at the point.
	for i := -((4 - len(whole)%4) % 4); i < len(whole)+len(fraction); {
		var group uint16
		for range 4 {
			switch group *= 10; {
			case i < 0:
			case i < len(whole):
				group += uint16(whole[i] - '0')
			case i-len(whole) < len(fraction):
				group += uint16(fraction[i-len(whole)] - '0')
			}
			i++
		}
		if group == 0 && len(b) == start+numericHeader {
			weight--
			continue
		}
		if b = binary.BigEndian.AppendUint16(b, group); group != 0 {
			end = len(b)
		}
	}
	header, groups := b[start:], (end-start-numericHeader)/2
	if groups > 0 {
		binary.BigEndian.PutUint16(header, uint16(groups))
		binary.BigEndian.PutUint16(header[2:], uint16(weight))
		if negative {
			binary.BigEndian.PutUint16(header[4:], signMinus)
		}
	}
	binary.BigEndian.PutUint16(header[6:], uint16(len(fraction)))
	return b[:end], true
}

func decodeNumeric(b, data []byte, _ *Style) ([]byte, error) {
	if len(data) < numericHeader {
		return nil, errBinary
	}
	word := func(i int) int { return int(binary.BigEndian.Uint16(data[2*i:])) }
	groups, weight, sign, scale := word(0), int(int16(word(1))), word(2), word(3)
	switch {
	case len(data) != numericHeader+2*groups || scale > maxScale:
		return nil, errBinary
	case sign == signNaN:
		return wire.AppendString(b, "NaN"), nil
	case sign > signNaN:
		return nil, errInfiniteNumeric()
	case sign != signPlus && sign != signMinus:
		return nil, errBinary
	}
	digits := make([]byte, 0, 4*groups)
	for i := range groups {
		g := word(4 + i)
		if g > 9999 {
			return nil, errBinary
		}
		digits = append(digits, '0'+byte(g/1000), '0'+byte(g/100%10), '0'+byte(g/10%10), '0'+byte(g%10))
	}
	return appendDecimal(b, sign == signMinus, digits, 4*(weight+1), scale)
}

func decodeNumericText(b, data []byte, _ *Style) ([]byte, error) {
	text := bytes.Trim(data, spaces)
	if bytes.EqualFold(text, []byte("NaN")) {
		return wire.AppendString(b, "NaN"), nil
	}
	text, negative := bytes.CutPrefix(text, []byte("-"))
	if !negative {
		text = bytes.TrimPrefix(text, []byte("+"))
	}
	if strings.EqualFold(string(text), "inf") || strings.EqualFold(string(text), "infinity") {
		return nil, errInfiniteNumeric()
	}
	var exponent int64
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(text[i+1:]), 10, 24); err != nil {
			return nil, numberError(err)
		}
		text = text[:i]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits := append(append(make([]byte, 0, 64), whole...), fraction...)
	if len(digits) == 0 || !allDigits(digits) {
		return nil, errSyntax
	}
	return appendDecimal(b, negative, digits, len(whole)+int(exponent), max(len(fraction)-int(exponent), 0))
}

// appendDecimal appends the number that has point of its digits before the
// decimal point, with scale digits after it.
func appendDecimal(b []byte, negative bool, digits []byte, point, scale int) ([]byte, error) {
	// PostgreSQL drops digits past the scale, which may leave an unsigned zero.
	digits = digits[:min(len(digits), max(point+scale, 0))]
	significant := bytes.TrimLeft(digits, "0")
	if point -= len(digits) - len(significant); len(significant) == 0 {
		point, negative = 0, false
	}
	if point > maxWhole || scale > maxScale {
		return nil, errRange
	}
	b, mark := wire.Open(b, wire.StringField)
	if negative {
		b = append(b, '-')
	}
	for i := min(0, point-1); i < point+scale; i++ {
		if i == point {
			b = append(b, '.')
		}
		if 0 <= i && i < len(significant) {
			b = append(b, significant[i])
		} else {
			b = append(b, '0')
		}
	}
	return wire.Close(b, mark), nil
}
