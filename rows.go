package spandrel

import (
	"database/sql/driver"
	"io"
	"reflect"
	"slices"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// rows has one result set for each statement of a script.
type rows struct {
	current *engine.Rows
	columns *stream.Columns
	names   []string
	row     []wire.Cell
	rest    *engine.Results // nil for a single statement
	dialect dsn.Dialect
}

var _ interface {
	driver.RowsColumnScanner
	driver.RowsNextResultSet
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeScanType
	driver.RowsColumnTypeLength
	driver.RowsColumnTypePrecisionScale
} = (*rows)(nil)

func (r *rows) use(current *engine.Rows) {
	r.current, r.columns, r.names, r.row = current, current.Columns(), nil, nil
}

// Columns returns a copy, because callers may change it and the names are shared.
func (r *rows) Columns() []string {
	if r.names == nil {
		r.names = slices.Clone(r.columns.Names)
	}
	return r.names
}

func (r *rows) NextRow() (err error) {
	r.row, err = r.current.Next()
	return err
}

var errNoRow = errmap.New(errmap.ErrPrecondition, "there is no row to scan: call Next first")

func (r *rows) ScanColumn(scan driver.ScanContext, i int, dest any) error {
	// Between result sets, database/sql lets a Scan through with no row.
	if i >= len(r.row) {
		return errNoRow
	}
	return value.Scan(scan, r.columns.Types[i], r.row[i], dest)
}

// Next is for wrapping drivers that do not pass ScanColumn on.
func (r *rows) Next(dest []driver.Value) (err error) {
	if err := r.NextRow(); err != nil {
		return err
	}
	for i := range dest {
		if dest[i], err = value.Driver(r.columns.Types[i], r.row[i]); err != nil {
			return errmap.From(err).Explain("column %q", r.columns.Names[i])
		}
	}
	return nil
}

func (r *rows) HasNextResultSet() bool { return r.rest != nil && r.rest.More() }

func (r *rows) NextResultSet() error {
	if !r.HasNextResultSet() {
		return io.EOF
	}
	r.current.Close()
	next, err := r.rest.Next()
	if err == nil {
		r.use(next.AsRows())
	}
	return err
}

func (r *rows) Close() error {
	r.current.Close()
	r.row = nil
	return nil
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	return r.columns.Types[i].DatabaseName(r.dialect)
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type { return r.columns.Types[i].ScanType() }

func (r *rows) ColumnTypeLength(i int) (int64, bool) { return r.columns.Types[i].Length() }

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return r.columns.Types[i].PrecisionScale()
}
