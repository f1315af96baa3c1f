package spandrel

import (
	"context"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// A Mutation is a write that needs no SQL. Its values are those that a
// statement takes as arguments, and [Apply] reads them.
type Mutation struct {
	op      wire.Op
	table   string
	columns []string
	rows    [][]any // or keys, or the two ends of keys
	keys    *KeyRange
	all     bool
}

// Insert adds rows, and fails if one exists.
func Insert(table string, columns []string, rows ...[]any) Mutation {
	return Mutation{op: wire.Insert, table: table, columns: columns, rows: rows}
}

// Update changes the given columns of rows, and fails if one does not exist.
func Update(table string, columns []string, rows ...[]any) Mutation {
	return Mutation{op: wire.Update, table: table, columns: columns, rows: rows}
}

// Upsert adds rows, or changes the given columns of those that exist.
func Upsert(table string, columns []string, rows ...[]any) Mutation {
	return Mutation{op: wire.Upsert, table: table, columns: columns, rows: rows}
}

// Replace adds rows, after deleting those that exist.
func Replace(table string, columns []string, rows ...[]any) Mutation {
	return Mutation{op: wire.Replace, table: table, columns: columns, rows: rows}
}

// A Key has a value for each column of a primary key.
type Key = []any

// Delete removes the rows that have these keys, if they exist.
func Delete(table string, keys ...Key) Mutation {
	return Mutation{op: wire.Delete, table: table, rows: keys}
}

// A KeyRange is the keys from Start up to but not including End, unless its
// flags say otherwise. Either end may be the first columns of a key, so one
// with IncludeEnd and the same prefix at both ends is all keys with that prefix.
type KeyRange struct {
	Start, End               Key
	ExcludeStart, IncludeEnd bool
}

// DeleteRange removes the rows whose keys are in a range.
func DeleteRange(table string, keys KeyRange) Mutation {
	return Mutation{op: wire.Delete, table: table, rows: []Key{keys.Start, keys.End}, keys: &keys}
}

// DeleteAll removes every row of a table.
func DeleteAll(table string) Mutation { return Mutation{op: wire.Delete, table: table, all: true} }

// Apply commits mutations, in order and atomically. In a transaction it keeps
// them for the commit: they are applied after its statements, which do not see
// them, and a violated constraint is an error of Commit.
func Apply(ctx context.Context, db Execer, mutations ...Mutation) error {
	return perform(ctx, db, "Apply", func(ctx context.Context, c *engine.Conn, dialect dsn.Dialect) (err error) {
		bound := make([]engine.Mutation, len(mutations))
		for i := range mutations {
			if bound[i], err = mutations[i].bind(dialect); err != nil {
				return errmap.From(err).Explain("mutation %d, of table %q", i+1, mutations[i].table)
			}
		}
		return c.Apply(ctx, bound)
	})
}

func (m *Mutation) bind(dialect dsn.Dialect) (bound engine.Mutation, err error) {
	bound = engine.Mutation{Op: m.op, Table: m.table, Columns: m.columns, All: m.all, Rows: make([][]value.Arg, len(m.rows))}
	for i, row := range m.rows {
		if bound.Rows[i], err = bindRow(nil, row, m.columns, dialect); err != nil {
			return bound, errmap.From(err).Explain("row %d", i+1)
		}
	}
	if m.keys != nil {
		bound.Range = &engine.KeyRange{Start: bound.Rows[0], End: bound.Rows[1], StartClosed: !m.keys.ExcludeStart, EndClosed: m.keys.IncludeEnd}
		bound.Rows = nil
	}
	return bound, nil
}
