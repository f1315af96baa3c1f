package copyio

import (
	"slices"
	"strings"

	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// A Writer lays out rows as COPY data. On an error, its methods return the buffer as it was.
type Writer struct {
	options    *Options
	names      []string
	style      *pgvalue.Style
	encoders   []pgvalue.Encoder
	forceQuote []bool
	special    [256]bool // the bytes that call for quotes or an escape
	scratch    []byte
}

// NewWriter returns a Writer for rows of the given columns.
func NewWriter(o *Options, columns *stream.Columns, style *pgvalue.Style) (w *Writer, err error) {
	w = &Writer{options: o, names: columns.Names, style: style}
	for _, t := range columns.Types {
		w.encoders = append(w.encoders, pgvalue.NewEncoder(t, o.Binary()))
	}
	special := []byte(escapedBytes + `\`)
	if o.format == csvFormat {
		special = []byte{'\r', '\n', o.quote}
	}
	for _, c := range append(special, o.delimiter) {
		w.special[c] = true
	}
	w.forceQuote, err = o.force("force_quote", columns.Names)
	return w, err
}

// AppendHeader appends what comes before the first row, if anything.
func (w *Writer) AppendHeader(b []byte) ([]byte, error) {
	if w.options.Binary() {
		return append(append(b, signature...), make([]byte, 8)...), nil
	}
	if !w.options.header {
		return b, nil
	}
	row := make([]wire.Cell, len(w.names))
	for i, name := range w.names {
		row[i] = wire.Cell{Kind: wire.String, Data: []byte(name)}
	}
	header := *w
	header.encoders = slices.Repeat([]pgvalue.Encoder{pgvalue.NewEncoder(value.String, false)}, len(row))
	header.forceQuote = make([]bool, len(row))
	return header.AppendRow(b, row)
}

// AppendTrailer appends what comes after the last row, if anything.
func (w *Writer) AppendTrailer(b []byte) []byte {
	if w.options.Binary() {
		return append(b, 0xff, 0xff)
	}
	return b
}

// AppendRow appends one row.
func (w *Writer) AppendRow(b []byte, row []wire.Cell) ([]byte, error) {
	o, out := w.options, b
	if o.Binary() {
		return pgvalue.AppendFields(b, w.encoders, row, w.style)
	}
	for i, c := range row {
		if i > 0 {
			out = append(out, o.delimiter)
		}
		if c.Kind == wire.Null {
			out = append(out, o.null...)
			continue
		}
		start := len(out)
		var ok bool
		if out, ok = w.encoders[i](out, c, w.style); !ok {
			return b, wire.ErrMalformed
		}
		text := out[start:]
		special := slices.ContainsFunc(text, func(c byte) bool { return w.special[c] })
		switch {
		case o.format == textFormat && special:
			out = w.escape(out[:start], text)
		case o.format == textFormat:
		case special || w.forceQuote[i] || string(text) == o.null || len(row) == 1 && string(text) == `\.`:
			out = pgvalue.Quote(out, start, o.quote, o.escape)
		}
	}
	if out = append(out, '\n'); o.charset == nil {
		return out, nil
	}
	line, err := o.charset.NewEncoder().Bytes(out[len(b):])
	if err != nil {
		return b, pgerr.New(pgerr.Untranslatable, "a value has a character with no equivalent in %s", o.charset)
	}
	return append(b, line...), nil
}

// escape appends text, which may lie in the spare room of b.
func (w *Writer) escape(b, text []byte) []byte {
	w.scratch = append(w.scratch[:0], text...)
	for _, c := range w.scratch {
		if w.special[c] {
			b = append(b, '\\')
			if i := strings.IndexByte(escapedBytes, c); i >= 0 {
				c = escapeLetters[i]
			}
		}
		b = append(b, c)
	}
	return b
}
