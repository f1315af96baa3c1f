package copyio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// Package pgwire compares this package with a real PostgreSQL server.

var layouts = []string{"format=text", "format=csv", "format=binary", "format=csv header=true delimiter=; escape=\\ null=nil", "delimiter=| null= encoding=win1252"}

var columns = &stream.Columns{Names: []string{"a", "b"}, Types: []*value.Type{value.String, value.String}}

func options(t testing.TB, layout string) *Options {
	var list []Option
	for word := range strings.FieldsSeq(layout) {
		name, text, _ := strings.Cut(word, "=")
		list = append(list, Option{Name: name, Value: &text})
	}
	o, err := NewOptions(list, true)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func readAll(t testing.TB, source io.Reader, o *Options, maxRow int) (rows [][]wire.Cell, err error) {
	r, err := NewReader(source, o, columns.Names, maxRow)
	if err != nil {
		t.Fatal(err)
	}
	for {
		fields, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, fmt.Errorf("%s on line %d", pgerr.From(err).State, r.Line())
		}
		row := make([]wire.Cell, len(fields))
		for i, field := range fields {
			if field != nil {
				row[i] = wire.Cell{Kind: wire.String, Data: bytes.Clone(field)}
			}
		}
		rows = append(rows, row)
	}
}

const binaryHeader = signature + "\x00\x00\x00\x00\x00\x00\x00\x00"

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ name, layout, data, want string }{
		{"rows after the end marker", layouts[1], "a,b\n\\.\nc,d\n", "22P04 on line 2"},
		{"a line past the limit", layouts[0], "a\tb\n" + strings.Repeat("x", 101), "54000 on line 2"},
		{"a quote that swallows the file", layouts[1], "\"a\nb\",c\n\"" + strings.Repeat("x,y\n", 100), "54000 on line 3"},
		{"a length past the limit", layouts[2], binaryHeader + "\x00\x02\x7f\xff\xff\xff", "54000 on line 1"},
		{"a row that is cut short", layouts[2], binaryHeader + "\x00\x02\x00\x00\x00\x02a", "22P04 on line 1"},
		{"a negative length", layouts[2], binaryHeader + "\x00\x02\xff\xff\xff\xfe", "22P04 on line 1"},
		{"data after the trailer", layouts[2], binaryHeader + "\xff\xff\n", "22P04 on line 1"},
	} {
		if _, err := readAll(t, strings.NewReader(c.data), options(t, c.layout), 100); fmt.Sprint(err) != c.want {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}

// FuzzReader checks that the rows do not depend on how the data is divided, and
// that what the Writer makes of them reads the same.
func FuzzReader(f *testing.F) {
	for i, data := range []string{"a\\tb\\x41\t\\N\r\n\t\\\\\r\n", "\uFEFF\"a,\"\"\nb\",\n\"\",c", binaryHeader + "\x00\x02\x00\x00\x00\x01a\xff\xff\xff\xff", "x\n\"a\\\"\";nil\n", "\xe9\\||\n\\.\n"} {
		f.Add(uint8(i), []byte(data))
	}
	f.Fuzz(func(t *testing.T, layout uint8, data []byte) {
		const maxRow = 1 << 20
		o := options(t, layouts[int(layout)%len(layouts)])
		rows, err := readAll(t, bytes.NewReader(data), o, maxRow)
		if slow, slowErr := readAll(t, iotest.OneByteReader(bytes.NewReader(data)), o, maxRow); fmt.Sprint(slow, slowErr) != fmt.Sprint(rows, err) {
			t.Fatalf("whole: %v, %v\nbyte by byte: %v, %v", rows, err, slow, slowErr)
		}
		// The fifth layout cannot tell empty from NULL, and a mark at the start is dropped.
		if o.charset != nil || len(rows) > 0 && bytes.HasPrefix(rows[0][0].Data, []byte("\uFEFF")) {
			return
		}
		w, _ := NewWriter(o, columns, nil)
		out, _ := w.AppendHeader(nil)
		for _, row := range rows {
			// An escape can give bytes that only the column's type refuses.
			if !o.Binary() && errors.Join(pgvalue.CheckText(row[0].Data), pgvalue.CheckText(row[1].Data)) != nil {
				return
			}
			out, _ = w.AppendRow(out, row)
		}
		if again, err := readAll(t, bytes.NewReader(w.AppendTrailer(out)), o, maxRow); err != nil || fmt.Sprint(again) != fmt.Sprint(rows) {
			t.Fatalf("%v is written as %q and read as %v, %v", rows, out, again, err)
		}
	})
}
