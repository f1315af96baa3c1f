package copyio

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// A Reader yields the rows of COPY data.
type Reader struct {
	options *Options
	source  *bufio.Reader
	columns []string
	maxRow  int

	forceNull, forceNotNull []bool

	started    bool
	line, next int    // where the row in hand starts, and the next one
	ending     string // the line ending of the first line
	record     []byte // the row in hand, as written
	data       []byte // its fields, without quotes and escapes
	fields     [][]byte
}

// NewReader returns a Reader of rows that have the given columns, and at most maxRow bytes.
func NewReader(source io.Reader, o *Options, columns []string, maxRow int) (r *Reader, err error) {
	if o.charset != nil && !o.Binary() {
		source = o.charset.NewDecoder().Reader(source)
	}
	r = &Reader{options: o, source: bufio.NewReaderSize(source, 64<<10), columns: columns, maxRow: maxRow, next: 1, data: []byte{}}
	if r.forceNull, err = o.force("force_null", columns); err != nil {
		return nil, err
	}
	if r.forceNotNull, err = o.force("force_not_null", columns); err != nil {
		return nil, err
	}
	return r, nil
}

// Line returns the line on which the row in hand starts, or in the binary format its number.
func (r *Reader) Line() int { return r.line }

// Text returns the row in hand as it was written, or nil in the binary format.
func (r *Reader) Text() []byte { return r.record }

// Next returns one field for each column, where NULL is nil, or io.EOF. The
// fields are valid until the next call.
func (r *Reader) Next() ([][]byte, error) {
	if r.options.Binary() {
		return r.nextBinary()
	}
	if !r.started {
		r.started = true
		if err := r.start(); err != nil {
			return nil, err
		}
	}
	if err := r.readRecord(); err != nil {
		return nil, err
	}
	if err := r.split(); err != nil {
		return nil, err
	}
	if len(r.fields) != len(r.columns) {
		return nil, r.errFieldCount()
	}
	return r.fields, nil
}

// start passes the byte-order mark and the header.
func (r *Reader) start() error {
	r.line = 1
	mark, err := r.source.Peek(len("\uFEFF"))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case string(mark) == "\uFEFF":
		_, _ = r.source.Discard(len(mark)) // It is in the buffer.
	case string(mark) == "ï\xc2" && r.options.charset != nil:
		return pgerr.New(pgerr.BadEncoding, "the data starts with the byte-order mark of UTF-8").WithHint("Leave out the ENCODING option.")
	case bytes.HasPrefix(mark, []byte{0xff, 0xfe}), bytes.HasPrefix(mark, []byte{0xfe, 0xff}):
		return pgerr.New(pgerr.BadEncoding, "the data is in UTF-16").WithHint("Save the file as UTF-8.")
	}
	if !r.options.header {
		return nil
	}
	if err := r.readRecord(); err != nil {
		return err
	}
	return r.checkHeader()
}

// checkHeader lets a plain HEADER pass any line, as PostgreSQL does, except one
// that puts a column's name in another column's place.
func (r *Reader) checkHeader() error {
	match := r.options.matchHeader
	if err := r.split(); err != nil && match {
		return err
	}
	if match && len(r.fields) != len(r.columns) {
		e := r.errFieldCount()
		e.Message = "wrong number of fields in header line"
		return e
	}
	for i, column := range r.columns[:min(len(r.columns), len(r.fields))] {
		name := string(r.fields[i])
		same := func(column string) bool { return strings.EqualFold(column, strings.TrimSpace(name)) }
		if match && name != column || !same(column) && slices.ContainsFunc(r.columns, same) {
			return pgerr.New(pgerr.BadCopyFormat, "column name mismatch in header line field %d: got %s, expected %s", i+1, pgerr.Quote(name), pgerr.Quote(column)).
				WithHint("COPY goes by position: list the columns after the table's name, in the file's order.")
		}
	}
	return nil
}

func (r *Reader) errFieldCount() *pgerr.Error {
	if len(r.fields) > len(r.columns) {
		return pgerr.New(pgerr.BadCopyFormat, "extra data after last expected column").
			WithHint("The line has more than %d fields. Quote or escape a value that holds the delimiter, and remove empty columns.", len(r.columns))
	}
	e := pgerr.New(pgerr.BadCopyFormat, "missing data for column %s", pgerr.Quote(r.columns[len(r.fields)]))
	if len(bytes.TrimSpace(r.record)) == 0 {
		return e.WithHint("The line is empty: remove it.")
	}
	for _, other := range []byte(";,\t|") {
		if other != r.options.delimiter && bytes.Count(r.record, []byte{other}) >= len(r.columns)-1 {
			return e.WithHint("The fields seem to be separated by %q: name that in the DELIMITER option.", other)
		}
	}
	return e.WithHint("COPY expects %d fields, and the line has %d. It takes no titles or notes beside the rows.", len(r.columns), len(r.fields))
}

func (r *Reader) errTooLong() error {
	return pgerr.New(pgerr.Limit, "a row of COPY data is longer than %d bytes", r.maxRow).WithHint("Look for a quote that is never closed.")
}

// readRecord reads up to a line ending that is not quoted or escaped.
func (r *Reader) readRecord() error {
	r.line, r.record = r.next, r.record[:0]
	o := r.options
	csv := o.format == csvFormat
	var quoted, escaped bool
	for end := -1; end < 0; {
		if _, err := r.source.Peek(1); errors.Is(err, io.EOF) && len(r.record) > 0 {
			break
		} else if err != nil {
			return err
		}
		chunk, _ := r.source.Peek(r.source.Buffered())
	scan:
		for i, c := range chunk {
			switch {
			case escaped:
				escaped = false
			case !csv && c == '\\', quoted && c == o.escape && c != o.quote:
				escaped = true
			case csv && c == o.quote:
				quoted = !quoted
			case !quoted && (c == '\n' || c == '\r'):
				end, chunk = i, chunk[:i]
				break scan
			}
		}
		if r.record = append(r.record, chunk...); len(r.record) > r.maxRow {
			return r.errTooLong()
		}
		_, _ = r.source.Discard(len(chunk))
		if end >= 0 {
			if err := r.readEnding(); err != nil {
				return err
			}
		}
	}
	r.next += 1 + bytes.Count(r.record, []byte("\n"))
	if string(r.record) == `\.` {
		return r.finish()
	}
	return r.checkEncoding()
}

// readEnding insists on one kind of line ending, since another kind is most
// likely part of a value that lacks its quotes.
func (r *Reader) readEnding() error {
	ending := "\n"
	if c, _ := r.source.ReadByte(); c == '\r' {
		ending = "\r"
		if next, err := r.source.Peek(1); string(next) == "\n" {
			ending = "\r\n"
			_, _ = r.source.Discard(1)
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	if r.ending == "" {
		r.ending = ending
	}
	if ending != r.ending && string(r.record) != `\.` {
		return pgerr.New(pgerr.BadCopyFormat, "the line ends in %q, but the first line ends in %q", ending, r.ending).
			WithHint("Use one kind of line ending, and quote or escape a line break inside a value.")
	}
	return nil
}

// finish reads on after the mark that ends the data. PostgreSQL would drop
// further rows without a word.
func (r *Reader) finish() error {
	for {
		switch c, err := r.source.ReadByte(); {
		case err != nil:
			return err
		case r.options.Binary() || c != '\n' && c != '\r':
			return pgerr.New(pgerr.BadCopyFormat, "received copy data after the end-of-data marker")
		}
	}
}

func (r *Reader) checkEncoding() error {
	if r.options.charset != nil && bytes.ContainsRune(r.record, utf8.RuneError) {
		return pgerr.New(pgerr.Untranslatable, "the line has a byte that is no character in %s", r.options.charset)
	}
	if err := pgvalue.CheckText(r.record); err != nil {
		return pgerr.From(err).WithHint("Save the file as UTF-8, or name its encoding, as in ENCODING 'WIN1252'.")
	}
	return nil
}

// split divides the record into at most one field more than there are columns.
func (r *Reader) split() error {
	// Unquoting never lengthens, so the fields stay views of one array.
	r.data, r.fields = slices.Grow(r.data[:0], len(r.record)), r.fields[:0]
	for rest := r.record; ; {
		start := len(r.data)
		var size int
		var quoted bool
		if r.options.format == textFormat {
			size = r.unescape(rest)
		} else if size, quoted = r.unquote(rest); size < 0 {
			return pgerr.New(pgerr.BadCopyFormat, "unterminated CSV quoted field")
		}
		field, i := r.data[start:], len(r.fields)
		if i == len(r.columns) {
			r.fields = append(r.fields, field)
			return nil
		}
		if quoted && r.forceNull[i] && string(field) == r.options.null || !quoted && !r.forceNotNull[i] && string(rest[:size]) == r.options.null {
			field = nil
		}
		if r.fields = append(r.fields, field); size == len(rest) {
			return nil
		}
		rest = rest[size+1:]
	}
}
