package gormspanner

import (
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// A template is an expression of an ON CONFLICT clause, cut where it refers to
// the new row. Each piece is a keyword, a parameter or a newValue.
type template []any

// A newValue stands for the new row's value in the column that it names.
type newValue string

// conditions is a WHERE clause without its first word.
type conditions clause.Where

func (c conditions) Build(b clause.Builder) { clause.Where(c).Build(b) }

// A reference reports the column if tokens start with a reference to the new
// row, and how many tokens that takes.
type reference func(tokens []sqltext.Token) (column string, length int)

// excluded finds excluded.name, and MySQL's VALUES(name), which GORM's manual uses.
func (in *insertion) excluded(tokens []sqltext.Token) (string, int) {
	switch column := in.nameOf(at(tokens, 2)); {
	case column == "":
	case in.nameOf(tokens[0]) == "excluded" && tokens[1].Is("."):
		return column, 3
	case tokens[0].Is("VALUES") && tokens[1].Is("(") && at(tokens, 3).Is(")"):
		return column, 4
	}
	return "", 0
}

// anyColumn finds the name of an inserted column, with or without its table.
func (in *insertion) anyColumn(tokens []sqltext.Token) (string, int) {
	length := 1
	if at(tokens, 1).Is(".") {
		length = 3
	}
	column := in.nameOf(at(tokens, length-1))
	if _, ok := in.column[column]; !ok && fieldOf(in.db.Statement.Schema, column) == nil {
		return "", 0
	}
	return column, length
}

func (in *insertion) newTemplate(expression any, find reference) template {
	stmt := scratch(in.db)
	write(stmt, expression)
	_ = in.db.AddError(stmt.Error)
	text, vars := stmt.SQL.String(), stmt.Vars

	var pieces template
	tokens, copied := slices.Collect(sqltext.Tokens(text, in.dialect)), 0
	for len(tokens) > 0 {
		var piece any
		column, length := find(tokens)
		switch {
		case length > 0:
			piece = newValue(column)
		case tokens[0].Text == "?" && len(vars) > 0:
			piece, vars, length = parameter{vars[0]}, vars[1:], 1
		default:
			tokens = tokens[1:]
			continue
		}
		if before := text[copied:tokens[0].Pos]; before != "" {
			pieces = append(pieces, keyword(before))
		}
		last := tokens[length-1]
		pieces, copied, tokens = append(pieces, piece), last.Pos+len(last.Text), tokens[length:]
	}
	if copied < len(text) {
		// The line break ends a comment, which would swallow the WHERE clause.
		pieces = append(pieces, keyword(text[copied:]+"\n"))
	}
	return pieces
}

// fill writes a template with the values of one row.
func (in *insertion) fill(stmt *gorm.Statement, t template, row int) {
	for _, piece := range t {
		column, ok := piece.(newValue)
		if !ok {
			write(stmt, piece)
			continue
		}
		switch cell := in.cell(row, string(column)); {
		case isDefault(cell):
			_ = stmt.AddError(errmap.New(errmap.ErrUnsupported,
				"clause.OnConflict uses the new row's %s, for which the row has no value: check the name, or give it one", column))
		case len(t) == 1:
			write(stmt, cell)
		default:
			write(stmt, keyword("("), cell, keyword(")"))
		}
	}
}
