package value

import (
	"cmp"
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/spanner"
)

const (
	secondsPerDay = 24 * 60 * 60
	// The first second of year 1 and the last of year 9999, in Unix time.
	firstSecond, lastSecond = -62135596800, 253402300799
)

var (
	errYear      = errors.New("its year is not between 1 and 9999")
	errDate      = errors.New("it is not a date of the form 2006-01-02")
	errTimestamp = errors.New("it is not a timestamp of the form 2006-01-02T15:04:05Z")
	errNoZone    = errors.New("it has no time zone, so it could mean several instants; add Z or an offset, or pass a time.Time")
	errTimeOfDay = errors.New("its time of day would be lost; use a midnight, or civil.DateOf")
	errInterval  = errors.New("it is not an ISO 8601 interval such as P1Y2M3DT4H5M6.5S")
)

func inYears(unix int64) bool { return firstSecond <= unix && unix <= lastSecond }

// pair reads two digits. It is negative if they are not digits.
func pair(hi, lo byte) int {
	if hi, lo = hi-'0', lo-'0'; hi > 9 || lo > 9 {
		return -1
	}
	return int(hi)*10 + int(lo)
}

// daysBefore counts the days of a common year before each month, and after the last.
var daysBefore = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// midnight returns the Unix time at which a date starts in UTC.
func midnight(b *[len(time.DateOnly)]byte) (unix int64, ok bool) {
	century, year, month, day := pair(b[0], b[1]), pair(b[2], b[3]), pair(b[5], b[6]), pair(b[8], b[9])
	if century|year < 0 || century|year == 0 || month < 1 || month > 12 || b[4] != '-' || b[7] != '-' {
		return 0, false
	}
	start, end := daysBefore[month-1], daysBefore[month]
	if leap := year%4 == 0 && (year != 0 || century%4 == 0); leap && month >= 2 {
		if end++; month > 2 {
			start++
		}
	}
	past := uint(century*100 + year - 1)
	days := int(past*365+past/4-past/100+past/400) + start + day - 1
	return firstSecond + int64(days)*secondsPerDay, day >= 1 && start+day <= end
}

// ParseDate reads a DATE as Spanner writes it, and returns its midnight in UTC.
func ParseDate(text []byte) (time.Time, bool) {
	if len(text) != len(time.DateOnly) {
		return time.Time{}, false
	}
	unix, ok := midnight((*[len(time.DateOnly)]byte)(text))
	return time.Unix(unix, 0).UTC(), ok
}

// ParseTimestamp reads a TIMESTAMP as Spanner writes it.
func ParseTimestamp(b []byte) (time.Time, bool) {
	const fixed = len("2006-01-02T15:04:05")
	if len(b) <= fixed || b[10] != 'T' || b[13] != ':' || b[16] != ':' || b[len(b)-1] != 'Z' {
		return time.Time{}, false
	}
	unix, ok := midnight((*[len(time.DateOnly)]byte)(b))
	hour, minute, second := pair(b[11], b[12]), pair(b[14], b[15]), pair(b[17], b[18])
	ok = ok && uint(hour) < 24 && uint(minute) < 60 && uint(second) < 60
	var nanos int64
	if fraction := b[fixed : len(b)-1]; len(fraction) > 0 {
		var digits bool
		nanos, digits = ParseInt(fraction[1:])
		if !digits || fraction[0] != '.' || fraction[1] == '-' || len(fraction) > len(".999999999") {
			return time.Time{}, false
		}
		nanos *= nanosPerDigit[len(fraction)-2]
	}
	return time.Unix(unix+int64(hour*3600+minute*60+second), nanos).UTC(), ok
}

var nanosPerDigit = [...]int64{1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// timeText matches a date, perhaps with a time and a zone, as people and
// programs write them. time.Time.String adds the zone's name after its offset.
var timeText = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d{1,9}0*)?)? ?(?:(Z|UTC|GMT)|([+-]\d\d)(?::?(\d\d))?(?: [A-Z]{3,5})?)?)?$`)

// textToTime parses text meant for a DATE or TIMESTAMP. Only a date can do
// without a zone.
func textToTime(text string, as *Type) (time.Time, error) {
	invalid := errTimestamp
	if as.Code == codeDate {
		invalid = errDate
	}
	m := timeText.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return time.Time{}, invalid
	}
	date, clock, seconds, utc, zoneHours, zoneMinutes := m[1], m[2], m[3], m[4], m[5], m[6]
	t, err := time.Parse(time.RFC3339, date+"T"+cmp.Or(clock, "00:00")+cmp.Or(seconds, ":00")+cmp.Or(zoneHours, "+00")+":"+cmp.Or(zoneMinutes, "00"))
	switch {
	case err != nil:
		return t, invalid
	case utc == "" && zoneHours == "" && as.Code != codeDate:
		return t, errNoZone
	}
	return t, nil
}

// zoneless matches all that GoogleSQL reads as a TIMESTAMP in its default zone.
var zoneless = regexp.MustCompile(`^\d{4,5}-\d\d?-\d\d?(?:[Tt ]+\d\d?:\d\d?(?::\d\d?(?:\.\d*)?)?)?$`)

// matchesTime reports whether pattern, which starts with a date, matches text.
func matchesTime(pattern *regexp.Regexp, text string) bool {
	// Every string argument comes here, so rule most out at a glance.
	text = strings.TrimSpace(text)
	return len(text) >= len("2006-1-2") && (text[4] == '-' || text[5] == '-') && text[0]-'0' <= 9 && pattern.MatchString(text)
}

// Nine digits of years, months or days pass Spanner's range, and fit an int64.
var intervalText = regexp.MustCompile(`(?i)^P(?:([+-]?\d{1,9})Y)?(?:([+-]?\d{1,9})M)?(?:([+-]?\d{1,9})W)?(?:([+-]?\d{1,9})D)?` +
	`(?:T(?:([+-]?\d{1,18})H)?(?:([+-]?\d{1,18})M)?(?:([+-]?(?:\d{1,18}(?:[.,]\d{1,9})?|[.,]\d{1,9}))S)?)?$`)

// ParseInterval reads an interval in ISO 8601 form. Unlike spanner.ParseInterval,
// it refuses a part that overflows.
func ParseInterval(text string) (spanner.Interval, error) {
	m := intervalText.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil || strings.Join(m[1:], "") == "" {
		return spanner.Interval{}, errInterval
	}
	part := func(i int) int64 {
		n, _ := strconv.ParseInt(m[i], 10, 64) // An absent part is zero.
		return n
	}
	months, days := 12*part(1)+part(2), 7*part(3)+part(4)
	if months != int64(int32(months)) || days != int64(int32(days)) {
		return spanner.Interval{}, errRange
	}
	whole, fraction, _ := strings.Cut(strings.Replace(m[7], ",", ".", 1), ".")
	nanos, _ := new(big.Int).SetString(whole+(fraction + "000000000")[:9], 10)
	nanos.Add(nanos, new(big.Int).Mul(big.NewInt(part(5)), big.NewInt(int64(time.Hour))))
	nanos.Add(nanos, new(big.Int).Mul(big.NewInt(part(6)), big.NewInt(int64(time.Minute))))
	return spanner.Interval{Months: int32(months), Days: int32(days), Nanos: nanos}, nil
}

func formatDuration(d time.Duration) string {
	return spanner.Interval{Nanos: big.NewInt(int64(d))}.String()
}

// intervalToDuration counts a day as 24 hours, as Spanner's arithmetic does.
func intervalToDuration(text string) (int64, error) {
	v, err := ParseInterval(text)
	if err != nil {
		return 0, err
	}
	if v.Months != 0 {
		return 0, errors.New("a month has no fixed length; scan into a spanner.Interval")
	}
	v.Nanos.Add(v.Nanos, new(big.Int).Mul(big.NewInt(int64(v.Days)), big.NewInt(int64(24*time.Hour))))
	if !v.Nanos.IsInt64() {
		return 0, errRange
	}
	return v.Nanos.Int64(), nil
}
