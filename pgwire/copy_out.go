package pgwire

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/catalog"
	"github.com/spandrel/spandrel/pgwire/internal/copyio"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/syntax"
)

// tableColumns returns the named columns of a table or, if none is named, all
// that are not generated.
func (s *session) tableColumns(table syntax.Table, names []string) ([]catalog.Column, error) {
	columns, err := catalog.Columns(s.ctx, schemaSource{s}, table.Schema, table.Name)
	switch {
	case err != nil:
		return nil, err
	case len(columns) == 0:
		return nil, pgerr.New(pgerr.NoTable, "relation %s does not exist", pgerr.Quote(table.Path()))
	case names == nil:
		return slices.DeleteFunc(columns, func(c catalog.Column) bool { return c.Generated }), nil
	}
	var named []catalog.Column
	for n, name := range names {
		switch i := slices.IndexFunc(columns, func(c catalog.Column) bool { return c.Name == name }); {
		case i < 0:
			return nil, pgerr.New(pgerr.NoColumn, "column %s of relation %s does not exist", pgerr.Quote(name), pgerr.Quote(table.Path()))
		case columns[i].Generated:
			return nil, pgerr.New(pgerr.BadColumnReference, "column %s is a generated column", pgerr.Quote(name))
		case slices.Contains(names[:n], name):
			return nil, pgerr.New(pgerr.DuplicateColumn, "column %s specified more than once", pgerr.Quote(name))
		default:
			named = append(named, columns[i])
		}
	}
	return named, nil
}

func columnList(columns []catalog.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = sqltext.QuoteName(c.Name, dsn.PostgreSQL)
	}
	return strings.Join(names, ", ")
}

// copyFormats returns the fields of a CopyInResponse or CopyOutResponse.
func copyFormats(o *copyio.Options, columns int) (byte, []uint16) {
	if o.Binary() {
		return 1, slices.Repeat([]uint16{1}, columns)
	}
	return 0, make([]uint16, columns)
}

func (s *session) copyTo(c *syntax.Copy) (int64, error) {
	sql := c.Query
	if sql == "" {
		columns, err := s.tableColumns(c.Table, c.Columns)
		if err != nil {
			return 0, err
		}
		sql = "SELECT " + columnList(columns) + " FROM " + c.Table.SQL
	}
	p, err := s.open(sql, nil, true)
	if err != nil {
		return 0, err
	}
	defer p.closeRows()
	w, err := copyio.NewWriter(c.Options, p.rows.Columns(), &s.settings.current.Style)
	if err != nil {
		return 0, err
	}
	var response pgproto3.CopyOutResponse
	response.OverallFormat, response.ColumnFormatCodes = copyFormats(c.Options, len(p.rows.Columns().Names))
	s.link.send(&response)

	// send keeps a CopyData that has been appended to the output, unless it is empty.
	buffer := s.link.buffer
	send := func(out []byte, err error) error {
		if start := len(buffer.out); err == nil && len(out) > start+headerSize {
			buffer.out = endMessage(out, start)
		}
		return err
	}
	if err := send(w.AppendHeader(beginMessage(buffer.out, 'd'))); err != nil {
		return 0, err
	}
	count, err := s.eachRow(p, all, func(row []wire.Cell) error {
		return send(w.AppendRow(beginMessage(buffer.out, 'd'), row))
	})
	if err = send(w.AppendTrailer(beginMessage(buffer.out, 'd')), err); err == nil {
		s.link.send(&pgproto3.CopyDone{})
	}
	return count, err
}
