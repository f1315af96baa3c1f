package engine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// generated says which result columns of an INSERT hold values that Spanner chose.
type generated struct {
	of      *stream.Columns
	columns []int
	rows    int
}

// A pin lets a replay insert the same keys as the first attempt did.
type pin struct {
	binding
	columns []pinnedColumn
	rows    int
}

type pinnedColumn struct {
	name   string
	values []value.Arg
}

// pin keeps the generated values among the rows that w returned.
func (w *write) pin(rows []byte) {
	columns := w.outcome.Columns()
	g := w.statement.generated.Load()
	if g == nil || !g.of.Equal(columns) {
		g = &generated{of: columns}
		g.columns, g.rows = w.statement.Generated(columns.Names)
		w.statement.generated.Store(g)
	}
	if g.columns == nil {
		return
	}
	p := &pin{binding: w.binding, columns: make([]pinnedColumn, len(g.columns))}
	// The rows were read once already.
	_ = eachRow(stream.Static(columns, rows), func(row []wire.Cell) {
		p.rows++
		for i, at := range g.columns {
			p.columns[i] = pinnedColumn{columns.Names[at], append(p.columns[i].values, value.Raw(columns.Types[at], row[at]))}
		}
	})
	if p.rows == g.rows {
		p.detach()
		w.outcome.Pin = p.statements
	}
}

var word = regexp.MustCompile(`\w+`)

// drop forgets the column that Spanner refused a value for, such as a computed
// one. Its message ends with that name, before it quotes the statement.
func (p *pin) drop(rejected error) bool {
	message, _, _ := strings.Cut(errmap.From(rejected).Message, " [at ")
	message, _, _ = strings.Cut(message, "\n")
	for _, name := range slices.Backward(word.FindAllString(message, -1)) {
		if i := slices.IndexFunc(p.columns, func(c pinnedColumn) bool { return c.name == name }); i >= 0 {
			p.columns = slices.Delete(p.columns, i, i+1)
			return true
		}
	}
	return false
}

// statements implements txn.Outcome.Pin.
func (p *pin) statements(rejected error) []wire.Statement {
	if rejected != nil && !p.drop(rejected) || len(p.columns) == 0 {
		return nil
	}
	names := make([]string, len(p.columns))
	for i, column := range p.columns {
		names[i] = column.name
	}
	first, own := 0, map[int]int{}
	for i, param := range p.statement.Params {
		first, own[param.Arg] = max(first, param.Arg+1), i
	}
	pinned := p.statement.Pin(names, first)
	parts := []*sqltext.Statement{pinned}
	if len(pinned.Params) > MaxParams {
		parts = pinned.Split(MaxParams)
	}

	var statements []wire.Statement
	for _, part := range parts {
		s := wire.Statement{SQL: part.SQL}
		for _, param := range part.Params {
			// Each value has been encoded before, so none fails.
			if n := param.Arg - first; n < 0 {
				_ = p.add(&s.Params, param.Name, own[param.Arg])
			} else {
				arg := &p.columns[n%len(names)].values[n/len(names)]
				_ = addParam(&s.Params, param.Name, arg, arg.Type)
			}
		}
		statements = append(statements, s)
	}
	return statements
}
