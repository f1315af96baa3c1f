package spandrel_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

// valuesTypes has the DDL name of each type that the emulator stores, in
// GoogleSQL and in PostgreSQL, by the name of its column in table v.
var valuesTypes = map[string][2]string{
	"b": {"BOOL", "boolean"}, "i": {"INT64", "bigint"}, "f32": {"FLOAT32", "real"}, "f": {"FLOAT64", "float8"},
	"n": {"NUMERIC", "numeric"}, "s": {"STRING(MAX)", "varchar"}, "y": {"BYTES(MAX)", "bytea"},
	"d": {"DATE", "date"}, "ts": {"TIMESTAMP", "timestamptz"}, "j": {"JSON", "jsonb"},
}

// valuesDatabase has a table v, with a column of each type and one of its array.
func valuesDatabase(t *testing.T, d dsn.Dialect) *spandreltest.Database {
	var columns strings.Builder
	for name, types := range valuesTypes {
		if d == dsn.PostgreSQL {
			fmt.Fprintf(&columns, ", %s %s, %[1]s_list %[2]s[]", name, types[1])
		} else {
			fmt.Fprintf(&columns, ", %s %s, %[1]s_list ARRAY<%[2]s>", name, types[0])
		}
	}
	if d == dsn.PostgreSQL {
		return spandreltest.NewDatabase(t, d, "CREATE TABLE v (id bigint PRIMARY KEY"+columns.String()+")")
	}
	return spandreltest.NewDatabase(t, d, "CREATE TABLE v (id INT64"+columns.String()+") PRIMARY KEY (id)")
}

func valuesEachDialect(t *testing.T, test func(t *testing.T, d dsn.Dialect)) {
	for _, d := range []dsn.Dialect{dsn.GoogleSQL, dsn.PostgreSQL} {
		t.Run(fmt.Sprint(d), func(t *testing.T) { test(t, d) })
	}
}

// valuesGet returns the one value of a query.
func valuesGet[T any](t *testing.T, db *sql.DB, query string, args ...any) (v T) {
	t.Helper()
	if err := db.QueryRowContext(t.Context(), query, args...).Scan(&v); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return v
}

// valuesEqual compares Go syntax, which tells types and the two zeros apart and
// lets NaN equal NaN.
func valuesEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if g, w := fmt.Sprintf("%T %#[1]v", got), fmt.Sprintf("%T %#[1]v", want); g != w {
		t.Errorf("%s:\n got %.400s\nwant %.400s", what, g, w)
	}
}
