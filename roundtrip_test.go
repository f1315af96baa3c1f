package spandrel_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
)

func TestRoundTrips(t *testing.T) {
	upsert := spandrel.Upsert("counters", []string{"id", "n"}, []any{1, 0})
	inTx := func(ctx context.Context, t *testing.T, db *sql.DB, options *sql.TxOptions, queries ...string) {
		tx := must(db.BeginTx(ctx, options))
		for _, query := range queries {
			exec(t, tx, query)
		}
		check(t, tx.Commit())
	}
	tests := []struct {
		name, want string
		work       func(*testing.T, *sql.DB)
	}{
		{"a connection", "", func(t *testing.T, db *sql.DB) { reserve(t, db) }},
		{"Prepare", "", func(t *testing.T, db *sql.DB) { must(db.PrepareContext(t.Context(), increment)).Close() }},
		{"an empty transaction", "", func(t *testing.T, db *sql.DB) { inTx(t.Context(), t, db, nil) }},
		{"a query", "ExecuteStreamingSql", func(t *testing.T, db *sql.DB) { exec(t, db, "SELECT n FROM counters WHERE id = ?", 1) }},
		{"a write", "ExecuteSql Commit", func(t *testing.T, db *sql.DB) { exec(t, db, "UPDATE counters SET n = ? WHERE id = ?", 2, 1) }},
		{"a script of writes", "ExecuteBatchDml Commit", func(t *testing.T, db *sql.DB) { exec(t, db, increment+";"+increment) }},
		{"mutations", "BeginTransaction Commit", func(t *testing.T, db *sql.DB) { check(t, spandrel.Apply(t.Context(), db, upsert)) }},
		{"a transaction", "ExecuteStreamingSql ExecuteSql ExecuteSql Commit", func(t *testing.T, db *sql.DB) {
			inTx(t.Context(), t, db, nil, counter, increment, increment)
		}},
		{"a read-only transaction", "ExecuteStreamingSql ExecuteStreamingSql", func(t *testing.T, db *sql.DB) {
			inTx(t.Context(), t, db, &sql.TxOptions{ReadOnly: true}, counter, counter)
		}},
		{"20 writes with auto_batch_dml", "ExecuteBatchDml Commit", func(t *testing.T, db *sql.DB) {
			inTx(spandrel.With(t.Context(), spandrel.Set("auto_batch_dml", "true")), t, db, nil, strings.Split(strings.Repeat(increment+";", 19)+increment, ";")...)
		}},
	}
	for _, dialect := range []dsn.Dialect{dsn.GoogleSQL, dsn.PostgreSQL} {
		for kind, parameters := range sessionKinds {
			r := newRig(t, dialect, parameters)
			// The first mutation of a table asks for its column types.
			check(t, spandrel.Apply(t.Context(), r.db, upsert))
			for _, test := range tests {
				t.Run(dialect.String()+"/"+kind+"/"+test.name, func(t *testing.T) {
					r.ResetCalls()
					test.work(t, r.db)
					equal(t, "calls", r.methods(), test.want)
				})
			}
		}
	}
}
