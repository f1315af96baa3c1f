package sqltext

import "strings"

// A Place says where in its statement a parameter stands, which tells how far
// to trust the type that Spanner infers for it.
type Place uint8

// The places. A parameter that stands in several has the last of this list.
const (
	Elsewhere Place = iota
	// Factor is beside * or /, where a fraction changes the operator's meaning.
	Factor
	// Paired is in arithmetic with another parameter, so nothing gives it a type.
	Paired
	// Direct is a whole cell of VALUES or IN, or is assigned to or compared with
	// a column.
	Direct
	// Tested is only before IS, as in $1 IS NULL, which takes any type.
	Tested
	// Optional is before IS, and also somewhere that may give it a type.
	Optional
)

// Places returns the place of each of s.Params.
func (s *Statement) Places() []Place {
	index := s.paramIndex()
	places := make([]Place, len(s.Params))
	tested, used := make([]bool, len(places)), make([]bool, len(places))
	var before, previous Token
	var lists []bool // for each open bracket, whether it holds cells
	inValues := false
	for c := newCursor(s); !c.done(); {
		t := c.take()
		switch n := nesting(t); {
		case n > 0:
			lists = append(lists, previous.Is("IN") || inValues && len(lists) == 0)
		case n < 0 && len(lists) > 0:
			lists = lists[:len(lists)-1]
		case t.Kind == Word && len(lists) == 0:
			inValues = t.Is("VALUES")
		case t.isPlaceholder():
			inList := len(lists) > 0 && lists[len(lists)-1]
			i := index[s.paramKey(t.Value())]
			if isTested(previous, c.token) {
				tested[i] = true
			} else {
				used[i], places[i] = true, max(places[i], place(before, previous, inList, c))
			}
		}
		if !t.isOneOf("<>=!") || !previous.isOneOf("<>=!") {
			before = previous
		}
		previous = t
	}
	for i := range places {
		if tested[i] && used[i] {
			places[i] = Optional
		} else if tested[i] {
			places[i] = Tested
		}
	}
	return places
}

// paramIndex maps the key of each parameter to its position in s.Params.
func (s *Statement) paramIndex() map[string]int {
	index := make(map[string]int, len(s.Params))
	for i, param := range s.Params {
		index[s.paramKey(param.Name)] = i
	}
	return index
}

// isTested reports whether the parameter between two tokens is all that IS tests.
func isTested(previous, next Token) bool {
	return next.Is("IS") && (previous.Kind != Symbol || previous.isOneOf("(,"))
}

// Substitute returns s with text in place of some placeholders, and the same
// Params. For each placeholder, text gets its position in Params and whether IS
// tests it there, and returns "" to keep it.
func (s *Statement) Substitute(text func(param int, tested bool) string) *Statement {
	index, copied := s.paramIndex(), 0
	var b strings.Builder
	var previous Token
	for c := newCursor(s); !c.done(); {
		t := c.take()
		if t.isPlaceholder() {
			if with := text(index[s.paramKey(t.Value())], isTested(previous, c.token)); with != "" {
				// A placeholder may touch the word before it.
				b.WriteString(s.SQL[copied:t.Pos] + " " + with)
				copied = t.end()
			}
		}
		previous = t
	}
	changed := *s
	changed.SQL = b.String() + s.SQL[copied:]
	return &changed
}

// place judges a parameter by the two tokens before it and those that follow.
func place(before, previous Token, inList bool, rest cursor) Place {
	const arithmetic = "+-*/%"
	next := rest.take()
	alone := next.Kind != Symbol || next.isOneOf(",)")
	switch {
	case inList && previous.isOneOf("(,") && next.isOneOf(",)"),
		alone && previous.isOneOf("<>=!") && before.isName():
		return Direct
	case previous.isOneOf(arithmetic) && before.isPlaceholder() && alone,
		next.isOneOf(arithmetic) && rest.token.isPlaceholder():
		return Paired
	case previous.isOneOf("*/"), next.isOneOf("*/"):
		return Factor
	}
	return Elsewhere
}

// isOneOf reports whether t is a symbol made of the given characters.
func (t Token) isOneOf(characters string) bool {
	return t.Kind == Symbol && strings.Trim(t.Text, characters) == ""
}

// isPlaceholder is for text that is ready to send. In PostgreSQL, a ? or @
// that is still there is an operator.
func (t Token) isPlaceholder() bool { return t.Kind == Parameter && (!t.pg || t.Text[0] == '$') }
