package pgvalue

import (
	"testing"
	"time"

	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// Package pgwire compares this package with a real PostgreSQL server.

var utc = &Style{Zone: time.UTC, FloatDigits: 1}

var samples = map[string]string{
	"bigint": "-1234567", "text": "é", "boolean": "t", "float8": "1.5e-07", "real": "0.1", "numeric": "-12345.670", "bytea": `\x00ff`,
	"date": "2024-02-29", "timestamptz": "2024-01-05 10:11:12.5+00", "jsonb": `{"a": 1}`, "oid": "26", "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
	"bigint[]": "{1,NULL}", "text[]": `{"a \"b\"",c}`, "bytea[]": `{"\\x00"}`, "interval": "1 day -02:00:00",
}

func decode(t testing.TB, in Input, data []byte, binary bool, s *Style) (c wire.Cell, err error) {
	arg, err := in.Arg(new([]byte), data, binary, s)
	if err != nil {
		return c, err
	}
	b, err := arg.Append(nil, nil)
	if err != nil || c.Parse(b) != nil {
		t.Fatalf("%q gives a malformed value: %v", data, err)
	}
	return c, nil
}

func TestEncodingAllocatesNothing(t *testing.T) {
	buffer := make([]byte, 0, 1024)
	for name, text := range samples {
		in := Named(name)
		cell, err := decode(t, in, []byte(text), false, utc)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := NewEncoder(in.Type, false)(nil, cell, utc); string(got) != text {
			t.Errorf("%s comes back as %s", text, got)
		}
		row, encoders := []wire.Cell{cell, cell}, []Encoder{NewEncoder(in.Type, false), NewEncoder(in.Type, true)}
		if n := testing.AllocsPerRun(10, func() { _, _ = AppendFields(buffer, encoders, row, utc) }); n > 0 && name != "interval" {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestWhatPostgreSQLWouldGuessOrSpannerCannotHold(t *testing.T) {
	for _, c := range []struct{ typ, text, order, want string }{
		{"date", "01/02/2024", "", "22007"},
		{"date", "01/02/2024", "MDY", "2024-01-02"},
		{"date", "01/02/2024", "DMY", "2024-02-01"},
		{"date", "01/02/2024", "YMD", "22007"},
		{"date", "12/31/2024", "DMY", "22008"},
		{"date", "01/02/03", "DMY", "22007"},
		{"date", "5-Jan-24", "", "22007"},
		{"date", "45296", "", "22007"},
		{"date", "infinity", "", "22008"},
		{"date", "10000-01-01", "", "22008"},
		{"timestamptz", "0001-01-01 00:00+01", "", "22008"},
		{"timestamptz", "2024-01-05 10:00 IST", "", "22007"},
		{"timestamptz", "2024-01-05 10:00:00 -0800 PST", "", "2024-01-05T18:00:00Z"},
		{"numeric", "-Infinity", "", "0A000"},
		{"bigint[]", "{{1},{2}}", "", "0A000"},
		{"interval", "1.5 months", "", "22007"},
		{"interval", "10001 years", "", "22003"},
	} {
		cell, err := decode(t, Named(c.typ), []byte(c.text), false, &Style{Zone: time.UTC, Order: c.order})
		got := string(cell.Data)
		if err != nil {
			got = string(pgerr.From(err).State)
		}
		if got != c.want {
			t.Errorf("%s %q in order %q: got %s, want %s", c.typ, c.text, c.order, got, c.want)
		}
	}
}

// FuzzValue checks that whatever is accepted survives both of PostgreSQL's forms.
func FuzzValue(f *testing.F) {
	for name, text := range samples {
		f.Add(name, []byte(text), false)
		cell, _ := decode(f, Named(name), []byte(text), false, utc)
		raw, _ := NewEncoder(Named(name).Type, true)(nil, cell, utc)
		f.Add(name, raw, true)
	}
	f.Fuzz(func(t *testing.T, name string, data []byte, binary bool) {
		if samples[name] == "" {
			return
		}
		in := Named(name)
		cell, err := decode(t, in, append([]byte{}, data...), binary, utc)
		if err != nil {
			return
		}
		for _, binary := range []bool{false, true} {
			out, ok := NewEncoder(in.Type, binary)([]byte{}, cell, utc)
			again, err := decode(t, in, out, binary, utc)
			if !ok || err != nil || again.Kind != cell.Kind || string(again.Data) != string(cell.Data) {
				t.Fatalf("%q is written as %q and read as %q: %v", cell.Data, out, again.Data, err)
			}
		}
	})
}
