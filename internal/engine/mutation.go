package engine

import (
	"context"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// A Mutation writes rows of one table, or deletes them.
type Mutation struct {
	Op      wire.Op
	Table   string
	Columns []string
	// Rows are the rows to write, or the keys to delete.
	Rows [][]value.Arg
	// These are for wire.Delete.
	Range *KeyRange
	All   bool
}

// A KeyRange is the keys between two ends, each of which may be a prefix of a key.
type KeyRange struct {
	Start, End             []value.Arg
	StartClosed, EndClosed bool
}

// Apply commits mutations or, inside a transaction, keeps them for its commit.
func (c *Conn) Apply(ctx context.Context, mutations []Mutation) error {
	return c.mutate(ctx, "APPLY", func(s *scope) error {
		encoded := make([]wire.Mutation, 0, len(mutations))
		for i := range mutations {
			m := &mutations[i]
			if len(m.Rows) == 0 && m.Range == nil && !m.All {
				continue
			}
			one, err := c.encodeMutation(s.ctx, m)
			if err != nil {
				return errmap.From(err).Explain("mutation %d, of table %q", i+1, m.Table)
			}
			encoded = append(encoded, one)
		}
		buffer := func() error { return c.started().Buffer(encoded) }
		if c.tx != nil {
			return buffer()
		}
		return c.autocommit(s, true, buffer)
	})
}

// mutate runs work, if the connection can take mutations.
func (c *Conn) mutate(ctx context.Context, operation string, work func(*scope) error) error {
	if _, err := c.db.Dialect(ctx); err != nil {
		return err
	}
	s, err := c.enter(ctx, operation, "")
	if err != nil {
		return err
	}
	s.limitStatement(false)
	switch err = c.mayWrite(s.Settings, false); {
	case err != nil:
	case c.InBatch():
		err = errBatchOpen
	case c.tx != nil && c.tx.failed != nil:
		err = c.tx.failed
	default:
		err = work(&s)
	}
	if errors.Is(err, errmap.ErrConversion) || errors.Is(err, errmap.ErrPrecondition) {
		c.db.tables.Purge() // another client may have changed the types
	}
	return s.leave(err)
}

var errNoColumns = errmap.New(errmap.ErrInvalid, "no columns are named")

func (c *Conn) encodeMutation(ctx context.Context, m *Mutation) (wire.Mutation, error) {
	if m.All {
		return wire.NewDelete(m.Table, nil, true), nil
	}
	var columns *stream.Columns
	var err error
	field := wire.RowField
	switch {
	case m.Op == wire.Delete:
		field = wire.KeyField
		columns, err = c.keyTypes(ctx, m.Table)
	case len(m.Columns) == 0:
		err = errNoColumns
	default:
		columns, err = c.ColumnTypes(ctx, m.Table, m.Columns)
	}
	if err != nil {
		return wire.Mutation{}, err
	}
	var b []byte
	for i, row := range m.Rows {
		if b, err = appendRow(b, field, row, columns); err != nil {
			return wire.Mutation{}, errmap.From(err).Explain("row %d", i+1)
		}
	}
	if m.Op != wire.Delete {
		return wire.NewWrite(m.Op, m.Table, m.Columns, b, len(m.Rows)), nil
	}
	if m.Range != nil {
		b, err = m.Range.append(b, columns)
	}
	return wire.NewDelete(m.Table, b, false), err
}

func (r *KeyRange) append(b []byte, key *stream.Columns) (_ []byte, err error) {
	start, end := wire.StartOpenField, wire.EndOpenField
	if r.StartClosed {
		start = wire.StartClosedField
	}
	if r.EndClosed {
		end = wire.EndClosedField
	}
	b, mark := wire.Open(b, wire.RangeField)
	if b, err = appendPrefix(b, start, r.Start, key); err == nil {
		b, err = appendPrefix(b, end, r.End, key)
	}
	if err != nil {
		return nil, err
	}
	return wire.Close(b, mark), nil
}

// appendRow appends a value for each column as a list. After an error it
// returns b as it was.
func appendRow(b []byte, field protowire.Number, row []value.Arg, columns *stream.Columns) ([]byte, error) {
	if len(row) < len(columns.Types) {
		return b, errWidth(row, columns)
	}
	return appendPrefix(b, field, row, columns)
}

func appendPrefix(b []byte, field protowire.Number, row []value.Arg, columns *stream.Columns) (_ []byte, err error) {
	if len(row) > len(columns.Types) {
		return b, errWidth(row, columns)
	}
	out, list := wire.Open(b, field)
	for i := range row {
		var element int
		out, element = wire.Open(out, wire.ElementField)
		if out, err = row[i].Append(out, columns.Types[i]); err != nil {
			return b, errmap.From(err).Explain("column %q", columns.Names[i])
		}
		out = wire.Close(out, element)
	}
	return wire.Close(out, list), nil
}

func errWidth(row []value.Arg, columns *stream.Columns) error {
	return errmap.New(errmap.ErrInvalid, "%d values for the %d columns %q", len(row), len(columns.Names), columns.Names)
}
