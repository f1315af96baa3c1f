// Package params holds the run-time parameters that only PostgreSQL has, such as
// DateStyle. Those that shape Spanner's work belong to the engine.
//
// A value is accepted only if the server then behaves as PostgreSQL would with it.
package params

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// Version is the release of PostgreSQL that the server reports.
const Version = "14.1"

// The limits on what one connection may store.
const maxChanged, maxValue = 256, 8192

// Values are the parameters of one connection. They never change, so keeping a
// pointer is all that a savepoint needs.
type Values struct {
	Style   pgvalue.Style
	changed map[string]string
}

// Defaults are the values of a client that sets none.
var Defaults = &Values{Style: pgvalue.Style{Zone: time.UTC, FloatDigits: 1}}

// Owns reports whether a name in lower case is one of this package's. As in
// PostgreSQL, an application may invent a name that has a dot.
func Owns(key string) bool {
	return table[key] != nil || strings.Contains(key, ".") && !strings.HasPrefix(key, "spanner.") && dsn.Canonical(key) == ""
}

// Get returns a parameter's name as PostgreSQL spells it, and its value.
func (v *Values) Get(key string) (name, text string, ok bool) {
	name = key
	text, ok = v.changed[key]
	if p := table[key]; p != nil {
		if name = p.name; !ok {
			text, ok = p.preset, true
		}
	}
	return name, text, ok
}

// With returns v with one parameter changed.
func (v *Values) With(key, text string) (*Values, error) {
	next := &Values{Style: v.Style}
	switch p := table[key]; {
	case len(key)+len(text) > maxValue || len(v.changed) >= maxChanged && v.changed[key] == "":
		return nil, pgerr.New(pgerr.Limit, "a connection may set %d parameters of %d bytes each", maxChanged, maxValue)
	case p == nil:
	case p.set == nil:
		return nil, pgerr.New(pgerr.FixedParameter, "parameter %q cannot be changed", p.name)
	default:
		canonical, ok := p.set(text, &next.Style)
		if !ok {
			return nil, pgerr.New(pgerr.BadParameter, "invalid value for parameter %q: %s", p.name, pgerr.Quote(text)).WithHint("%s", p.hint)
		}
		text = canonical
	}
	next.changed = map[string]string{}
	maps.Copy(next.changed, v.changed)
	next.changed[key] = text
	return next, nil
}

// Reset returns v with one parameter as it is in initial.
func (v *Values) Reset(key string, initial *Values) (*Values, error) {
	_, text, _ := initial.Get(key)
	next, err := v.With(key, text)
	if err == nil && key == "datestyle" {
		next.Style.Order = initial.Style.Order
	}
	return next, err
}

// All yields the name and value of every built-in parameter, in order.
func (v *Values) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, key := range slices.Sorted(maps.Keys(table)) {
			if name, text, _ := v.Get(key); !yield(name, text) {
				return
			}
		}
	}
}

// Report yields the parameters that a client must be told of, if they differ
// from those that it was last told, which are nil at first.
func (v *Values) Report(told *Values) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for key, p := range table {
			name, text, _ := v.Get(key)
			if told != nil {
				if _, old, _ := told.Get(key); old == text {
					continue
				}
			}
			if p.reported && !yield(name, text) {
				return
			}
		}
	}
}
