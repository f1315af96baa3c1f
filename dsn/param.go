package dsn

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrUnknownKey is wrapped by the error for a key that names no parameter.
var ErrUnknownKey = errors.New("unknown parameter")

// A scope says where a parameter may be changed.
type scope uint8

const (
	startup    scope = iota // in the DSN
	connection              // in the DSN and by SET
	readOnly                // nowhere
)

// A param is one row of the table. A result, which only a connection knows,
// has no field.
type param struct {
	key string
	field
	// preset is the default, where that is not the field's zero value.
	preset string
	// aliasOf is the key under which the same field is formatted.
	aliasOf string
	secret  bool
	// dynamic marks what has a meaning only with dynamic_channels.
	dynamic bool
	doc     string

	scope scope
	zero  string // what get gives for the zero Config
}

// stored lists the parameters that together make up a Config, each field once.
var stored, byKey = index()

func index() (stored []*param, byKey map[string]*param) {
	byKey = map[string]*param{}
	for _, section := range sections {
		for _, p := range section.params {
			p.scope = section.scope
			byKey[fold(p.key)] = &p
			if p.get != nil && p.aliasOf == "" {
				p.zero = p.get(new(Config))
				stored = append(stored, &p)
			}
		}
	}
	return stored, byKey
}

func foldKey(key string) string { return strings.TrimPrefix(fold(key), "spanner.") }

// Canonical returns the main spelling of a key, or "" if it is unknown:
// isolation_level for both spanner.isolationLevel and transaction_isolation.
func Canonical(key string) string {
	if p := byKey[foldKey(key)]; p != nil {
		return p.main().key
	}
	return ""
}

func lookup(key string) (*param, error) {
	folded := foldKey(key)
	if p := byKey[folded]; p != nil {
		return p, nil
	}
	if !quotable(key) {
		return nil, fmt.Errorf("%w, with a name too long or odd to repeat", ErrUnknownKey)
	}
	var nearest string
	least := len(folded)/3 + 2
	for name, p := range byKey {
		d := distance(folded, name)
		if len(folded) > 3 && strings.Contains(name, folded) {
			d = min(d, 2)
		}
		if d < least || d == least && p.key < nearest {
			nearest, least = p.key, d
		}
	}
	if nearest == "" {
		return nil, fmt.Errorf("%w %q", ErrUnknownKey, key)
	}
	return nil, fmt.Errorf("%w %q; did you mean %s?", ErrUnknownKey, key, nearest)
}

// distance counts the single-byte edits between a and b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// quotable reports whether an error may repeat s. After a mistyped separator,
// any piece of a DSN can hold a secret.
func quotable(s string) bool { return len(s) <= 48 && madeOf(s, " _-+.") }

func (p *param) main() *param {
	if p.aliasOf != "" {
		return byKey[fold(p.aliasOf)]
	}
	return p
}

func (p *param) isSet(c *Config) bool {
	p = p.main()
	return p.get(c) != p.zero
}

func (p *param) assign(c *Config, value string) error {
	if p.scope == readOnly {
		return p.errReadOnly()
	}
	err := p.set(c, value)
	if err == nil {
		return nil
	}
	what := "value"
	if !p.secret && quotable(value) {
		what += " " + strconv.Quote(value)
	}
	return fmt.Errorf("invalid %s for %s: %w", what, p.key, err)
}

func (p *param) errReadOnly() error { return fmt.Errorf("%s is read-only: SHOW reads it", p.key) }
