package pgwire

import (
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/catalog"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// maxPortals bounds a client's named portals and cursors. Each may hold one of
// the gRPC streams that all clients share.
const maxPortals = 64

// A portal is a statement with its arguments and, once it has started, its rows.
type portal struct {
	action
	statement *statement // nil in a simple Query
	args      []value.Arg
	size      int // of args
	formats   formats
	// expected is the columns that the client has been told of, if any.
	expected *stream.Columns
	depth    int // how many savepoints there were at its creation

	started bool
	rows    rowSource
	drained bool
}

type rowSource interface {
	Columns() *stream.Columns
	Next() ([]wire.Cell, error)
	Close()
}

func (p *portal) closeRows() {
	if p.rows != nil && !p.drained {
		p.rows.Close()
		p.drained = true
	}
}

func (s *session) keepPortal(name string, p *portal) error {
	switch {
	case name == "":
		s.closePortal(name)
	case s.portals[name] != nil:
		return pgerr.New(pgerr.DuplicateCursor, "cursor %s already exists", pgerr.Quote(name))
	case len(s.portals) > maxPortals || len(s.portals) == maxPortals && s.portals[""] == nil:
		return pgerr.New(pgerr.Limit, "a connection may hold %d cursors and named portals", maxPortals).WithHint("Close those that you have read.")
	}
	s.portals[name], p.depth = p, len(s.tx.savepoints)
	return nil
}

func (s *session) portal(name string) (*portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, pgerr.New(pgerr.NoCursor, "cursor or portal %s does not exist", pgerr.Quote(name))
}

func (s *session) closePortal(name string) {
	if p := s.portals[name]; p != nil {
		p.closeRows()
		delete(s.portals, name)
	}
}

// closePortals closes those that were created under at least depth savepoints.
func (s *session) closePortals(depth int) {
	for name, p := range s.portals {
		if p.depth >= depth {
			s.closePortal(name)
		}
	}
}

// describeRows sends RowDescription, or NoData if columns is nil.
func (s *session) describeRows(columns *stream.Columns, f formats) error {
	if columns == nil {
		s.link.send(&pgproto3.NoData{})
		return nil
	}
	if err := f.check(len(columns.Names), "columns"); err != nil {
		return err
	}
	fields := make([]pgproto3.FieldDescription, len(columns.Names))
	for i, name := range columns.Names {
		field := &fields[i]
		if field.Name, field.TypeModifier = []byte(name), -1; name == "" {
			field.Name = []byte("?column?")
		}
		if field.DataTypeOID, field.DataTypeSize = pgvalue.Describe(columns.Types[i]); f.binary(i) {
			field.Format = 1
		}
	}
	s.link.send(&pgproto3.RowDescription{Fields: fields})
	return nil
}

// checkColumns keeps a client from reading rows by types that no longer hold.
func (s *session) checkColumns(p *portal, actual *stream.Columns) error {
	if p.expected == nil || slices.EqualFunc(p.expected.Types, actual.Types, (*value.Type).Equal) {
		return nil
	}
	p.closeRows()
	_, _ = s.plan(p.statement, true) // This only renews the engine's cache, for the client's next try.
	return pgerr.New(pgerr.Unsupported, "cached plan must not change result type")
}

// eachRow visits up to limit rows of p, and counts them.
func (s *session) eachRow(p *portal, limit int64, visit func([]wire.Cell) error) (n int64, err error) {
	flush := s.link.flushIfFull
	if p.Statement != nil && p.ChangeStream {
		flush = s.link.flush // Its next row may be long in coming.
	}
	for ; n < limit && !p.drained; n++ {
		row, err := p.rows.Next()
		if err != nil {
			if p.closeRows(); errors.Is(err, io.EOF) {
				return n, nil
			}
			return n, err
		}
		if err := visit(row); err != nil {
			return n, err
		}
		if err := flush(); err != nil {
			return n, err
		}
	}
	return n, nil
}

// sendRows sends up to limit rows of p as DataRow messages.
func (s *session) sendRows(p *portal, limit int64, f formats) (int64, error) {
	types := p.rows.Columns().Types
	if err := f.check(len(types), "columns"); err != nil {
		return 0, err
	}
	encoders := make([]pgvalue.Encoder, len(types))
	for i, t := range types {
		encoders[i] = pgvalue.NewEncoder(t, f.binary(i))
	}
	buffer, style := s.link.buffer, &s.settings.current.Style
	return s.eachRow(p, limit, func(row []wire.Cell) error {
		out, err := pgvalue.AppendFields(beginMessage(buffer.out, 'D'), encoders, row, style)
		if err == nil {
			buffer.out = endMessage(out, len(buffer.out))
		}
		return err
	})
}

// appendComplete appends CommandComplete.
func appendComplete(b []byte, tag string, counted bool, count int64) []byte {
	out := append(beginMessage(b, 'C'), tag...)
	if counted {
		out = strconv.AppendInt(append(out, ' '), count, 10)
	}
	return endMessage(append(out, 0), len(b))
}

func textColumns(names ...string) *stream.Columns {
	return &stream.Columns{Names: names, Types: slices.Repeat([]*value.Type{value.String}, len(names))}
}

// textRows returns rows that the server has made itself.
func textRows(names []string, rows ...[]string) rowSource {
	var encoded []byte
	for _, text := range slices.Concat(rows...) {
		cell := wire.Cell{Kind: wire.String, Data: []byte(text)}
		if text == catalog.Null {
			cell = wire.Cell{Kind: wire.Null}
		}
		encoded = cell.AppendAs(encoded, wire.ValueField)
	}
	return stream.Static(textColumns(names...), encoded)
}
