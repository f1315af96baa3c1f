package pgvalue

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The server may run in an image that has no zone files.

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// A moment is a date and time as written.
type moment struct {
	day   time.Time // midnight in UTC
	clock time.Duration
	zone  *time.Location
}

var (
	// The three parts of a date, of which one may be the name of a month.
	datePattern = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?` +
		`(?:(\d{4})(\d\d)(\d\d)|(\d{1,6}|[a-z]{3,9})(?:[-/.]|,? +)(\d\d?|[a-z]{3,9})(?:[-/.]|,? +)(\d{1,4}))`)
	// What may follow: a time, and an offset or a zone. Go writes both of those.
	clockPattern = regexp.MustCompile(`(?i)^(?:(?:T|,? +)(\d\d?):(\d\d?)(?::(\d\d?)(\.\d*)?)? *([ap]m\b)?)?` +
		` *(?:([+-])(\d\d?)(?::?(\d\d)(?::(\d\d))?)?(?: [a-z]{3,5})?|([a-z][\w/+-]*))?$`)
)

// number reads digits that a pattern has matched. None are zero.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func parseMoment(text string, s *Style) (m moment, err error) {
	text = strings.Trim(text, spaces)
	switch lower := strings.ToLower(text); {
	case lower == "epoch":
		return moment{day: time.Unix(0, 0).UTC(), zone: time.UTC}, nil
	case lower == "now":
		return parseMoment(time.Now().In(s.Zone).Format(time.RFC3339Nano), s)
	case strings.HasSuffix(lower, "infinity"), strings.HasSuffix(lower, " bc"):
		return m, errYears()
	}
	date := datePattern.FindStringSubmatch(text)
	if date == nil {
		return m, errSyntax
	}
	parts := clockPattern.FindStringSubmatch(text[len(date[0]):])
	if parts == nil {
		return m, errSyntax
	}
	if m.day, err = parseDay(text, cmp.Or(date[1], date[4]), cmp.Or(date[2], date[5]), cmp.Or(date[3], date[6]), s.Order); err != nil {
		return m, err
	}

	hour, minute, second := number(parts[1]), number(parts[2]), number(parts[3])
	fraction, _ := strconv.ParseFloat("0"+parts[4], 64)
	if half := strings.ToLower(parts[5]); half != "" {
		if hour > 12 {
			return m, errField(text)
		}
		if hour %= 12; half == "pm" {
			hour += 12
		}
	}
	m.clock = time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(math.RoundToEven(fraction*1e6))*time.Microsecond
	if minute > 59 || second > 60 || m.clock > 24*time.Hour {
		return m, errField(text)
	}

	switch sign, name := parts[6], parts[10]; {
	case sign != "":
		hours, minutes, seconds := number(parts[7]), number(parts[8]), number(parts[9])
		if hours > 15 || minutes > 59 || seconds > 59 {
			return m, errField(text)
		}
		m.zone = time.FixedZone("", number(sign+"1")*(hours*3600+minutes*60+seconds))
	case name == "":
		m.zone = s.Zone
	default:
		// An abbreviation such as IST or CST names different zones in different countries.
		if m.zone = LoadZone(name); m.zone == nil || m.zone != time.UTC && !strings.Contains(name, "/") {
			return m, pgerr.New(pgerr.BadDatetime, "time zone %s is not recognized in %s", pgerr.Quote(name), pgerr.Quote(text)).
				WithHint("Write an offset such as -05, or a full name such as America/New_York.")
		}
	}
	return m, nil
}

func errField(text string) *pgerr.Error {
	return pgerr.New(pgerr.DatetimeOutOfRange, "date/time field value out of range: %s", pgerr.Quote(text))
}

// monthNumber returns the month that a name stands for, or zero.
func monthNumber(name string) int {
	for m := time.January; m <= time.December; m++ {
		if full := m.String(); strings.EqualFold(name, full) || strings.EqualFold(name, full[:3]) || m == time.September && strings.EqualFold(name, "sept") {
			return int(m)
		}
	}
	return 0
}

// parseDay finds the year, month and day among the three parts of a date.
func parseDay(text, first, second, third, order string) (time.Time, error) {
	const orderHint = "Say which comes first: SET DateStyle = 'ISO, DMY' or 'ISO, MDY'."
	named := func(part string) bool { return part[0] > '9' }
	year, month, day := third, first, second
	switch {
	case named(first):
	case len(first) > 2:
		year, month, day = first, second, third
	case named(second), order == "DMY":
		month, day = second, first
	case len(third) > 2 && (order == "YMD" || order == "" && number(first) != number(second) && max(number(first), number(second)) <= 12):
		return time.Time{}, pgerr.New(pgerr.BadDatetime, "date %s is ambiguous: the day or the month may come first", pgerr.Quote(text)).WithHint(orderHint)
	}
	m := number(month)
	if named(month) {
		m = monthNumber(month)
	}
	switch {
	case named(day) || named(month) && m == 0:
		return time.Time{}, errSyntax
	case len(year) < 4:
		return time.Time{}, pgerr.New(pgerr.BadDatetime, "date %s is ambiguous: it has no year of four digits", pgerr.Quote(text)).WithHint("Write it as 2024-12-31.")
	}
	t := time.Date(number(year), time.Month(m), number(day), 0, 0, 0, 0, time.UTC)
	if int(t.Month()) != m || t.Day() != number(day) {
		e := errField(text)
		if m > 12 && len(first) <= 2 {
			e.Hint = orderHint
		}
		return t, e
	}
	return t, nil
}

var zones, _ = lru.New[string, *time.Location](128) // New fails only for a size below 1.

// LoadZone returns the zone that has an IANA name, or nil. Every name of UTC gives [time.UTC].
func LoadZone(name string) *time.Location {
	switch strings.ToUpper(name) {
	case "Z", "UTC", "GMT", "UCT", "ZULU", "ETC/UTC", "ETC/GMT":
		return time.UTC
	case "", "LOCAL":
		return nil
	}
	zone, ok := zones.Get(name)
	if !ok {
		var err error
		if zone, err = time.LoadLocation(name); err != nil {
			return nil
		}
		zones.Add(name, zone)
	}
	return zone
}
