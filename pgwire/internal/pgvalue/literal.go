package pgvalue

import (
	"regexp"
	"strings"
	"time"

	"github.com/spandrel/spandrel/internal/wire"
)

const monthName = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}`

var (
	// exactMoment means the same in every zone and order of date.
	exactMoment = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d*)?)? ?(?:Z|[+-]\d\d(?::?\d\d){0,2})$`)
	// looseMoment takes more than parseMoment does, because so does Spanner. It
	// leaves out most of what passes for a number or a version.
	looseMoment = regexp.MustCompile(`(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(?:` +
		`\d{1,4}[-/ ]\d\d?[-/ ]\d{1,4}|\d{4}\.\d\d?\.\d\d?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d|` +
		`(?:19|2\d)\d\d(?:0[1-9]|1[0-2])[0-3]\d|` +
		monthName + `[-/., ]+\d\d?[-/., ]+(?:[\d:]+ +)?\d{1,4}|\d{1,4}[-/., ]*` + monthName + `[-/., ]*\d{1,4}` +
		`)(?:[\s,T+-][\w\s:./+-]*)?$`)
)

// IsExact reports whether text is an ISO timestamp with an offset.
func IsExact(text string) bool { return exactMoment.MatchString(text) }

// MayNeedStyle reports whether text looks like a date or timestamp whose meaning
// depends on a [Style], or like an array that has one.
func MayNeedStyle(text string) bool {
	const shortest, longest = 5, 80
	loose := func(text string) bool {
		return shortest <= len(text) && len(text) <= longest && looseMoment.MatchString(text) && !IsExact(text)
	}
	elements, array := strings.CutPrefix(strings.TrimLeft(text, spaces), "{")
	if !array {
		return loose(text)
	}
	for rest := []byte(elements); len(rest) > 0; rest = rest[1:] {
		var element []byte
		var ok bool
		if element, rest, ok = cutElement([]byte{}, rest); !ok {
			return false
		} else if loose(string(element)) {
			return true
		}
	}
	return false
}

// Exact reads text in style s, and returns it in a form that needs no style.
func (in Input) Exact(text string, s *Style) (string, error) {
	decode := in.kind.fromText
	if in.Type.Elem != nil {
		decode = in.kind.decodeArrayText
	}
	b, err := decode(nil, []byte(text), s)
	if err != nil {
		return "", in.kind.explain(err, []byte(text))
	}
	var c wire.Cell
	if err := c.Parse(b); err != nil {
		return "", err
	}
	b, _ = NewEncoder(in.Type, false)(nil, c, &Style{Zone: time.UTC}) // The cell is of its type.
	return string(b), nil
}
