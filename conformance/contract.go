package conformance

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
)

// contractRules are what database/sql promises of any driver.
var contractRules = []rule{
	{"Ping reaches the database", func(c *check) { c.must(c.db.PingContext(c.ctx)) }},
	{"RowsAffected is true", func(c *check) {
		c.affected(c.exec("INSERT INTO {items} (id, n) VALUES (1, 0), (2, 0), (3, 0)"), 3)
		c.affected(c.exec("UPDATE {items} SET n = n + 1 WHERE id > ?", 1), 2)
		c.affected(c.exec("DELETE FROM {items} WHERE id = ?", 9), 0)
		c.returns("1 0, 2 1, 3 1", "SELECT id, n FROM {items} ORDER BY id")
	}},
	{"an empty result has columns and gives ErrNoRows", func(c *check) {
		names, err := c.query("SELECT id, name AS label, n AS label FROM {items}").Columns()
		c.must(err)
		c.equal("Columns", names, []string{"id", "label", "label"})
		c.refused(c.row("SELECT id FROM {items}").Scan(new(int)), sql.ErrNoRows)
	}},
	{"a prepared statement runs again, and in a transaction", func(c *check) {
		stmt, err := c.db.PrepareContext(c.ctx, c.names.Replace(insertItem))
		c.must(err)
		defer stmt.Close()
		for id := range 2 {
			_, err = stmt.ExecContext(c.ctx, id)
			c.must(err)
		}
		in, tx := c.begin(nil)
		_, err = tx.StmtContext(c.ctx, stmt).ExecContext(c.ctx, 2)
		c.must(err)
		in.holds("0, 1, 2")
		c.must(tx.Rollback())
		c.holds("0, 1")
	}},
	{"a connection serves on after an error or an early Close", func(c *check) {
		c.insert(1, 2)
		conn := c.conn()
		c.refused(conn.try(insertItem, 1), errmap.ErrDuplicateKey)
		rows := conn.query("SELECT id FROM {items}")
		c.next(rows)
		c.must(rows.Close())
		conn.holds("1, 2")
	}},
	{"errors have a kind and a SQLSTATE", func(c *check) {
		c.insert(1)
		for _, tc := range []struct {
			query, state string
			kind         error
		}{
			{"INSERT INTO {items} (id) VALUES (1)", "23505", errmap.ErrDuplicateKey},
			{"INSERT INTO {items} (id) VALUES (NULL)", "23502", errmap.ErrNotNull},
			{"UPDATE {items} SET n = -1 WHERE true", "23514", errmap.ErrCheck},
			{"SELECT id FROM {unmade}", "42P01", errmap.ErrUndefinedTable},
			{"SELECT FROM WHERE", "42601", errmap.ErrSyntax},
		} {
			err := c.try(tc.query)
			c.refused(err, tc.kind)
			c.equal(tc.query, errmap.From(err).SQLState(), tc.state)
		}
	}},
	{"scanned bytes belong to the caller", func(c *check) {
		c.exec("INSERT INTO {items} (id, name) VALUES (1, 'aaaa'), (2, 'bbbb'), (3, 'cccc')")
		var kept [][]byte
		for rows := c.query("SELECT name FROM {items} ORDER BY id"); rows.Next(); {
			var name []byte
			c.must(rows.Scan(&name))
			kept = append(kept, name)
		}
		c.returns("dddd", "SELECT 'dddd'")
		c.equal("names", kept, [][]byte{[]byte("aaaa"), []byte("bbbb"), []byte("cccc")})
	}},
	{"a transaction whose context ends stores nothing", func(c *check) {
		brief := c.with()
		var cancel context.CancelFunc
		brief.ctx, cancel = context.WithCancel(c.ctx)
		in, tx := brief.begin(nil)
		in.insert(1)
		cancel()
		if err := tx.Commit(); !isAny(err, context.Canceled, sql.ErrTxDone) {
			c.Errorf("Commit gives %v", err)
		}
		c.refused(brief.try(insertItem, 2), context.Canceled)
		c.insert(1)
		c.holds("1")
	}},
	{"eight goroutines insert through one sql.DB", func(c *check) {
		c.inParallel(8, func(worker int) (err error) {
			for i := 0; i < 5 && err == nil; i++ {
				err = c.try(insertItem, 5*worker+i)
			}
			return err
		})
		c.returns("40 0 39", "SELECT COUNT(*), MIN(id), MAX(id) FROM {items}")
	}},
	{"transactions that conflict lose no update", func(c *check) {
		c.insert(1)
		c.inParallel(4, func(int) error {
			return spandrel.RunTransaction(c.ctx, c.db, nil, func(_ context.Context, tx *sql.Tx) error {
				var n int
				if err := c.through(tx).row("SELECT n FROM {items} WHERE id = 1").Scan(&n); err != nil {
					return err
				}
				return c.through(tx).try("UPDATE {items} SET n = ? WHERE id = 1", n+1)
			})
		})
		c.returns("4", "SELECT n FROM {items}")
	}},
}

func (c *check) inParallel(n int, work func(worker int) error) {
	c.Helper()
	var workers sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		workers.Go(func() { errs[i] = work(i) })
	}
	workers.Wait()
	c.must(errors.Join(errs...))
}
