package dsn

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A field ties the text of a parameter to its place in a Config.
type field struct {
	kind Kind
	// set's error says what is wanted and never quotes the value, which may be a secret.
	set func(c *Config, text string) error
	// get returns text that set accepts if, and only if, the value is valid.
	// A value that is absent gives "".
	get  func(c *Config) string
	copy func(to, from *Config)
}

func newField[T any](kind Kind, at func(*Config) *T, parse func(string) (T, error), format func(T) string) field {
	return field{
		kind: kind,
		set: func(c *Config, text string) error {
			v, err := parse(text)
			if err == nil {
				*at(c) = v
			}
			return err
		},
		get:  func(c *Config) string { return format(*at(c)) },
		copy: func(to, from *Config) { *at(to) = *at(from) },
	}
}

// optional is a field whose zero value differs from its absence.
func optional[T any](kind Kind, at func(*Config) **T, parse func(string) (T, error), format func(T) string) field {
	return newField(kind, at,
		func(s string) (*T, error) {
			v, err := parse(s)
			return &v, err
		},
		func(v *T) string {
			if v == nil {
				return ""
			}
			return format(*v)
		})
}

// inert checks values as f does and keeps none.
func inert(f field) field {
	return field{
		kind: f.kind,
		set:  func(_ *Config, text string) error { return f.set(nil, text) },
		get:  func(*Config) string { return "" },
		copy: func(_, _ *Config) {},
	}
}

func nowhere[T any](*Config) *T { return new(T) }

func text(at func(*Config) *string, parse func(string) (string, error)) field {
	return newField(Text, at, parse, func(s string) string { return s })
}

func boolean(at func(*Config) *bool) field {
	return newField(Bool, at, parseBool, strconv.FormatBool)
}

func negated(at func(*Config) *bool) field {
	return newField(Bool, at,
		func(s string) (bool, error) {
			v, err := parseBool(s)
			return !v, err
		},
		func(v bool) string { return strconv.FormatBool(!v) })
}

func parseBool(s string) (bool, error) {
	switch fold(s) {
	case "true", "t", "on", "yes", "1":
		return true, nil
	case "false", "f", "off", "no", "0":
		return false, nil
	}
	return false, errors.New("want true or false")
}

func count(at func(*Config) *int, limit int) field {
	return newField(Int, at, upTo(limit), strconv.Itoa)
}

func upTo(limit int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSpace(s))
		if err != nil || n < 0 || n > limit {
			return 0, fmt.Errorf("want a whole number from 0 to %d", limit)
		}
		return n, nil
	}
}

func duration(at func(*Config) *time.Duration) field {
	return newField(Text, at, parseDuration, time.Duration.String)
}

// parseDuration reads Go's durations and PostgreSQL's: "1m30s", "5 min", and
// a bare number of milliseconds.
func parseDuration(s string) (time.Duration, error) {
	if isNull(s) {
		return 0, nil
	}
	s = strings.ToLower(strings.TrimSpace(s))
	unit := strings.TrimLeft(s, "+-0123456789.")
	number := s[:len(s)-len(unit)]
	switch unit = strings.TrimSpace(unit); {
	case unit == "":
		unit = "ms"
	case unit == "min":
		unit = "m"
	case unit[0] <= '9':
		number = "invalid" // "1 5s" is not fifteen seconds
	}
	d, err := time.ParseDuration(number + unit)
	if err != nil || d < 0 {
		return 0, errors.New("want a duration that is not negative, such as 500ms, 10s or 5m")
	}
	return d, nil
}

func isNull(s string) bool { return strings.EqualFold(strings.TrimSpace(s), "null") }

const unbounded = math.MaxInt32

// An enum lists the spellings of each value. The first is the one printed.
type enum[T comparable] []struct {
	value     T
	spellings []string
}

func (e enum[T]) field(at func(*Config) *T) field { return newField(Text, at, e.parse, e.name) }

func (e enum[T]) parse(s string) (T, error) {
	s = fold(s)
	var names []string
	for _, choice := range e {
		if slices.ContainsFunc(choice.spellings, func(name string) bool { return fold(name) == s }) {
			return choice.value, nil
		}
		names = append(names, choice.spellings[0])
	}
	var none T
	return none, fmt.Errorf("want one of %s", strings.Join(names, ", "))
}

func (e enum[T]) name(v T) string {
	for _, choice := range e {
		if choice.value == v {
			return choice.spellings[0]
		}
	}
	return fmt.Sprintf("%#v", v)
}

// fold drops what does not tell keys or keywords apart.
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(strings.TrimSpace(s)))
}
