package pgvalue

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"

	"cloud.google.com/go/spanner"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

func parseInterval(text string) (pgtype.Interval, bool) {
	v, err := value.ParseInterval(text)
	if err != nil {
		return pgtype.Interval{}, false
	}
	micros := v.Nanos.Quo(v.Nanos, big.NewInt(1000))
	return pgtype.Interval{Months: v.Months, Days: v.Days, Microseconds: micros.Int64()}, micros.IsInt64()
}

func appendInterval(b []byte, v pgtype.Interval) ([]byte, error) {
	// Each part of Spanner's interval spans at most 10,000 years.
	const months, days = 120_000, 3_660_000
	within := func(n, most int64) bool { return -most <= n && n <= most }
	if !within(int64(v.Months), months) || !within(int64(v.Days), days) || !within(v.Microseconds, days*secondsPerDay*1e6) {
		return nil, errRange
	}
	nanos := big.NewInt(v.Microseconds)
	return wire.AppendString(b, spanner.Interval{Months: v.Months, Days: v.Days, Nanos: nanos.Mul(nanos, big.NewInt(1000))}.String()), nil
}

func encodeInterval(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	v, ok := parseInterval(string(c.Data))
	b = binary.BigEndian.AppendUint64(b, uint64(v.Microseconds))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, uint32(v.Days)), uint32(v.Months)), ok
}

// encodeIntervalText writes PostgreSQL's default style: "1 year 2 mons -3 days +04:05:06.5".
func encodeIntervalText(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	v, ok := parseInterval(string(c.Data))
	var parts []string
	plus := "" // a positive part shows its sign after a negative one
	sign := func(n int64) (s string) {
		if n < 0 {
			plus = "+"
			return "-"
		}
		s, plus = plus, ""
		return s
	}
	for i, n := range []int64{int64(v.Months / 12), int64(v.Months % 12), int64(v.Days)} {
		unit := [...]string{"years", "mons", "days"}[i]
		if n == 1 {
			unit = strings.TrimSuffix(unit, "s")
		}
		if n != 0 {
			parts = append(parts, fmt.Sprintf("%s%d %s", sign(n), max(n, -n), unit))
		}
	}
	if n := max(v.Microseconds, -v.Microseconds); n != 0 || len(parts) == 0 {
		fraction := strings.TrimRight(fmt.Sprintf(".%06d", n%1e6), "0.")
		parts = append(parts, fmt.Sprintf("%s%02d:%02d:%02d%s", sign(v.Microseconds), n/3600e6, n/60e6%60, n/1e6%60, fraction))
	}
	return append(b, strings.Join(parts, " ")...), ok
}

func decodeInterval(b, data []byte, _ *Style) ([]byte, error) {
	if len(data) != 16 {
		return nil, errBinary
	}
	return appendInterval(b, pgtype.Interval{
		Microseconds: int64(binary.BigEndian.Uint64(data)),
		Days:         int32(binary.BigEndian.Uint32(data[8:])),
		Months:       int32(binary.BigEndian.Uint32(data[12:])),
	})
}

// intervalPart matches a time, or a number and its unit.
var intervalPart = regexp.MustCompile(`^ *([+-]?)(?:(\d{1,9}):([0-5]?\d)(?::([0-5]?\d(?:\.\d+)?))?|(\d{1,18}(?:\.\d+)?) *([a-z]*))`)

// A unit is so many months, days and microseconds.
var units = map[string][3]int64{
	"year": {12, 0, 0}, "y": {12, 0, 0}, "month": {1, 0, 0}, "mon": {1, 0, 0},
	"week": {0, 7, 0}, "w": {0, 7, 0}, "day": {0, 1, 0}, "d": {0, 1, 0},
	"hour": {0, 0, 3600e6}, "hr": {0, 0, 3600e6}, "h": {0, 0, 3600e6},
	"minute": {0, 0, 60e6}, "min": {0, 0, 60e6}, "m": {0, 0, 60e6},
	"second": {0, 0, 1e6}, "sec": {0, 0, 1e6}, "s": {0, 0, 1e6},
	"millisecond": {0, 0, 1e3}, "ms": {0, 0, 1e3}, "microsecond": {0, 0, 1}, "us": {0, 0, 1},
}

// decodeIntervalText reads ISO 8601 and PostgreSQL's default style. It takes
// fractions only of units below a day, since months and days vary in length.
func decodeIntervalText(b, data []byte, _ *Style) ([]byte, error) {
	text := strings.ToLower(strings.Trim(string(data), spaces))
	if v, ok := parseInterval(text); ok {
		return appendInterval(b, v)
	}
	var total [3]big.Rat
	add := func(sign, amount string, unit [3]int64) {
		n, _ := new(big.Rat).SetString(sign + "0" + amount)
		for i := range total {
			total[i].Add(&total[i], new(big.Rat).Mul(n, big.NewRat(unit[i], 1)))
		}
	}
	const longest = 256
	for more := true; more; more = text != "" {
		m := intervalPart.FindStringSubmatch(text)
		if m == nil || len(text) > longest {
			return nil, errSyntax
		}
		text = text[len(m[0]):]
		unit, ok := units[m[6]]
		if !ok {
			unit, ok = units[strings.TrimSuffix(m[6], "s")]
		}
		switch {
		case m[2] != "":
			add(m[1], m[2], units["h"])
			add(m[1], m[3], units["m"])
			add(m[1], m[4], units["s"])
		case ok:
			add(m[1], m[5], unit)
		case m[6] == "" && text == "":
			add(m[1], m[5], units["s"])
		default:
			return nil, errSyntax
		}
	}
	var whole [3]int64
	for i, limit := range [...]int64{math.MaxInt32, math.MaxInt32, math.MaxInt64} {
		n, _ := new(big.Int).SetString(total[i].FloatString(0), 10)
		if i < 2 && !total[i].IsInt() {
			return nil, errSyntax
		} else if n.CmpAbs(big.NewInt(limit)) > 0 {
			return nil, errRange
		}
		whole[i] = n.Int64()
	}
	return appendInterval(b, pgtype.Interval{Months: int32(whole[0]), Days: int32(whole[1]), Microseconds: whole[2]})
}
