package bench

import (
	"context"
	"database/sql"
	"fmt"

	"cloud.google.com/go/spanner"
	spannerdriver "github.com/googleapis/go-sql-spanner"

	"github.com/spandrel/spandrel"
)

func writes() []workload {
	return []workload{
		{name: "a DML batch of # statements", sizes: []int{100, 1000}, writes: 1, sql: statements(script{first: "START BATCH DML", last: "RUN BATCH"})},
		{name: "an automatic batch of # statements", sizes: []int{100, 1000}, writes: 1, params: "auto_batch_dml=true", sql: statements(script{})},
		{name: "# mutations", sizes: []int{100, 1000}, writes: 1, sql: apply, google: googleApply, client: clientApply},
		{name: "CopyFrom of # rows", sizes: []int{10_000, 100_000}, writes: 1, sql: copyFrom, google: googleApply, client: clientApply, clientTarget: 2},
		{name: "a transaction of # statements", sizes: []int{1000, 10_000}, writes: 1, sql: statements(script{counted: true})},
		{name: "a transaction of # statements in savepoints", sizes: []int{1000, 10_000}, writes: 1,
			sql: statements(script{counted: true, before: "SAVEPOINT s", after: "RELEASE SAVEPOINT s"})},
	}
}

// A script is what surrounds the INSERTs of a transaction: all, and each.
type script struct {
	first, last   string
	before, after string
	// counted asks for each row count, which would end a batch.
	counted bool
}

func statements(s script) func(*handle, int) op {
	return func(db *handle, n int) op {
		rows := list(n, event)
		return func(ctx context.Context, _ bool) error {
			return inTransaction(ctx, db, func(tx *sql.Tx) (err error) {
				exec := func(statement string, args ...any) {
					if err != nil || statement == "" {
						return
					}
					var result sql.Result
					if result, err = tx.ExecContext(ctx, statement, args...); s.counted && args != nil {
						err = changed(1)(result, err)
					}
				}
				exec(s.first)
				for _, row := range rows {
					exec(s.before)
					exec(insertEvent, row...)
					exec(s.after)
				}
				exec(s.last)
				return err
			})
		}
	}
}

func apply(db *handle, n int) op {
	rows := list(n, event)
	return func(ctx context.Context, _ bool) error {
		return spandrel.Apply(ctx, db, list(n, func(i int) spandrel.Mutation { return spandrel.Insert(events, eventColumns, rows[i]) })...)
	}
}

// sampleRows is how many different rows a load has. More would be ballast that
// makes the garbage collector run less often.
const sampleRows = 1000

func copyFrom(db *handle, n int) op {
	rows := list(sampleRows, event)
	source := func(yield func([]any, error) bool) {
		for i := 0; i < n && yield(rows[i%sampleRows], nil); i++ {
		}
	}
	return func(ctx context.Context, _ bool) error {
		stored, err := spandrel.CopyFrom(ctx, db, events, eventColumns, source, nil)
		if err == nil && stored != int64(n) {
			err = fmt.Errorf("CopyFrom stored %d rows of %d", stored, n)
		}
		return err
	}
}

// applyInBatches commits n rows as mutations of Google's client, a thousand at a time.
func applyInBatches(n int, commit func(context.Context, []*spanner.Mutation) error) op {
	rows := list(sampleRows, event)
	return func(ctx context.Context, _ bool) error {
		for left := n; left > 0; left -= sampleRows {
			batch := list(min(left, sampleRows), func(i int) *spanner.Mutation { return spanner.Insert(events, eventColumns, rows[i]) })
			if err := commit(ctx, batch); err != nil {
				return err
			}
		}
		return nil
	}
}

func clientApply(client *spanner.Client, n int) op {
	return applyInBatches(n, func(ctx context.Context, batch []*spanner.Mutation) error {
		_, err := client.Apply(ctx, batch)
		return err
	})
}

func googleApply(db *handle, n int) op {
	return applyInBatches(n, func(ctx context.Context, batch []*spanner.Mutation) error {
		conn, err := db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.Raw(func(raw any) error {
			_, err := raw.(spannerdriver.SpannerConn).Apply(ctx, batch)
			return err
		})
	})
}
