package spandrel_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"
	"uuid"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	googleuuid "github.com/google/uuid"
	_ "github.com/googleapis/go-sql-spanner"
	"github.com/shopspring/decimal"

	"github.com/spandrel/spandrel/dsn"
)

// Wherever Google's driver stores a value, spandrel stores the same, unless the
// case has a row in the table of differences in docs/types.md.
func TestStoredDataDiffersFromGooglesDriverOnlyAsDocumented(t *testing.T) {
	page, err := os.ReadFile("docs/types.md")
	check(t, err)
	_, section, _ := strings.Cut(string(page), "## Differences from go-sql-spanner")
	section, _, _ = strings.Cut(section, "\n## ")
	listed := map[string]bool{} // whether a case has shown the row to be true
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, " | "); strings.HasPrefix(line, "| `") {
			listed[strings.TrimPrefix(cells[0], "| ")] = false
		}
	}

	valuesEachDialect(t, func(t *testing.T, d dsn.Dialect) {
		database := valuesDatabase(t, d)
		t.Setenv("SPANNER_EMULATOR_HOST", database.Addr)
		ours := connect(t, database.DSN())
		theirs, err := sql.Open("spanner", database.Addr+"/"+database.Path+";usePlainText=true")
		check(t, err)
		defer theirs.Close()
		id := 0
		store := func(db *sql.DB, column string, arg any) (outcome string, stored bool) {
			id++
			if _, err := db.ExecContext(t.Context(), fmt.Sprintf("INSERT INTO v (id, %s) VALUES (%d, ?)", column, id), arg); err != nil {
				return err.Error(), false
			}
			return fmt.Sprintf("%#v", valuesGet[any](t, ours, "SELECT "+column+" FROM v WHERE id = ?", id)), true
		}
		for _, tc := range valuesCompared() {
			google, stored := store(theirs, tc.column, tc.arg)
			if !stored {
				continue
			}
			got, _ := store(ours, tc.column, tc.arg)
			if _, intended := listed[tc.row]; got != google && !intended {
				t.Errorf("%T %[1]v into %s (%s):\n spandrel %.200s\n   Google %s", tc.arg, tc.column, tc.row, got, google)
			} else if got != google {
				listed[tc.row] = true
			}
		}
	})
	for row, seen := range listed {
		if !seen {
			t.Errorf("the page lists a difference that no case shows: %s", row)
		}
	}
}

// A valuesCase is an argument for a column, and the docs' row for it if it may differ.
type valuesCase struct {
	column string
	arg    any
	row    string
}

func valuesCompared() (cases []valuesCase) {
	type label string
	noon := time.Date(2024, 2, 29, 12, 0, 0, 5, time.FixedZone("", 9*3600))
	id := uuid.MustParse("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
	for column, args := range map[string][]any{
		"b":        {true, sql.NullBool{Valid: true}, spanner.NullBool{}, nil},
		"i":        {math.MinInt64, int32(-1), uint32(1), "12", new(int64(7)), (*int64)(nil), time.Second, 2.0, sql.NullInt64{Int64: 1, Valid: true}},
		"f32":      {float32(0.1), 0.1, 3, float32(math.Inf(1))},
		"f":        {0.1, float32(0.1), math.NaN(), 1 << 40, big.NewRat(1, 4), "NaN"},
		"n":        {"1.5", 7, 0.25, big.NewRat(-5, 4), decimal.New(15, -1), spanner.PGNumeric{Numeric: "1.50", Valid: true}},
		"s":        {"", "007", "é", label("a"), googleuuid.UUID(id), sql.NullString{}, 12, true, 1.5},
		"y":        {[]byte("abcd"), []byte{}, []byte(nil), ""},
		"d":        {civil.DateOf(noon), "2024-02-29", spanner.NullDate{}},
		"ts":       {noon, time.Time{}, "2024-02-29T12:00:00Z", &noon},
		"j":        {`{"n":9007199254740993}`, spanner.NullJSON{Value: map[string]any{"a": "<"}, Valid: true}, spanner.PGJsonB{Value: 1, Valid: true}, json.RawMessage("[1]")},
		"i_list":   {[]int64{1}, []int{}, []int64(nil), []spanner.NullInt64{{}}},
		"s_list":   {[]string{"a", ""}, []*string{nil}},
		"f32_list": {[]float32{0.1}},
		"y_list":   {[][]byte{{1}, nil}},
		"d_list":   {[]civil.Date{civil.DateOf(noon)}},
	} {
		for _, arg := range args {
			cases = append(cases, valuesCase{column: column, arg: arg})
		}
	}
	return append(cases,
		valuesCase{"y", "abcd", "`\"abcd\"` into BYTES"},
		valuesCase{"s", []byte("abcd"), ""},
		valuesCase{"s", id, ""},
		valuesCase{"s", "\xff", ""},
		valuesCase{"s", noon, "`time.Time` into STRING"},
		valuesCase{"i", uint64(math.MaxUint64), "`uint64` above MaxInt64 into INT64"},
		valuesCase{"i", 1.5, "`1.5` into INT64"},
		valuesCase{"f", 1<<53 + 1, "`1<<53 + 1` into FLOAT64"},
		valuesCase{"f32", math.Pi, "`math.Pi` into FLOAT32"},
		valuesCase{"n", big.NewRat(1, 3), "`big.NewRat(1, 3)` into NUMERIC"},
		valuesCase{"n", "0.0000000001", ""},
		valuesCase{"n", 0.1234567890123456, "`0.1234567890123456` into NUMERIC"},
		valuesCase{"d", time.Date(2024, 2, 29, 0, 0, 0, 0, noon.Location()), "`time.Time` at midnight in Tokyo into DATE"},
		valuesCase{"d", noon, "`time.Time` at noon into DATE"},
		valuesCase{"ts", civil.DateOf(noon), "`civil.Date` into TIMESTAMP"},
		valuesCase{"j", `{"a":1,"a":2}`, "`{\"a\":1,\"a\":2}` into JSON"},
		valuesCase{"j", "0.12345678901234567891", "`0.12345678901234567891` into JSON"},
	)
}
