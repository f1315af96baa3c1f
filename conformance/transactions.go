package conformance

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
)

var transactionRules = []rule{
	{"writes are seen inside at once, and outside after Commit", func(c *check) {
		in, tx := c.begin(nil)
		result := in.exec(insertItem, 1)
		in.holds("1")
		c.holds("")
		c.must(tx.Commit())
		c.holds("1")
		c.affected(result, 1)
	}},
	{"Rollback stores nothing", func(c *check) {
		in, tx := c.begin(nil)
		in.insert(1)
		c.must(tx.Rollback())
		c.holds("")
	}},
	{"an empty transaction commits", func(c *check) {
		for _, readOnly := range []bool{false, true} {
			_, tx := c.begin(&sql.TxOptions{ReadOnly: readOnly})
			c.must(tx.Commit())
		}
	}},
	{"a read-only transaction reads one snapshot and refuses writes", func(c *check) {
		c.insert(1)
		in, tx := c.begin(&sql.TxOptions{ReadOnly: true})
		in.holds("1")
		c.insert(2)
		c.refused(in.try(insertItem, 3), errmap.ErrTransactionState, "read-only")
		in.holds("1")
		c.must(tx.Commit())
	}},
	{"an isolation level that Spanner lacks runs at the next stronger one", func(c *check) {
		for level, want := range map[sql.IsolationLevel]string{
			sql.LevelReadUncommitted: "repeatable read",
			sql.LevelReadCommitted:   "repeatable read",
			sql.LevelRepeatableRead:  "repeatable read",
			sql.LevelSnapshot:        "repeatable read",
			sql.LevelSerializable:    "serializable",
			sql.LevelLinearizable:    "serializable",
		} {
			in, tx := c.begin(&sql.TxOptions{Isolation: level})
			c.equal(level.String(), strings.ReplaceAll(in.text(in.query("SHOW isolation_level")), "_", " "), want)
			in.insert(int(level))
			c.must(tx.Commit())
		}
		c.returns("6", "SELECT COUNT(*) FROM {items}")
	}},
	{"several Rows are open at once, with writes between their reads", func(c *check) {
		c.insert(1, 2, 3)
		in, tx := c.begin(nil)
		up, down := in.query("SELECT id FROM {items} ORDER BY id"), in.query("SELECT id FROM {items} ORDER BY id DESC")
		for row := c.next(up); row != nil; row = c.next(up) {
			in.affected(in.exec("UPDATE {items} SET n = ? WHERE id = ?", c.next(down)[0], row[0]), 1)
		}
		c.equal("rows left", c.text(down), "")
		c.must(tx.Commit())
		c.returns("1 3, 2 2, 3 1", "SELECT id, n FROM {items} ORDER BY id")
	}},
	{"a statement that Spanner cannot compile leaves the transaction usable", func(c *check) {
		in, tx := c.begin(nil)
		c.refused(in.try("DELETE FROM {items} WHERE absent = ?", 1), errmap.ErrUndefinedColumn)
		in.insert(1)
		c.refused(in.try(insertItem, "x"), errmap.ErrConversion)
		in.insert(2)
		c.must(tx.Commit())
		c.holds("1, 2")
	}},
	{"BEGIN, COMMIT and ROLLBACK work on one connection", func(c *check) {
		conn := c.conn()
		conn.exec("BEGIN")
		conn.insert(1)
		c.refused(conn.try("BEGIN"), errmap.ErrTransactionState)
		c.holds("")
		conn.exec("COMMIT")
		conn.exec("START TRANSACTION")
		conn.insert(2)
		conn.exec("ROLLBACK")
		c.refused(conn.try("COMMIT"), errmap.ErrTransactionState)
		c.holds("1")
	}},
	{"COMMIT cannot end a sql.Tx", func(c *check) {
		in, tx := c.begin(nil)
		in.insert(1)
		c.refused(in.try("COMMIT"), errmap.ErrTransactionState)
		c.must(tx.Rollback())
		c.holds("")
	}},
	{"SET TRANSACTION shapes a transaction until its first statement", func(c *check) {
		conn := c.conn()
		conn.exec("BEGIN")
		conn.exec("SET TRANSACTION READ ONLY")
		c.refused(conn.try(insertItem, 1), errmap.ErrTransactionState, "read-only")
		conn.holds("")
		c.refused(conn.try("SET TRANSACTION READ WRITE"), errmap.ErrTransactionState)
		conn.exec("COMMIT")
		conn.insert(1)
	}},
	{"ROLLBACK TO undoes what followed its savepoint", func(c *check) {
		in, tx := c.begin(nil)
		in.insert(1)
		in.exec("SAVEPOINT a")
		in.insert(2)
		in.exec("SAVEPOINT b")
		in.insert(3)
		in.exec("ROLLBACK TO b")
		in.holds("1, 2")
		in.exec("ROLLBACK TO SAVEPOINT a")
		c.refused(in.try("ROLLBACK TO b"), errmap.ErrTransactionState, `"b"`)
		in.insert(4)
		in.exec("RELEASE SAVEPOINT a")
		c.refused(in.try("ROLLBACK TO a"), errmap.ErrTransactionState, `"a"`)
		c.must(tx.Commit())
		c.holds("1, 4")
	}},
	{"ROLLBACK TO recovers from a violated constraint", func(c *check) {
		in, tx := c.begin(nil)
		in.insert(1)
		for query, kind := range map[string]error{
			"INSERT INTO {items} (id) VALUES (1)":  errmap.ErrDuplicateKey,
			"UPDATE {items} SET n = -1 WHERE true": errmap.ErrCheck,
		} {
			in.exec("SAVEPOINT attempt")
			c.refused(in.try(query), kind)
			in.exec("ROLLBACK TO attempt")
			in.holds("1")
		}
		in.insert(2)
		c.must(tx.Commit())
		c.returns("1 0, 2 0", "SELECT id, n FROM {items} ORDER BY id")
	}},
	{"RunTransaction stores nothing if its function fails", func(c *check) {
		failure := errors.New("declined")
		c.refused(spandrel.RunTransaction(c.ctx, c.db, nil, func(_ context.Context, tx *sql.Tx) error {
			return errors.Join(c.through(tx).try(insertItem, 1), failure)
		}), failure)
		c.holds("")
	}},
	{"a read at a commit's timestamp sees that commit and no later one", func(c *check) {
		var report spandrel.Report
		c.with(spandrel.Record(&report)).insert(1)
		conn := c.conn()
		conn.insert(2)
		var later time.Time
		c.must(conn.row("SHOW commit_timestamp").Scan(&later))
		c.with(spandrel.ReadTimestamp(report.CommitTimestamp), spandrel.Record(&report)).holds("1")
		c.equal("the read timestamp", report.ReadTimestamp, report.CommitTimestamp)
		c.with(spandrel.ReadTimestamp(later)).holds("1, 2")
	}},
}
