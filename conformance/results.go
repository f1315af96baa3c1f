package conformance

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"

	"github.com/spandrel/spandrel/errmap"
)

// A read is a stored value and what it is scanned as. The type of each of its
// wants is a destination.
type read struct {
	column string
	stored any
	// plain are the destinations that database/sql can fill without ScanColumn.
	plain []any
	rich  []any
}

// unfit is a destination, given by its zero value, that must be refused.
type unfit struct{ zero any }

var resultRules = []rule{
	reads("a number fills any type that holds it",
		read{"c_int64", 300,
			[]any{300, uint16(300), count(300), 300.0, "300", new(int64(300)), sql.Null[count]{V: 300, Valid: true}, unfit{int8(0)}},
			[]any{spanner.NullInt64{Int64: 300, Valid: true}, *big.NewRat(300, 1), unfit{false}}},
		read{"c_int64", -1, []any{unfit{uint64(0)}}, nil},
		read{"c_int64", oddInteger, []any{int64(oddInteger)}, []any{unfit{0.0}}},
		read{"c_float64", 1.5, []any{1.5, float32(1.5), ratio(1.5), "1.5", unfit{0}}, nil},
		read{"c_float64", math.Pi, []any{math.Pi}, []any{unfit{float32(0)}}},
		read{"c_float32", float32(0.1), []any{float32(0.1), sql.Null[float32]{V: 0.1, Valid: true}}, []any{0.1}},
		read{"c_bool", true, []any{true, flag(true), "true", sql.NullBool{Bool: true, Valid: true}}, []any{1}},
	),
	reads("NUMERIC comes out exactly",
		read{"c_numeric", longDecimal,
			[]any{longDecimal, decimal(longDecimal), []byte(longDecimal), unfit{int64(0)}},
			[]any{*rat(longDecimal), unfit{0.0}}},
		read{"c_numeric", "12", []any{12, uint8(12), 12.0}, nil},
		read{"c_numeric", "0.1", []any{0.1, sql.NullFloat64{Float64: 0.1, Valid: true}, unfit{0}}, nil},
	),
	reads("JSON comes out as the same document",
		read{"c_json", oddJSON,
			[]any{oddJSON, []byte(oddJSON), json.RawMessage(oddJSON), document{oddInteger}},
			[]any{struct{ N int64 }{oddInteger}, map[string]any{"N": json.Number("9007199254740993")}}},
	),
	reads("a JSON null is no number",
		read{"c_json", "null", []any{"null", unfit{0}}, []any{map[string]any(nil), unfit{false}}},
	),
	reads("text and bytes fill each other",
		read{"c_string", "abcd", []any{"abcd", label("abcd"), abcd, unfit{0}}, []any{blob("abcd")}},
		read{"c_bytes", abcd, []any{abcd, "abcd", blob("abcd")}, nil},
		read{"c_string", "", []any{"", []byte{}, sql.NullString{Valid: true}}, nil},
		read{"c_bytes", []byte{}, []any{[]byte{}}, nil},
		read{"c_string", uuidText, nil, []any{sampleUUID}},
	),
	reads("times come out in UTC",
		read{"c_timestamp", noon.In(tokyo),
			[]any{noon, moment(noon), sql.NullTime{Time: noon, Valid: true}, "2024-02-29T12:00:00.123456789Z"},
			[]any{unfit{civil.Date{}}}},
		read{"c_date", leapDate, []any{leapDay, leapDate}, []any{"2024-02-29", spanner.NullDate{Date: leapDate, Valid: true}}},
	),
	reads("an array fills a slice, and a NULL element needs room",
		read{"c_int64_array", []int{1, 2}, []any{[]int64{1, 2}}, []any{[]int{1, 2}, counts{1, 2}, []string{"1", "2"}, [2]int{1, 2}, unfit{[3]int{}}}},
		read{"c_int64_array", []any{1, nil},
			[]any{[]any{int64(1), nil}, unfit{[]int64{}}},
			[]any{[]*int64{new(int64(1)), nil}, []sql.NullInt64{{Int64: 1, Valid: true}, {}}, []spanner.NullInt64{{Int64: 1, Valid: true}, {}}}},
		read{"c_string_array", []string{}, []any{[]string{}}, []any{[]*label{}}},
		read{"c_float32_array", []float32{0.5}, []any{[]float32{0.5}}, []any{[]float64{0.5}}},
		read{"c_date_array", []civil.Date{leapDate}, []any{[]time.Time{leapDay}}, []any{[]civil.Date{leapDate}}},
	),
	reads("NULL needs a destination that can say so",
		read{"c_int64", nil, []any{(*int64)(nil), sql.NullInt64{}, sql.Null[count]{}, spanner.NullInt64{}, unfit{0}}, nil},
		read{"c_string", nil, []any{(*string)(nil), []byte(nil), sql.NullString{}, unfit{""}}, nil},
		read{"c_date", nil, []any{sql.NullTime{}, spanner.NullDate{}, unfit{time.Time{}}}, nil},
		read{"c_json", nil, []any{[]byte(nil), (*document)(nil)}, []any{json.RawMessage(nil), spanner.NullJSON{}, map[string]any(nil)}},
		read{"c_int64_array", nil, []any{(*[]int64)(nil)}, []any{[]int64(nil)}},
	),
	{"sql.RawBytes takes any scalar", func(c *check) {
		rows, raw := c.query("SELECT 'a', 1, true"), make([]sql.RawBytes, 3)
		rows.Next()
		c.must(rows.Scan(&raw[0], &raw[1], &raw[2]))
		c.equal("the row", fmt.Sprintf("%s", raw), "[a 1 true]")
	}},
	{"a row of any marshals to natural JSON", func(c *check) {
		columns := []string{"id", "c_bool", "c_float32", "c_numeric", "c_date", "c_int64_array", "c_string_array", "c_float64_array"}
		id := c.newID()
		c.exec(insertRow(columns), id, true, 0.1, "1.5", leapDate, []int{1, 2}, []any{"a", nil}, nil)
		text, err := json.Marshal(c.next(c.query("SELECT "+strings.Join(columns[1:], ", ")+" FROM {types} WHERE id = ?", id)))
		c.must(err)
		c.equal("the row", string(text), `[true,0.1,"1.5","2024-02-29T00:00:00Z",[1,2],["a",null],null]`)
	}},
	{"ColumnTypes gives a name and a scan type for every column", func(c *check) {
		samples := map[string]any{"c_date": leapDate, "c_timestamp": noon, "c_uuid": sampleUUID}
		for _, column := range c.columns() {
			sample, ok := samples[column.name]
			if !ok {
				sample = "1"
			}
			first := c.storeValue(column.name, sample)
			c.storeValue(column.name+"_array", []any{sample, nil})
			rows := c.query("SELECT "+column.name+", "+column.name+"_array FROM {types} WHERE id >= ?", first)
			types, err := rows.ColumnTypes()
			c.must(err)
			name := strings.TrimSuffix(column.googleSQL, "(MAX)")
			c.equal("the type", types[0].DatabaseTypeName(), c.either(name, column.reported))
			c.equal("the type", types[1].DatabaseTypeName(), c.either("ARRAY<"+name+">", "_"+column.reported))
			for rows.Next() {
				c.must(rows.Scan(reflect.New(types[0].ScanType()).Interface(), reflect.New(types[1].ScanType()).Interface()))
			}
			c.must(rows.Err())
		}
	}},
}

func reads(name string, all ...read) rule {
	return rule{name, func(c *check) {
		for _, r := range all {
			rows := c.query("SELECT "+r.column+" FROM {types} WHERE id = ?", c.storeValue(r.column, r.stored))
			c.next(rows)
			for i, want := range slices.Concat(r.plain, r.rich) {
				c.scans(rows, r.column, want, i >= len(r.plain))
			}
			c.must(rows.Close())
		}
	}}
}

// scans scans the current row once more.
func (c *check) scans(rows *sql.Rows, column string, want any, rich bool) {
	bad, refused := want.(unfit)
	if refused {
		want = bad.zero
	}
	c.run(fmt.Sprintf("%s into %T", column, want), func(c *check) {
		if rich {
			c.needs(scanColumn)
		}
		dest := reflect.New(reflect.TypeOf(want))
		switch err := rows.Scan(dest.Interface()); {
		case !refused:
			c.must(err)
			c.equal("the value", dest.Elem().Interface(), want)
		case err == nil:
			c.Errorf("got %#v; want an error", dest.Elem().Interface())
		case c.lacks[scanColumn] == nil:
			spannerType := strings.ToUpper(strings.Split(column, "_")[1])
			c.refused(err, errmap.ErrConversion, column, dest.Elem().Type().String(), spannerType)
		}
	})
}
