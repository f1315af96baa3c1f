package spandrel_test

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/spandrel/spandrel"
)

func Example_settings() {
	ctx, db, done := singers()
	defer done()

	conn := must(db.Conn(ctx))
	defer conn.Close()
	must(conn.ExecContext(ctx, "SET statement_timeout = '5s'"))
	fmt.Println(column[string](ctx, conn, "SHOW statement_timeout"))
	// Output: [5s] <nil>
}

func Example_readOnlyTransaction() {
	ctx, db, done := singers()
	defer done()

	tx := must(db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true}))
	defer tx.Rollback()
	fmt.Println(column[int](ctx, tx, "SELECT COUNT(*) FROM singers"))
	must(db.ExecContext(ctx, "DELETE FROM singers WHERE true"))
	fmt.Println(column[int](ctx, tx, "SELECT COUNT(*) FROM singers"))
	// Output:
	// [2] <nil>
	// [2] <nil>
}

func Example_savepoint() {
	ctx, db, done := singers()
	defer done()

	tx := must(db.BeginTx(ctx, nil))
	defer tx.Rollback()
	must(tx.ExecContext(ctx, "SAVEPOINT attempt"))
	if _, err := tx.ExecContext(ctx, "INSERT INTO singers (id, fans) VALUES (1, 1)"); err != nil {
		must(tx.ExecContext(ctx, "ROLLBACK TO attempt"))
		must(tx.ExecContext(ctx, "UPDATE singers SET fans = fans + 1 WHERE id = 1"))
	}
	fmt.Println(tx.Commit())
	// Output: <nil>
}

func Example_batch() {
	ctx, db, done := singers()
	defer done()

	conn := must(db.Conn(ctx))
	defer conn.Close()
	must(conn.ExecContext(ctx, "START BATCH DML"))
	must(conn.ExecContext(ctx, "UPDATE singers SET fans = fans + ? WHERE true", 1))
	must(conn.ExecContext(ctx, "DELETE FROM singers WHERE id = ?", 9))
	var report spandrel.Report
	must(conn.ExecContext(spandrel.With(ctx, spandrel.Record(&report)), "RUN BATCH"))
	fmt.Println(report.Counts)
	// Output: [2 0]
}

func Example_autoBatch() {
	ctx, db, done := singers()
	defer done()

	tx := must(db.BeginTx(spandrel.With(ctx, spandrel.Set("auto_batch_dml", "true")), nil))
	defer tx.Rollback()
	var last sql.Result
	for id := range 20 {
		last = must(tx.ExecContext(ctx, "INSERT INTO singers (id) VALUES (?)", 100+id))
	}
	fmt.Println(tx.Commit())
	fmt.Println(last.RowsAffected())
	// Output:
	// <nil>
	// 1 <nil>
}

func Example_script() {
	ctx, db, done := singers()
	defer done()

	rows := must(db.QueryContext(ctx, "SELECT MIN(name) FROM singers; SELECT MAX(name) FROM singers"))
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			var name string
			err := rows.Scan(&name)
			fmt.Println(name, err)
		}
	}
	// Output:
	// Alto <nil>
	// Bass <nil>
}

func Example_partitionedQuery() {
	ctx, db, done := singers()
	defer done()

	names, err := column[string](ctx, db, "RUN PARTITIONED QUERY SELECT name FROM singers WHERE fans > ?", 15)
	fmt.Println(names, err)
	// Output: [Bass] <nil>
}

func Example_changeStream() {
	ctx, db, done := singers()
	defer done()

	must(db.ExecContext(ctx, "CREATE CHANGE STREAM everything FOR ALL"))
	// A query without a partition token yields the partitions to read next.
	records, err := column[any](ctx, db, `SELECT ChangeRecord FROM READ_everything(
		start_timestamp => ?, end_timestamp => NULL, partition_token => NULL, heartbeat_milliseconds => 1000)`, time.Now())
	fmt.Println(len(records) > 0, err)
	// Output: true <nil>
}
