package engine

import (
	"errors"
	"io"

	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// A Result is what a statement yields.
type Result struct {
	// Rows is nil unless the statement returns rows. It must be closed.
	Rows *Rows
	// Operation is the id of a schema change.
	Operation string

	count int64
	// writes are inside a transaction, where their counts are not fixed until
	// someone asks.
	writes []*write
}

// Count returns the number of rows that DML changed. If the statement waits in
// an automatic batch, asking sends it. Count stays valid after the transaction.
func (r *Result) Count() (int64, error) {
	count := r.count
	for _, w := range r.writes {
		n, err := w.count()
		if err != nil {
			return 0, err
		}
		count += n
	}
	return count, nil
}

// Add makes r count the rows of other too.
func (r *Result) Add(other *Result) {
	r.count += other.count
	r.writes = append(r.writes, other.writes...)
}

// Discard reads and closes the rows, and counts them as the result of r. It
// returns their value if they are one INT64.
func (r *Result) Discard() (id int64, ok bool, err error) {
	rows := r.Rows
	if rows == nil {
		return 0, false, nil
	}
	defer rows.Close()
	types := rows.Columns().Types
	r.Rows, r.count, r.writes = nil, 0, nil
	err = eachRow(rows, func(row []wire.Cell) {
		if r.count++; r.count == 1 && len(types) == 1 && types[0] == value.Int64 && row[0].Kind == wire.String {
			id, ok = value.ParseInt(row[0].Data)
		} else {
			ok = false
		}
	})
	return id, ok, err
}

// AsRows returns the rows, for a caller that needs some whatever the
// statement: the id of a schema change, or else none.
func (r *Result) AsRows() *Rows {
	switch {
	case r.Rows != nil:
		return r.Rows
	case r.Operation != "":
		return oneCell("operation_id", value.String, textCell(r.Operation))
	}
	return gathered(&stream.Columns{}, nil)
}

// A source yields rows.
type source interface {
	Columns() *stream.Columns
	Next() ([]wire.Cell, error)
	Close()
}

func eachRow(rows source, visit func([]wire.Cell)) error {
	for {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(row)
	}
}

// Rows are the rows of one statement.
type Rows struct {
	source source
	// scope is that of the query while it runs. Its Settings are nil otherwise.
	scope scope
	// own is a transaction that ends with the rows.
	own *txn.Txn
}

func gathered(columns *stream.Columns, rows []byte) *Rows {
	return &Rows{source: stream.Static(columns, rows)}
}

func oneCell(name string, t *value.Type, cell wire.Cell) *Rows {
	return gathered(&stream.Columns{Names: []string{name}, Types: []*value.Type{t}}, cell.AppendAs(nil, wire.ValueField))
}

func textCell(text string) wire.Cell { return wire.Cell{Kind: wire.String, Data: []byte(text)} }

// Columns describes the rows.
func (r *Rows) Columns() *stream.Columns { return r.source.Columns() }

// Next returns the next row, or io.EOF. The cells are valid until the next
// call of Next or Close.
func (r *Rows) Next() ([]wire.Cell, error) {
	row, err := r.source.Next()
	if err != nil && r.scope.Settings != nil {
		if !errors.Is(err, io.EOF) {
			r.finish(err)
		} else if rows, ok := r.source.(*txn.Rows); ok {
			r.scope.reportStats(rows.Stats())
		}
	}
	return row, err
}

// Close ends the statement. It may be called again.
func (r *Rows) Close() {
	r.source.Close()
	r.finish(nil)
}

func (r *Rows) finish(err error) {
	if r.scope.Settings == nil {
		return
	}
	if r.own != nil {
		r.own.Rollback(r.scope.ctx)
	}
	_ = r.scope.leave(err)
	r.scope = scope{}
}

// buffered reads all the rows, and returns them free of their transaction.
func (r *Rows) buffered() (*Rows, error) {
	defer r.Close()
	var encoded []byte
	err := eachRow(r, func(row []wire.Cell) {
		for _, cell := range row {
			encoded = cell.AppendAs(encoded, wire.ValueField)
		}
	})
	if err != nil {
		return nil, err
	}
	return gathered(r.Columns(), encoded), nil
}
