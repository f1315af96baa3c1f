package bench

import (
	"database/sql"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
	"uuid"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
)

// period is the number of rows after which a longer table repeats itself.
const period = 50_000

// A column has a value for each row, of the Go type that it is scanned into.
type column struct {
	name, spannerType string
	value             func(row int) any
}

// A source is a table that client and server both derive from its name, which
// is a shape and a number of rows: mixed_100.
type source struct {
	name    string
	columns []column
	rows    int
}

func sourceName(shape string, rows int) string { return shape + "_" + strconv.Itoa(rows) }

func parseSource(name string) (source, error) {
	shape, count, _ := strings.Cut(name, "_")
	rows, err := strconv.Atoi(count)
	s := source{name: name, columns: columnsOf(shape), rows: rows}
	if err != nil || s.columns == nil || rows > period && rows%period != 0 {
		return s, fmt.Errorf("table not found: %q", name)
	}
	return s, nil
}

func (s source) query() string {
	names := make([]string, len(s.columns))
	for i, c := range s.columns {
		names[i] = c.name
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM " + s.name
}

var epoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

func noise(seed, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

func list[T any](n int, element func(int) T) []T {
	elements := make([]T, n)
	for i := range elements {
		elements[i] = element(i)
	}
	return elements
}

func key(row int) int64     { return 1_000_000_007 * int64(row+1) }
func person(row int) string { return "Customer number " + strconv.Itoa(row) }
func score(row int) float64 { return float64(row)*1.25 + 0.1 }
func moment(row int) time.Time {
	return epoch.Add(time.Duration(row+1) * 61_000_123 * time.Microsecond)
}

var mixed = []column{
	{"id", "INT64", func(row int) any { return key(row) }},
	{"name", "STRING", func(row int) any { return person(row) }},
	{"score", "FLOAT64", func(row int) any { return score(row) }},
	{"active", "BOOL", func(row int) any { return row%3 == 0 }},
	{"created", "TIMESTAMP", func(row int) any { return moment(row) }},
	{"token", "BYTES", func(row int) any { return noise(row, 16) }},
	{"visits", "INT64", func(row int) any { return int64(row % 1000) }},
	{"note", "STRING", func(row int) any {
		if row%4 == 3 {
			return sql.NullString{}
		}
		return sql.NullString{String: fmt.Sprintf("customer%d@example.com", row), Valid: true}
	}},
}

// typed has a column of each type that go-sql-spanner can read too.
var typed = slices.Concat(mixed[:6], []column{
	{"ratio", "FLOAT32", func(row int) any { return float32(row) / 8 }},
	{"price", "NUMERIC", func(row int) any { return *big.NewRat(int64(row)*100+99, 100) }},
	{"born", "DATE", func(row int) any { return civil.DateOf(epoch).AddDays(row) }},
	{"uid", "UUID", func(row int) any { return uuid.UUID(noise(row, 16)).String() }},
	{"document", "JSON", func(row int) any {
		return spanner.NullJSON{Value: map[string]any{"name": person(row), "score": score(row)}, Valid: true}
	}},
	{"ids", "ARRAY<INT64>", func(row int) any { return list(8, func(i int) int64 { return key(row + i) }) }},
	{"tags", "ARRAY<STRING>", func(row int) any { return list(8, func(i int) string { return person(row + i) }) }},
	{"scores", "ARRAY<FLOAT64>", func(row int) any { return list(8, func(i int) float64 { return score(row + i) }) }},
	{"visited", "ARRAY<TIMESTAMP>", func(row int) any { return list(8, func(i int) time.Time { return moment(row + i) }) }},
})

// events is the table that is written to, and eventColumns are its columns.
const events = "events_0"

var eventColumns = []string{"id", "name", "score"}

func event(row int) []any { return []any{key(row), person(row), score(row)} }

// columnsOf returns nil for a shape that it does not know.
func columnsOf(shape string) []column {
	if i := slices.IndexFunc(typed, func(c column) bool { return c.name == shape }); i >= 0 {
		return typed[i : i+1]
	}
	if width, err := strconv.Atoi(strings.TrimPrefix(shape, "wide")); err == nil {
		return list(width, func(i int) column {
			c := mixed[i%len(mixed)]
			c.name += strconv.Itoa(i)
			return c
		})
	}
	switch shape {
	case "mixed":
		return mixed
	case "typed":
		return typed
	case "events":
		return mixed[:len(eventColumns)]
	case "vectors":
		return []column{mixed[0], {"embedding", "ARRAY<FLOAT32>", func(row int) any {
			random := rand.New(rand.NewPCG(uint64(row), 0))
			return list(768, func(int) float32 { return random.Float32() - 0.5 })
		}}}
	case "blobs":
		return []column{{"content", "BYTES", func(row int) any { return noise(row, 2<<20) }}}
	}
	return nil
}
