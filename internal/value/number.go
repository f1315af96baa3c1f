package value

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The digits that NUMERIC holds before and after the point, in each dialect.
const (
	numericWhole, numericScale     = 29, 9
	pgNumericWhole, pgNumericScale = 131072, 16383
)

// safeDigits is how many decimal digits always survive in a float64.
const safeDigits = 15

var (
	errNotNumber = errors.New("it is not a number")
	errFraction  = errors.New("it is not a whole number")
	errPrecision = errors.New("digits would be lost; round the value, or use a type that holds them")
)

// A decimal is the number 0.digits × 10^point. The digits neither start nor end
// with 0, so equal numbers are equal decimals.
type decimal struct {
	digits   string
	point    int
	negative bool
}

// parseDecimal reads decimal or scientific notation, in time linear in the text
// whatever the exponent.
func parseDecimal(text string) (d decimal, err error) {
	text = strings.TrimSpace(text)
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, err := strconv.ParseInt(text[i+1:], 10, 24)
		if errors.Is(err, strconv.ErrRange) {
			return d, errRange
		} else if err != nil {
			return d, errNotNumber
		}
		text, d.point = text[:i], int(exponent)
	}
	if text, d.negative = strings.CutPrefix(text, "-"); !d.negative {
		text = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	if digits == "" || strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return d, errNotNumber
	}
	digits = strings.TrimLeft(digits, "0")
	d.point += len(digits) - len(fraction)
	if d.digits = strings.TrimRight(digits, "0"); d.digits == "" {
		return decimal{}, nil
	}
	return d, nil
}

// scale counts the digits after the point.
func (d decimal) scale() int { return max(len(d.digits)-d.point, 0) }

// String writes every digit, so callers bound the point first.
func (d decimal) String() string {
	sign := ""
	if d.negative {
		sign = "-"
	}
	switch {
	case d.digits == "":
		return "0"
	case d.point <= 0:
		return sign + "0." + strings.Repeat("0", -d.point) + d.digits
	case d.point >= len(d.digits):
		return sign + d.digits + strings.Repeat("0", d.point-len(d.digits))
	}
	return sign + d.digits[:d.point] + "." + d.digits[d.point:]
}

// toNumeric returns text as Spanner's NUMERIC takes it. Spanner would round
// away the digits that do not fit.
func toNumeric(text string, as *Type) (string, error) {
	text = strings.TrimSpace(text)
	whole, scale := numericWhole, numericScale
	if as == PGNumeric {
		if strings.EqualFold(text, "NaN") {
			return "NaN", nil
		}
		whole, scale = pgNumericWhole, pgNumericScale
	}
	d, err := parseDecimal(text)
	switch {
	case err != nil:
		return "", err
	case d.point > whole:
		return "", fmt.Errorf("it has more than %d digits before the point", whole)
	case d.scale() > scale:
		return "", fmt.Errorf("it has more than %d digits after the point; round it first", scale)
	case as == PGNumeric && len(text) <= scale && !strings.ContainsAny(text, "eE"):
		return text, nil // This dialect keeps the zero of 1.50.
	}
	return d.String(), nil
}

// wholeDigits returns an integer of at most limit digits, however it was written.
func wholeDigits(text string, limit int) (string, error) {
	d, err := parseDecimal(text)
	switch {
	case err != nil:
		return "", err
	case d.scale() > 0:
		return "", errFraction
	case d.point > limit:
		return "", errRange
	}
	return d.String(), nil
}

func textToInt(text string) (int64, error) {
	if v, ok := ParseInt(viewBytes(text)); ok {
		return v, nil
	}
	digits, err := wholeDigits(text, len("9223372036854775807"))
	if err != nil {
		return 0, err
	}
	if v, ok := ParseInt(viewBytes(digits)); ok {
		return v, nil
	}
	return 0, errRange
}

// ParseInt reads an INT64 as Spanner writes it.
func ParseInt(text []byte) (int64, bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	// Nineteen digits cannot overflow a uint64.
	if len(text) == 0 || len(text) > 19 {
		return 0, false
	}
	var n uint64
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + uint64(c)
	}
	if negative {
		return -int64(n), n <= -math.MinInt64
	}
	return int64(n), n <= math.MaxInt64
}

func floatToInt(f float64) (int64, error) {
	switch {
	case f != math.Trunc(f):
		return 0, errFraction
	case f < math.MinInt64 || f >= -math.MinInt64:
		return 0, errRange
	}
	return int64(f), nil
}

func floatBits(t *Type) int {
	if t.Code == codeFloat32 {
		return 32
	}
	return 64
}

// FormatFloat returns the shortest text that identifies a float of 32 or 64
// bits, with Spanner's words for the infinities.
func FormatFloat(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.FormatFloat(f, 'e', -1, bits)
	}
	return strconv.FormatFloat(f, 'f', -1, bits)
}

// textToFloat returns the float that is the number, or that prints as it.
func textToFloat(text string, bits int) (float64, error) {
	f, err := strconv.ParseFloat(strings.TrimSpace(text), bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errRange
	case err != nil:
		return 0, errNotNumber
	case math.IsNaN(f) || math.IsInf(f, 0):
		return f, nil
	case bits == 64 && len(text) <= safeDigits && !strings.ContainsAny(text, "eExX"):
		return f, nil
	}
	want, err := parseDecimal(text)
	if err != nil {
		return 0, err
	}
	const shortest, exact = -1, 767 // No float64 has more digits.
	for _, precision := range []int{shortest, exact} {
		if got, _ := parseDecimal(strconv.FormatFloat(f, 'e', precision, bits)); got == want {
			return f, nil
		}
	}
	return 0, errPrecision
}

// narrow returns f as a float of the given size.
func narrow(f float64, bits int) (float64, error) {
	if bits == 64 || float64(float32(f)) == f || math.IsNaN(f) {
		return f, nil
	}
	if small := float32(f); widen(small) == f {
		return float64(small), nil
	}
	return 0, errPrecision
}

// widen returns the float64 that prints as f does, as database/sql would.
func widen(f float32) float64 {
	var buf [32]byte
	wide, _ := strconv.ParseFloat(viewString(strconv.AppendFloat(buf[:0], float64(f), 'g', -1, 32)), 64)
	return wide
}
