package syntax

import (
	"strings"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// A Literal is a string that may be a date or timestamp whose meaning depends on
// the client's TimeZone or DateStyle.
type Literal struct {
	sqltext.Token
	// Type is nil unless the statement's text gives it.
	Type *value.Type
}

// IsDated reports whether t is date or timestamptz, or an array of one of them.
func IsDated(t *value.Type) bool {
	if t != nil && t.Elem != nil {
		t = t.Elem
	}
	return t == value.Date || t == value.Timestamp
}

// DateLiterals returns the Literals of sql, in order.
func DateLiterals(sql string) (found []Literal) {
	if !strings.ContainsAny(sql, "'$") {
		return nil
	}
	// The window has the token in hand at w[4]. Column is the type that was last
	// named at each depth of parentheses, since the last comma there.
	var w [7]sqltext.Token
	column := []*value.Type{nil}
	slide := func(next sqltext.Token) {
		copy(w[:], w[1:])
		w[6] = next
		switch t, top := w[4], len(column)-1; {
		case t.Is("("):
			column = append(column, nil)
		case t.Is(")") && top > 0:
			column = column[:top]
		case t.Is(","), t.Is("SET"):
			column[top] = nil
		case t.Kind != sqltext.String:
			if named := typeNamed(t); named != nil {
				column[top] = named
			}
		default:
			if l, ok := literalAt(&w, column[top]); ok {
				found = append(found, l)
			}
		}
	}
	for t := range sqltext.Tokens(sql, dsn.PostgreSQL) {
		slide(t)
	}
	slide(sqltext.Token{})
	slide(sqltext.Token{})
	return found
}

func literalAt(w *[7]sqltext.Token, column *value.Type) (Literal, bool) {
	l, text := Literal{Token: w[4]}, w[4].Value()
	switch {
	case w[3].Is("ZONE") && w[1].Is("WITH"):
		l.Type = value.Timestamp
	case typeNamed(w[3]) != nil:
		l.Type = typeNamed(w[3])
	case w[5].Is("::"), w[5].Is("AS") && w[2].Is("CAST"):
		l.Type = typeNamed(w[6])
	case w[3].Is("DEFAULT"):
		l.Type = column
	}
	switch {
	case l.Type != nil && !IsDated(l.Type):
		return l, false
	case l.Type != nil && strings.HasPrefix(strings.TrimSpace(text), "{"):
		l.Type = value.ArrayOf(l.Type)
	case l.Type != nil:
		return l, strings.ContainsAny(text, "0123456789") && !pgvalue.IsExact(text)
	}
	return l, pgvalue.MayNeedStyle(text)
}

// typeNamed returns the type whose name starts with t, or nil. It knows only
// those that a date may be written as.
func typeNamed(t sqltext.Token) *value.Type {
	switch {
	case t.Is("timestamptz"), t.Is("timestamp"):
		return value.Timestamp
	case t.Is("date"):
		return value.Date
	case t.Is("text"), t.Is("varchar"), t.Is("character"), t.Is("varying"):
		return value.String
	case t.Is("interval"):
		return value.Interval
	}
	return nil
}

// Replace returns sql with text in place of each of its literals.
func Replace(sql string, literals []Literal, text func(i int) string) string {
	var b strings.Builder
	copied := 0
	for i, l := range literals {
		b.WriteString(sql[copied:l.Pos])
		b.WriteString(text(i))
		copied = l.Pos + len(l.Text)
	}
	return b.String() + sql[copied:]
}
