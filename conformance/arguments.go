package conformance

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"
	"time"
	"uuid"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
)

// A write is an argument for a column, and what an any then reads, or a refusal.
type write struct {
	column    string
	arg, want any
}

// A refusal is a conversion error that has this text, which is the Spanner type
// wherever there is one to name.
type refusal string

var argumentRules = []rule{
	writes("a value that Spanner cannot hold is an error",
		write{"c_int64", uint64(math.MaxInt64) + 1, refusal("INT64")},
		write{"c_int64_array", []uint64{math.MaxUint64}, refusal("element 0")},
		write{"c_string", "\xff", refusal("STRING")},
		write{"c_string", []byte{0xff}, refusal("STRING")},
		write{"c_string", broken{}, refusal("no value today")},
		write{"c_timestamp", noon.AddDate(8000, 0, 0), refusal("TIMESTAMP")},
	),
	writes("text and bytes keep their bytes",
		write{"c_bytes", "abcd", abcd},
		write{"c_string", abcd, "abcd"},
		write{"c_string", "007", "007"},
		write{"c_string", " 2024-02-29 12:00:00", " 2024-02-29 12:00:00"},
		write{"c_bytes", []byte{0, 0xff}, []byte{0, 0xff}},
		write{"c_bytes_array", []string{"abcd"}, [][]byte{abcd}},
	),
	writes("a number converts only if it stays the same",
		write{"c_int64", "12", int64(12)},
		write{"c_int64", 12.0, int64(12)},
		write{"c_int64", uint64(math.MaxInt64), int64(math.MaxInt64)},
		write{"c_int64", "12x", refusal("INT64")},
		write{"c_int64", 1.5, refusal("INT64")},
		write{"c_int64", rat("1.5"), refusal("INT64")},
		write{"c_int64_array", []float64{1.5}, refusal("INT64")},
		write{"c_float64", 3, 3.0},
		write{"c_float64", math.NaN(), math.NaN()},
		write{"c_float64", oddInteger, refusal("FLOAT64")},
		write{"c_float64", rat(longDecimal), refusal("FLOAT64")},
		write{"c_float32", 0.1, float32(0.1)},
		write{"c_float32", math.Pi, refusal("FLOAT32")},
		write{"c_float32", 1<<24 + 1, refusal("FLOAT32")},
		write{"c_float32_array", []float64{0.5}, []float32{0.5}},
		write{"c_string", 12, "12"},
		write{"c_string", 1e15, "1000000000000000"},
		write{"c_bool", 1, true},
		write{"c_bool", 2, refusal("BOOL")},
	),
	writes("NUMERIC takes any exact number",
		write{"c_numeric", longDecimal, longDecimal},
		write{"c_numeric", decimal(longDecimal), longDecimal},
		write{"c_numeric", rat(longDecimal), longDecimal},
		write{"c_numeric", big.NewInt(-5), "-5"},
		write{"c_numeric", oddInteger, "9007199254740993"},
		write{"c_numeric", 0.1, "0.1"},
		write{"c_numeric", 1234567890.123456, "1234567890.123456"},
		write{"c_numeric", rat("1/3"), refusal("NUMERIC")},
		write{"c_numeric", math.Inf(1), refusal("NUMERIC")},
		write{"c_numeric_array", []float64{0.1, 2}, []string{"0.1", "2"}},
	),
	{"NUMERIC never rounds", func(c *check) {
		var want any = refusal("NUMERIC")
		if c.postgres {
			want = "0.0000000001"
		}
		c.stores(write{"c_numeric", "0.0000000001", want}, write{"c_numeric", rat("1e-10"), want})
	}},
	writes("JSON takes a document in any form",
		write{"c_json", oddJSON, []byte(oddJSON)},
		write{"c_json", []byte(oddJSON), []byte(oddJSON)},
		write{"c_json", json.RawMessage(oddJSON), []byte(oddJSON)},
		write{"c_json", document{oddInteger}, []byte(oddJSON)},
		write{"c_json", map[string]int64{"N": oddInteger}, []byte(oddJSON)},
		write{"c_json", struct{ N int64 }{oddInteger}, []byte(oddJSON)},
		write{"c_json", spanner.NullJSON{Value: document{oddInteger}, Valid: true}, []byte(oddJSON)},
		write{"c_json", "null", []byte("null")},
		write{"c_json", "hello", refusal("JSON")},
		write{"c_json", `{"a":1,"a":2}`, refusal("JSON")},
		write{"c_string", json.RawMessage(oddJSON), oddJSON},
		write{"c_json_array", []string{"9007199254740993"}, [][]byte{[]byte("9007199254740993")}},
	),
	writes("a DATE is the calendar day of a midnight",
		write{"c_date", time.Date(2024, 2, 29, 0, 0, 0, 0, tokyo), leapDay},
		write{"c_date", time.Date(2024, 2, 29, 0, 0, 0, 0, losAngeles), leapDay},
		write{"c_date", leapDate, leapDay},
		write{"c_date", "2024-02-29", leapDay},
		write{"c_date", "2024-02-29T00:00:00+09:00", leapDay},
		write{"c_date", noon, refusal("DATE")},
		write{"c_date_array", []time.Time{time.Date(2024, 2, 29, 0, 0, 0, 0, tokyo)}, []time.Time{leapDay}},
	),
	writes("a TIMESTAMP is an instant, and needs a zone",
		write{"c_timestamp", noon.In(tokyo), noon},
		write{"c_timestamp", time.Time{}, time.Time{}},
		write{"c_timestamp", "2024-02-29T21:00:00.123456789+09:00", noon},
		write{"c_timestamp", "2024-02-29 12:00:00", refusal("TIMESTAMP")},
		write{"c_timestamp", leapDate, refusal("TIMESTAMP")},
	),
	writes("a UUID in a STRING column is its text",
		write{"c_string", sampleUUID, uuidText},
		write{"c_string_array", []uuid.UUID{sampleUUID}, []string{uuidText}},
		write{"c_bytes", sampleUUID, sampleUUID[:]},
	),
	{"a UUID column takes a UUID or its text", func(c *check) {
		c.needs(uuidType)
		c.stores(
			write{"c_uuid", sampleUUID, uuidText},
			write{"c_uuid", strings.ToUpper(uuidText), uuidText},
			write{"c_uuid", "f81d", refusal("UUID")},
			write{"c_uuid_array", []uuid.UUID{sampleUUID}, []string{uuidText}},
		)
	}},
	writes("empty stays empty",
		write{"c_string", "", ""},
		write{"c_bytes", []byte{}, []byte{}},
		write{"c_bytes", "", []byte{}},
		write{"c_int64_array", []int{}, []int64{}},
		write{"c_date_array", []any{}, []time.Time{}},
		write{"c_bytes_array", [][]byte{{}, nil}, []any{[]byte{}, nil}},
	),
	writes("named types, pointers and wrappers are their underlying type",
		write{"c_string", label("a"), "a"},
		write{"c_int64", new(new(count(7))), int64(7)},
		write{"c_float64", ratio(0.5), 0.5},
		write{"c_bool", flag(true), true},
		write{"c_bytes", blob("abcd"), abcd},
		write{"c_timestamp", moment(noon), noon},
		write{"c_int64", sql.Null[count]{V: 7, Valid: true}, int64(7)},
		write{"c_date", sql.NullTime{Time: leapDay, Valid: true}, leapDay},
		write{"c_numeric", spanner.NullNumeric{Numeric: *rat("2.5"), Valid: true}, "2.5"},
		write{"c_int64_array", counts{1, 2}, []int64{1, 2}},
		write{"c_string_array", []*label{new(label("a")), nil}, []any{"a", nil}},
		write{"c_bool_array", []sql.NullBool{{}, {Valid: true}}, []any{nil, false}},
		write{"c_numeric_array", []decimal{"1.5"}, []string{"1.5"}},
		write{"c_date_array", []civil.Date{leapDate}, []time.Time{leapDay}},
	),
	{"every kind of NULL fits every type", func(c *check) {
		for _, null := range []any{
			nil, (*int64)(nil), (*label)(nil), (*decimal)(nil), (*time.Time)(nil), []byte(nil), []string(nil), map[string]any(nil),
			sql.NullString{}, sql.NullBool{}, sql.NullFloat64{}, sql.Null[[]int]{},
			spanner.NullInt64{}, spanner.NullDate{}, spanner.NullNumeric{}, spanner.NullJSON{}, spanner.PGJsonB{}, spanner.NullUUID{},
		} {
			c.run(fmt.Sprintf("%T", null), func(c *check) {
				columns := c.columnNames()
				nulls := make([]any, len(columns))
				for i := range nulls {
					nulls[i] = null
				}
				c.storesRow(columns, nulls, make([]any, len(columns)))
			})
		}
	}},
	{"spanner.CommitTimestamp stands for the commit's time", func(c *check) {
		for _, path := range paths {
			var report spandrel.Report
			id := c.newID()
			c.must(path.write(c.with(spandrel.Record(&report)), []string{"id", "committed", "c_date"}, []any{id, spanner.CommitTimestamp, leapDay}))
			c.equal(path.name, c.next(c.query("SELECT committed FROM {types} WHERE id = ?", id)), []any{report.CommitTimestamp})
		}
	}},
}

func writes(name string, all ...write) rule { return rule{name, func(c *check) { c.stores(all...) }} }

// paths are the ways in which a value reaches a column. They must all agree.
var paths = []struct {
	name  string
	write func(c *check, columns []string, row []any) error
}{
	{"a new statement", func(c *check, columns []string, row []any) error { return c.try(c.unique(insertRow(columns)), row...) }},
	{"a statement that has run", func(c *check, columns []string, row []any) error { return c.try(insertRow(columns), row...) }},
	{"a mutation", func(c *check, columns []string, row []any) error {
		return c.apply(spandrel.Insert(c.names.Replace("{types}"), columns, row))
	}},
}

func insertRow(columns []string) string {
	return "INSERT INTO {types} (" + strings.Join(columns, ", ") + ") VALUES (?" + strings.Repeat(", ?", len(columns)-1) + ")"
}

func (s *suite) columnNames() (names []string) {
	for _, column := range s.columns() {
		names = append(names, column.name, column.name+"_array")
	}
	return names
}

func (c *check) stores(all ...write) {
	for _, w := range all {
		c.run(fmt.Sprintf("%T into %s", w.arg, w.column), func(c *check) {
			text, refused := w.want.(refusal)
			if !refused {
				c.storesRow([]string{w.column}, []any{w.arg}, []any{w.want})
				return
			}
			for i, path := range paths {
				place := "argument 2"
				if i == len(paths)-1 {
					place = w.column
				}
				err := path.write(c, []string{"id", w.column}, []any{c.newID(), w.arg})
				c.refused(err, errmap.ErrConversion, place, reflect.TypeOf(w.arg).String(), string(text))
			}
		})
	}
}

// storesRow writes args by every path, and expects to read want each time.
func (c *check) storesRow(columns []string, args, want []any) {
	first := c.lastID + 1
	for _, path := range paths {
		if err := path.write(c, append([]string{"id"}, columns...), append([]any{c.newID()}, args...)); err != nil {
			c.Fatalf("by %s: %v", path.name, err)
		}
	}
	rows := c.query("SELECT "+strings.Join(columns, ", ")+" FROM {types} WHERE id >= ? ORDER BY id", first)
	for _, path := range paths {
		row := c.next(rows)
		if row == nil {
			c.Fatal("a row was not stored")
		}
		for i := range row {
			c.equal(columns[i]+", by "+path.name, row[i], want[i])
		}
	}
}
