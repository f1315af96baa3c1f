package bench

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"cloud.google.com/go/spanner"
)

// nativeArrays makes go-sql-spanner return []float32 and the like, which is its
// fastest way. spandrel accepts the key and needs no telling.
const nativeArrays = "decode_to_native_arrays=true"

// targets are the workloads that have a stated target against go-sql-spanner.
func targets() []workload {
	return []workload{
		{name: "one row, one caller", sql: scan("mixed"), client: clientScan, target: 1.8, allocations: 150},
		{name: "one row, 64 callers", callers: 64, sql: scan("mixed"), client: clientScan, target: 2.5},
		{name: "# rows", sizes: []int{100}, sql: scan("mixed"), client: clientScan, target: 3.5},
		{name: "# rows", sizes: []int{50_000}, sql: scan("mixed"), client: clientScan, target: 6},
		{name: "# rows in a read/write transaction", sizes: []int{50_000}, sql: scanInTransaction, target: 7.5},
		{name: "autocommit INSERT", writes: 1, sql: insert, target: 1.8},
		{name: "INSERT of # rows", sizes: []int{300}, writes: 1, sql: insert, target: 4.5},
		{name: "a read and two updates, 64 callers", callers: 64, writes: 2, sql: transfer, target: 2.5},
		{name: "# vectors of 768 FLOAT32", sizes: []int{200}, params: nativeArrays, sql: scan("vectors"), target: 20},
		{name: "# cells of 2 MiB", sizes: []int{8}, sql: scan("blobs"), target: 2.5},
	}
}

// byKey is how queries end, so that each has a parameter. PostgreSQL's is $1.
const byKey = " WHERE id >= @p1"

func scan(shape string) func(*handle, int) op {
	return func(db *handle, rows int) op { return scanWith(db, newReader(shape, rows)) }
}

func scanWith(db *handle, r *reader) op {
	query := r.SQL + byKey
	if db.postgres {
		query = strings.Replace(query, "@p", "$", 1)
	}
	return func(ctx context.Context, thorough bool) error { return r.scan(ctx, db, thorough, query, key(0)) }
}

func clientScan(client *spanner.Client, rows int) op {
	r := newReader("mixed", rows)
	query := r.SQL + byKey
	take := func(row *spanner.Row) error {
		err := row.Columns(r.dest...)
		r.took(r.dest...)
		return err
	}
	return func(ctx context.Context, thorough bool) error {
		r.begin(thorough)
		statement := spanner.Statement{SQL: query, Params: map[string]any{"p1": key(0)}}
		return r.end(client.Single().QueryWithOptions(ctx, statement, spanner.QueryOptions{ExperimentalBorrowRows: true}).Do(take))
	}
}

func inTransaction(ctx context.Context, db *handle, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func scanInTransaction(db *handle, rows int) op {
	r := newReader("mixed", rows)
	query := r.SQL + byKey
	return func(ctx context.Context, thorough bool) error {
		return inTransaction(ctx, db, func(tx *sql.Tx) error { return r.scan(ctx, tx, thorough, query, key(0)) })
	}
}

// changed returns a function that checks the results of an Exec.
func changed(want int) func(sql.Result, error) error {
	return func(result sql.Result, err error) error {
		if err != nil {
			return err
		}
		n, err := result.RowsAffected()
		if err == nil && n != int64(want) {
			err = fmt.Errorf("%d rows were changed instead of %d", n, want)
		}
		return err
	}
}

const (
	insertEvent = "INSERT INTO " + events + " (id, name, score) VALUES (?, ?, ?)"
	updateEvent = "UPDATE " + events + " SET score = score + @p1 WHERE id = @p2"
)

func insert(db *handle, rows int) op {
	statement := insertEvent + strings.Repeat(", (?, ?, ?)", rows-1)
	var args []any
	for row := range rows {
		args = append(args, event(row)...)
	}
	return func(ctx context.Context, _ bool) error { return changed(rows)(db.ExecContext(ctx, statement, args...)) }
}

func transfer(db *handle, _ int) op {
	r := newReader("mixed", 1)
	query := r.SQL + byKey
	return func(ctx context.Context, thorough bool) error {
		return inTransaction(ctx, db, func(tx *sql.Tx) error {
			err := r.scan(ctx, tx, thorough, query, key(0))
			for i := 0; i < 2 && err == nil; i++ {
				err = changed(1)(tx.ExecContext(ctx, updateEvent, score(i), key(i)))
			}
			return err
		})
	}
}
