package spandrel_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

// A valuesKind draws the values of a column, in the form that an any reads them.
type valuesKind struct {
	column string
	edges  []any
	random func(*rand.Rand) any
}

func valuesKinds(d dsn.Dialect) []valuesKind {
	first, last := time.Time{}, time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC)
	instant := func(r *rand.Rand) time.Time {
		return time.Unix(first.Unix()+r.Int64N(last.Unix()-first.Unix()), r.Int64N(1e9)).UTC()
	}
	const day = 24 * time.Hour
	largest := strings.Repeat("9", 29) + ".999999999"
	numerics := []any{"0", largest, "-" + largest, "0.000000001"}
	if d == dsn.PostgreSQL {
		numerics = append(numerics, "NaN", "1.50", strings.Repeat("9", 200)+"."+strings.Repeat("9", 200))
	}
	return []valuesKind{
		{"b", []any{true, false}, func(r *rand.Rand) any { return r.IntN(2) == 0 }},
		{"i", []any{int64(0), int64(math.MinInt64), int64(math.MaxInt64)}, func(r *rand.Rand) any { return int64(r.Uint64()) >> r.IntN(64) }},
		{"f32",
			[]any{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.MaxFloat32), float32(-math.MaxFloat32), float32(math.SmallestNonzeroFloat32)},
			func(r *rand.Rand) any { return math.Float32frombits(r.Uint32()) }},
		{"f",
			[]any{math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.MaxFloat64, math.SmallestNonzeroFloat64, math.Copysign(0, -1)},
			func(r *rand.Rand) any { return math.Float64frombits(r.Uint64()) }},
		{"n", numerics, func(r *rand.Rand) any { return fmt.Sprintf("%d.%08d7", int64(r.Uint64()), r.IntN(1e8)) }},
		{"s", []any{"", "007", "NaN", "null", "\U0010ffff\ufeff", "2024-02-29", "spanner.commit_timestamp()"}, func(r *rand.Rand) any {
			runes := make([]rune, r.IntN(12))
			for i := range runes {
				runes[i] = 1 + r.Int32N(0x10ffff)>>r.IntN(20) // A surrogate becomes U+FFFD.
			}
			return string(runes)
		}},
		{"y", []any{[]byte{}, []byte{0}, []byte{0xfb, 0xff}}, func(r *rand.Rand) any { return valuesNoise(r, r.IntN(20)) }},
		{"d", []any{first, last.Truncate(day), time.Date(1582, 10, 10, 0, 0, 0, 0, time.UTC)}, func(r *rand.Rand) any { return instant(r).Truncate(day) }},
		{"ts", []any{first, last, time.Unix(0, -1).UTC()}, func(r *rand.Rand) any { return instant(r) }},
		{"j",
			[]any{[]byte("null"), []byte("{}"), []byte("[]"), []byte(`""`), []byte("18446744073709551615"), []byte("-9223372036854775808")},
			func(r *rand.Rand) any { return []byte("[" + strconv.FormatInt(int64(r.Uint64()), 10) + "]") }},
	}
}

func valuesNoise(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

// draw returns the nth value and array: NULL, then the edges, then random ones.
// The arrays are empty, of all edges, and then random, with a NULL in every third.
func (k valuesKind) draw(r *rand.Rand, n int) (scalar, list any) {
	if n == 0 {
		return nil, nil
	}
	if scalar = k.random(r); n <= len(k.edges) {
		scalar = k.edges[n-1]
	}
	var elements []any
	if n == 2 {
		elements = k.edges
	} else if n > 2 {
		for range r.IntN(5) {
			elements = append(elements, k.random(r))
		}
	}
	if n%3 == 0 {
		at := r.IntN(len(elements) + 1)
		return scalar, slices.Insert(elements, at, nil)
	}
	plain := reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(scalar)), 0, 0)
	for _, e := range elements {
		plain = reflect.Append(plain, reflect.ValueOf(e))
	}
	return scalar, plain.Interface()
}

func TestEveryTypeAndItsEdgesComeBackAsTheyWentIn(t *testing.T) {
	const seed, rows = 5, 24
	valuesEachDialect(t, func(t *testing.T, d dsn.Dialect) {
		r := rand.New(rand.NewPCG(seed, 0))
		// The proxy splits every string and list that it sends.
		db := connect(t, spandreltest.NewProxy(t, valuesDatabase(t, d), spandreltest.Rechunk(3), spandreltest.NoRecording()).DSN())
		columns, want := []string{"id"}, make([][]any, 2*rows)
		for id := range want {
			want[id] = []any{int64(id)}
		}
		for _, k := range valuesKinds(d) {
			columns = append(columns, k.column, k.column+"_list")
			for id := range want {
				scalar, list := k.draw(r, id%rows)
				want[id] = append(want[id], scalar, list)
			}
		}
		names := strings.Join(columns, ", ")
		for _, row := range want[:rows] {
			exec(t, db, "INSERT INTO v ("+names+") VALUES (?"+strings.Repeat(", ?", len(columns)-1)+")", row...)
		}
		check(t, spandrel.Apply(t.Context(), db, spandrel.Insert("v", columns, want[rows:]...)))

		result, err := db.QueryContext(t.Context(), "SELECT "+names+" FROM v ORDER BY id")
		check(t, err)
		defer result.Close()
		for id, row := range want {
			if !result.Next() {
				t.Fatalf("row %d is missing: %v", id, result.Err())
			}
			// Each row is read into any, and into a pointer to the type that was written.
			loose, typed := make([]any, len(row)), make([]any, len(row))
			for i, v := range row {
				if loose[i], typed[i] = new(any), new(*string); v != nil {
					typed[i] = reflect.New(reflect.TypeOf(v)).Interface()
				}
			}
			check(t, result.Scan(loose...))
			check(t, result.Scan(typed...))
			for i, v := range row {
				what := fmt.Sprintf("row %d, column %s", id, columns[i])
				valuesEqual(t, what, *loose[i].(*any), v)
				if v == nil {
					valuesEqual(t, what, *typed[i].(**string), (*string)(nil))
				} else {
					valuesEqual(t, what, reflect.ValueOf(typed[i]).Elem().Interface(), v)
				}
			}
		}
	})
}

func TestTheLargestCellsAreStoredAndRead(t *testing.T) {
	db := connect(t, valuesDatabase(t, dsn.GoogleSQL).DSN())
	data, text := valuesNoise(rand.New(rand.NewPCG(5, 0)), 10<<20), strings.Repeat("\U0001f600", 10<<20/4)
	check(t, spandrel.Apply(t.Context(), db, spandrel.Insert("v", []string{"id", "y", "s"}, []any{1, data, text})))
	if !bytes.Equal(valuesGet[[]byte](t, db, "SELECT y FROM v"), data) || valuesGet[string](t, db, "SELECT s FROM v") != text {
		t.Error("a cell has changed")
	}
}
