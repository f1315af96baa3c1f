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
)

// Places returns the place of each of s.Params.
func (s *Statement) Places() []Place {
	index := make(map[string]int, len(s.Params))
	for i, param := range s.Params {
		index[s.paramKey(param.Name)] = i
	}
	places := make([]Place, len(s.Params))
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
			places[i] = max(places[i], place(before, previous, inList, c))
		}
		if !t.isOneOf("<>=!") || !previous.isOneOf("<>=!") {
			before = previous
		}
		previous = t
	}
	return places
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
