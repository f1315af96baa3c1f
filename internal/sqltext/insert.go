package sqltext

import (
	"slices"

	"github.com/spandrel/spandrel/dsn"
)

// An insert is the outline of INSERT ... VALUES.
type insert struct {
	table      Token // its alias, or the last part of its name
	columns    []Token
	columnsEnd int // where the list's closing parenthesis is
	// rows include their parentheses. With DEFAULT VALUES, those two words are the one row.
	rows          []span
	defaultValues bool
	defaults      []cell // those that are just DEFAULT, in order
	marks         []mark
	// returning is at the first item of the returning list, or done.
	returning cursor

	upsert   bool // OR UPDATE, OR IGNORE or ON CONFLICT
	ragged   bool // some row does not match the column list
	subquery bool
}

type cell struct {
	span
	row, column int
}

// An insertParser notes parameters and subqueries in all that it passes.
type insertParser struct {
	cursor
	insert
	statement *Statement
	args      map[string]int
}

// outline returns nil unless s is an INSERT of a list of rows, followed by
// nothing but a conflict clause and a returning list.
func (s *Statement) outline() *insert {
	if s.Verb != "INSERT" {
		return nil
	}
	p := &insertParser{cursor: newCursor(s), statement: s, args: make(map[string]int, len(s.Params))}
	p.marks = make([]mark, 0, len(s.Params))
	for _, param := range s.Params {
		p.args[s.paramKey(param.Name)] = param.Arg
	}
	if !p.head() || !p.values() || !p.tail() {
		return nil
	}
	return &p.insert
}

// paramKey is equal for a parameter's name on the wire and its name in the text.
func (s *Statement) paramKey(name string) string {
	if s.dialect != dsn.PostgreSQL {
		return nameKey(name, s.dialect)
	}
	for len(name) > 1 && (name[0] == 'p' || name[0] == '0') {
		name = name[1:]
	}
	return name
}

func (p *insertParser) head() bool {
	if p.skipHints(); !p.accept("INSERT") {
		return false
	}
	p.accept("OR")
	p.upsert = p.acceptOne("UPDATE", "IGNORE", "REPLACE")
	p.accept("INTO")
	path := p.path()
	if p.skipHints(); p.accept("AS") {
		path = p.path()
	}
	if path == nil {
		return false
	}
	p.table = path[len(path)-1]
	if !p.accept("(") {
		return true
	}
	for p.token.isName() {
		if p.columns = append(p.columns, p.take()); !p.accept(",") {
			break
		}
	}
	p.columnsEnd = p.token.Pos
	return p.accept(")")
}

func (p *insertParser) values() bool {
	if p.token.Is("DEFAULT") && p.columns == nil {
		start := p.take().Pos
		p.rows, p.defaultValues = []span{{start, p.token.end()}}, true
		return p.accept("VALUES")
	}
	if !p.accept("VALUES") {
		return false
	}
	for p.row() {
		if !p.accept(",") {
			return true
		}
	}
	return false
}

func (p *insertParser) row() bool {
	previous := p.take()
	if previous.punctuation() != '(' {
		return false
	}
	start, column := previous.Pos, 0
	for depth := 1; depth > 0; {
		if p.done() {
			return false
		}
		t := p.pass(previous)
		depth += nesting(t)
		switch {
		case depth != 1:
		case t.punctuation() == ',':
			column++
		case t.Is("DEFAULT") && (previous.Is("(") || previous.Is(",")) && (p.token.Is(")") || p.token.Is(",")):
			p.defaults = append(p.defaults, cell{span{t.Pos, t.end()}, len(p.rows), column})
		}
		previous = t
	}
	p.rows = append(p.rows, span{start, previous.end()})
	p.ragged = p.ragged || column+1 != len(p.columns)
	return previous.Is(")")
}

func nesting(t Token) int {
	switch t.punctuation() {
	case '(', '[', '{':
		return 1
	case ')', ']', '}':
		return -1
	}
	return 0
}

func (p *insertParser) tail() bool {
	switch {
	case p.accept("ON", "CONFLICT"):
		p.upsert = true
	case p.accept("THEN", "RETURN"), p.accept("RETURNING"):
		p.returning = p.cursor
	case !p.done():
		return false
	}
	for previous := (Token{}); !p.done(); {
		if previous = p.pass(previous); previous.Is("ASSERT_ROWS_MODIFIED") {
			return false // it counts the rows of the whole statement
		}
	}
	return true
}

func (p *insertParser) pass(previous Token) Token {
	t := p.take()
	switch t.Kind {
	case Parameter:
		if t.isPlaceholder() {
			p.marks = append(p.marks, mark{span{t.Pos, t.end()}, p.args[p.statement.paramKey(t.Value())]})
		}
	case Word:
		opens := previous.Is("(") || previous.Is("{")
		if t.Is("SELECT") || opens && slices.ContainsFunc([]string{"FROM", "TABLE", "GRAPH"}, t.Is) {
			p.subquery = true
		}
	}
	return t
}
