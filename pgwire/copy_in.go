package pgwire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/pgwire/internal/catalog"
	"github.com/spandrel/spandrel/pgwire/internal/copyio"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
	"github.com/spandrel/spandrel/pgwire/internal/syntax"
)

// A load is one COPY FROM STDIN.
type load struct {
	*session
	*syntax.Copy
	columns []catalog.Column
	names   []string
	inputs  []pgvalue.Input
	lengths []int

	reader *copyio.Reader
	data   []byte // what is left of the CopyData in hand
	ended  bool   // CopyDone has come
	size   int    // of the row in hand

	// count is the rows read so far. Shifts has an entry for each row that does
	// not start on the line after the start of the one before.
	count  int64
	shifts []shift
}

type shift struct{ row, line int64 }

func (s *session) copyFrom(c *syntax.Copy) (count int64, err error) {
	if s.conn.Settings().ReadOnly {
		return 0, pgerr.New(pgerr.ReadOnlyTransaction, "cannot execute COPY FROM in a read-only transaction")
	}
	l := &load{session: s, Copy: c}
	if l.columns, err = s.tableColumns(c.Table, c.Columns); err != nil {
		return 0, err
	}
	for _, column := range l.columns {
		in := pgvalue.Named(column.Type)
		if in.Type == nil {
			return 0, pgerr.New(pgerr.Unsupported, "COPY cannot read column %s of type %s", pgerr.Quote(column.Name), column.Type)
		}
		l.names, l.inputs, l.lengths = append(l.names, column.Name), append(l.inputs, in), append(l.lengths, column.Length())
	}
	if l.reader, err = copyio.NewReader(l, c.Options, l.names, s.server.config.MaxMessageSize); err != nil {
		return 0, err
	}
	// As in PostgreSQL, a Sync that was sent ahead of the data is passed over.
	for _, m := range s.queue {
		if _, err := l.take(m); err != nil {
			return 0, err
		}
	}
	if !s.ahead.simple {
		s.queue, s.ahead = nil, lookahead{} // The request goes on until another Sync.
	}
	s.stopWatch()

	var response pgproto3.CopyInResponse
	response.OverallFormat, response.ColumnFormatCodes = copyFormats(c.Options, len(l.columns))
	s.link.send(&response)
	if err := s.link.flush(); err != nil {
		return 0, err
	}
	if s.nonAtomic() {
		return l.storeInChunks()
	}
	return l.storeAtomically()
}

// take returns the data that a message holds.
func (l *load) take(m pgproto3.FrontendMessage) ([]byte, error) {
	switch m := m.(type) {
	case *pgproto3.CopyData:
		return m.Data, nil
	case *pgproto3.CopyDone:
		l.ended = true
		l.startWatch()
	case *pgproto3.CopyFail:
		return nil, pgerr.New(pgerr.Canceled, "COPY from stdin failed: %s", pgerr.Quote(m.Message))
	case *pgproto3.Sync, *pgproto3.Flush:
	default:
		return nil, l.link.breach("unexpected message during COPY from stdin")
	}
	return nil, nil
}

// errVanished is not io.EOF, which would pass for the end of the data.
var errVanished = errors.New("the client left during COPY")

// Read yields the client's data, however it was divided into messages.
func (l *load) Read(b []byte) (int, error) {
	for len(l.data) == 0 {
		if l.ended {
			return 0, io.EOF
		}
		if l.ctx.Err() != nil {
			return 0, pgerr.New(pgerr.Canceled, "canceling statement due to user request")
		}
		l.link.in = l.link.in[:0]
		m, err := l.link.receive()
		if err != nil {
			return 0, errVanished
		}
		if l.data, err = l.take(m); err != nil {
			return 0, err
		}
	}
	n := copy(b, l.data)
	l.data = l.data[n:]
	return n, nil
}

// rows yields each row in one reused slice. An error names its line and column.
func (l *load) rows() iter.Seq2[[]value.Arg, error] {
	return func(yield func([]value.Arg, error) bool) {
		row := make([]value.Arg, len(l.columns))
		for {
			fields, err := l.reader.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			line := int64(l.reader.Line())
			if line != l.lineOf(l.count) {
				l.shifts = append(l.shifts, shift{l.count, line})
			}
			if err != nil {
				err = pgerr.From(err).At("%s", l.place(l.count, l.reader.Text()))
			}
			l.size = 0
			for i := 0; err == nil && i < len(fields); i++ {
				row[i], err = l.field(i, fields[i])
			}
			if !yield(row, err) || err != nil {
				return
			}
			l.count++
		}
	}
}

// field checks what Spanner would, since Spanner cannot name the line.
func (l *load) field(i int, data []byte) (value.Arg, error) {
	column := &l.columns[i]
	arg, err := l.decode(l.inputs[i], data, l.Options.Binary(), &l.size)
	switch most := l.lengths[i]; {
	case err != nil:
	case data == nil && column.NotNull:
		err = pgerr.New(pgerr.NotNull, "null value in column %q of relation %q violates not-null constraint", column.Name, l.Table.Name)
	case most > 0 && len(data) > most && utf8.RuneCount(data) > most:
		err = pgerr.New(pgerr.TooLong, "value too long for type %s", column.Type)
	default:
		return arg, nil
	}
	e := pgerr.From(err).At("%s, column %s", l.place(l.count, nil), column.Name)
	if e.Table, e.Column = l.Table.Name, column.Name; data != nil && !l.Options.Binary() {
		e.Where += ": " + pgerr.Quote(data)
	}
	if text := l.reader.Text(); len(text) > 0 && len(bytes.Trim(text, ",;\t")) == 0 {
		e.Hint = "The line has only empty cells: remove it."
	} else if strings.EqualFold(string(data), column.Name) {
		e.Hint = "The line holds the names of the columns. The HEADER option skips them if they are on the first line."
	}
	return arg, e
}

// lineOf returns the line on which a row starts. Rows count from zero.
func (l *load) lineOf(row int64) int64 {
	i := sort.Search(len(l.shifts), func(i int) bool { return l.shifts[i].row > row })
	if i == 0 {
		return row + 1
	}
	return l.shifts[i-1].line + row - l.shifts[i-1].row
}

// place names a row, and quotes its text if there is any.
func (l *load) place(row int64, text []byte) string {
	place := fmt.Sprintf("COPY %s, line %d", l.Table.Name, l.lineOf(row))
	if len(text) > 0 {
		place += ": " + pgerr.Quote(text)
	}
	return place
}
