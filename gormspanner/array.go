package gormspanner

import (
	"database/sql/driver"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/internal/sqltext"
)

// An Array is a slice that GORM treats as one value. As a field it is an array
// column and needs no tag. As an argument it is an array parameter:
//
//	db.Where("id IN UNNEST(?)", gormspanner.Array[int64]{1, 2})
//
// A nil Array is NULL. For elements that may be NULL, let T be a pointer.
type Array[T any] []T

// GormDataType implements schema.GormDataTypeInterface.
func (Array[T]) GormDataType() string { return arrayOfElement }

// Value implements driver.Valuer, which keeps GORM from spreading the slice into a list.
func (a Array[T]) Value() (driver.Value, error) { return []T(a), nil }

// A parameter is a value that reaches the driver whole.
type parameter struct{ value any }

func (p parameter) Build(b clause.Builder) {
	if stmt, ok := b.(*gorm.Statement); ok {
		stmt.Vars = append(stmt.Vars, p.value)
	}
	_ = b.WriteByte('?')
}

// manyParameters is when lists become arrays. Spanner takes 950 parameters in
// a statement, and preloading has one for each parent.
const manyParameters = 256

func (d *dialector) buildWhere(c clause.Clause, stmt *gorm.Statement) {
	start, bound := stmt.SQL.Len(), len(stmt.Vars)
	c.Build(stmt)
	if len(stmt.Vars) <= manyParameters {
		return
	}
	text := stmt.SQL.String()
	where, vars := d.collapseLists(text[start:], stmt.Vars[bound:])
	stmt.SQL.Reset()
	stmt.SQL.WriteString(text[:start] + where)
	stmt.Vars = append(stmt.Vars[:bound:bound], vars...)
}

// collapseLists turns each IN (?, ?, ...) into a test against one array.
func (d *dialector) collapseLists(sql string, vars []any) (string, []any) {
	tokens := slices.Collect(sqltext.Tokens(sql, d.dialect))
	var (
		out     strings.Builder
		outVars []any
		copied  int // bytes of sql
	)
	for i := 0; i < len(tokens); i++ {
		if tokens[i].Text == "?" && len(vars) > 0 {
			outVars, vars = append(outVars, vars[0]), vars[1:]
		}
		n := listLength(tokens[i:])
		if n < 2 || n > len(vars) {
			continue
		}
		start, test := tokens[i].Pos, d.pick("IN UNNEST(?)", "= ANY(?)")
		if d.postgres() && i > 0 && tokens[i-1].Is("NOT") {
			start, test = tokens[i-1].Pos, "<> ALL(?)"
		}
		out.WriteString(sql[copied:start] + test)
		outVars, vars = append(outVars, slices.Clone(vars[:n])), vars[n:]
		i += 2*n + 1
		copied = tokens[i].Pos + 1
	}
	return out.String() + sql[copied:], append(outVars, vars...)
}

// listLength counts the placeholders if tokens start with IN (?, ?, ...).
func listLength(tokens []sqltext.Token) int {
	if !tokens[0].Is("IN") || !at(tokens, 1).Is("(") {
		return 0
	}
	for n := 1; at(tokens, 2*n).Text == "?"; n++ {
		if next := at(tokens, 2*n+1); next.Is(")") {
			return n
		} else if !next.Is(",") {
			break
		}
	}
	return 0
}

// at returns a token, or the zero token beyond either end.
func at(tokens []sqltext.Token, i int) sqltext.Token {
	if i < 0 || i >= len(tokens) {
		return sqltext.Token{}
	}
	return tokens[i]
}

// nameOf returns the name that a token stands for, or "".
func (d *dialector) nameOf(t sqltext.Token) string {
	switch t.Kind {
	case sqltext.Word:
		return strings.ToLower(t.Text)
	case sqltext.QuotedName:
		return d.fold(t.Value())
	default:
		return ""
	}
}
