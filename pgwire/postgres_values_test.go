//go:build unix

package pgwire_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// spellings are texts of each type, valid and not.
var spellings = map[string][]string{
	"bigint":  {"0", " -12 ", "+7", "007", "9223372036854775807", "-9223372036854775808", "9223372036854775808", "", "1.0", "1,000", "1e3", "--1"},
	"boolean": {"t", "TRUE", " ye ", "on", "of", "o", "1", "0", "n", "2", "", "truer"},
	"float8":  {"0", "-0", "1.5", "1e15", "123456789012345", "1e-4", "0.00001", "1.7976931348623157e308", "5e-324", "1e400", "1e-400", "nan", "-inf", "Infinity", ".5", "5.", "1,5", ""},
	"float4":  {"0.1", "1e6", "100000", "16777217", "0.0001", "3.5e38", "NaN"},
	"numeric": {"0", "-0.00", "1.50", "10000", "12345.678901", "-0.00001", ".5", "5.", "1e10", "1.5e-7", "1.50E+1", "000123", "nan", "100000000.00000001", "1e200000", "1 000", "1,5", ".", "e5", ""},
	"text":    {"", "é", " a\tb ", "\xff", "a\x00b"},
	"bytea":   {`\x`, `\x00ff`, `\xDE AD`, `abc`, `a\\b\001`, `\xf`, `\xzz`, `a\b`, `\400`, `\00`, ""},
	"date": {"2024-02-29", "0001-01-01", "9999-12-31", "1999-12-31", "2024-1-5", "2024/01/05", "20240105", "12/31/2024", "5/5/2024", "Jan 5, 2024", "5 January 2024",
		"05-Jan-2024", "2024-Jan-05", "Friday, January 5, 2024", "2024-01-05T23:30:00.000-08:00", " 2024-01-05 ", "epoch", "2023-02-29", "2024-13-01", "31/12/2024", "soon", ""},
	"timestamptz": {"2024-01-05 10:11:12", "2024-01-05T10:11:12.5Z", "2024-01-05 10:11:12.1234567+05:30", "2024-01-05 10:11-0800", "2024-07-05 1:02:03 pm", "2024-07-05 12:00 AM",
		"2024-03-31 02:30", "2024-10-27 02:30", "2024-01-05 24:00:00", "2024-01-05 23:59:60", "1999-12-31 23:59:59.999999 UTC", "1850-01-01", "0001-01-02 00:00+00",
		"2024-01-05 10:00 America/New_York", "2024-01-05 25:00", "2024-01-05 10:60", "2024-01-05 13:00 pm", "2024-01-05 10:00 nowhere", "10:00"},
	"jsonb":     {`{"a": [1, null]}`, `"é"`, `{`, `a`, ""},
	"uuid":      {"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}", "a0eebc999c0b4ef8bb6d6bb9bd380a11", "a0ee"},
	"interval":  {"0", "1 day", "P1Y2M3DT4H5M6.5S", "1 year 2 mons -3 days +04:05:06.5", "-1 mons 2 days", "90 minutes", "1.5 hours", "-00:00:01", "100:00", "2 weeks 5ms", "soon"},
	"bigint[]":  {"{}", " { } ", "{1}", "{1, NULL ,-3}", `{"1"}`, "{1,}", "{,1}", "{1", "1", "{1}x", "{a}", "[1,2]"},
	"text[]":    {`{a,"b c","",null,"NULL", d e ,"q\"\\",\ x\ }`, `{"{,}"}`, `{"a"b}`, `{"a}`, `{a\}`},
	"bytea[]":   {`{"\\x00ff",NULL}`},
	"float8[]":  {"{1.5,NaN,1e20}"},
	"numeric[]": {"{1.50,NaN}"},

	"timestamptz[]": {`{"2024-01-05 10:11:12+00"}`},
}

// compareValues checks the codecs alone, so that it covers the types that the emulator lacks.
func compareValues(t *testing.T, theirs *target) {
	random := rand.New(rand.NewPCG(1, 2))
	more := map[string][]string{}
	for range 150 {
		n := float64(random.Int64N(1<<random.IntN(50))) * []float64{1, -1, 1e-9, 0.001, 8}[random.IntN(5)]
		more["numeric"] = append(more["numeric"], strconv.FormatFloat(n, 'f', random.IntN(12), 64))
		more["float8"] = append(more["float8"], strconv.FormatFloat(n/7, 'e', -1, 64))
	}
	for _, zone := range []string{"UTC", "Europe/Oslo"} {
		conn := theirs.connect(t, "timezone="+zone).PgConn()
		style := &pgvalue.Style{Zone: pgvalue.LoadZone(zone), FloatDigits: 1}
		for name, texts := range spellings {
			in := pgvalue.Named(name)
			for _, text := range append(texts, more[name]...) {
				result := conn.ExecParams(t.Context(), "select $1, $1", [][]byte{append([]byte{}, text...)}, []uint32{in.OID}, nil, []int16{0, 1}).Read()
				what, got := fmt.Sprintf("%s %q in %s", name, text, zone), recode(t, in, []byte(text), false, style)
				if result.Err != nil {
					equal(t, what, result.Err.Error()[len(result.Err.Error())-len("22P02)"):], got+")")
					continue
				}
				want := fmt.Sprintf("%q", result.Rows[0])
				equal(t, what, got, want)
				equal(t, what+", from binary", recode(t, in, result.Rows[0][1], true, style), want)
			}
		}
	}
}

// recode returns the text and binary forms of a value, or the SQLSTATE of its refusal.
func recode(t *testing.T, in pgvalue.Input, data []byte, binary bool, style *pgvalue.Style) string {
	arg, err := in.Arg(new([]byte), append([]byte{}, data...), binary, style)
	if err != nil {
		return string(pgerr.From(err).State)
	}
	var cell wire.Cell
	must(0, cell.Parse(must(arg.Append(nil, nil))(t)))(t)
	text, _ := pgvalue.NewEncoder(in.Type, false)(nil, cell, style)
	raw, _ := pgvalue.NewEncoder(in.Type, true)(nil, cell, style)
	return fmt.Sprintf("%q", [][]byte{text, raw})
}
