package conformance

import (
	"errors"

	"github.com/spandrel/spandrel/errmap"
)

var scriptRules = []rule{
	{"statements share the arguments, and their counts add up", func(c *check) {
		c.affected(c.exec(insertItem+"; "+insertItem+"; UPDATE {items} SET n = ? WHERE true;", 1, 2, 7), 4)
		c.returns("1 7, 2 7", "SELECT id, n FROM {items} ORDER BY id")
	}},
	{"DML is all or nothing", func(c *check) {
		c.insert(1)
		for _, between := range []string{"; ", " {returning} id; "} {
			c.failedAt(c.try(insertItem+between+insertItem, 2, 1), errmap.ErrDuplicateKey, 1, 0)
		}
		c.failedAt(c.try(insertItem+"; "+insertItem, 2, "x"), errmap.ErrConversion, 1, 0)
		c.holds("1")
	}},
	{"DML is all or nothing inside a transaction", func(c *check) {
		in, tx := c.begin(nil)
		in.insert(1)
		c.failedAt(in.try(insertItem+"; "+insertItem, 2, 1), errmap.ErrDuplicateKey, 1, 0)
		in.insert(3)
		c.must(tx.Commit())
		c.holds("1, 3")
	}},
	{"a script may hold a transaction", func(c *check) {
		c.exec("BEGIN; "+insertItem+"; COMMIT; BEGIN; "+insertItem+"; ROLLBACK", 1, 2)
		conn := c.conn()
		c.failedAt(conn.try("BEGIN; "+insertItem+"; "+insertItem+"; COMMIT", 3, 1), errmap.ErrDuplicateKey, 2, 0)
		conn.holds("1")
	}},
	{"NextResultSet gives each statement's rows", func(c *check) {
		for script, want := range map[string][]string{
			"SELECT ?; SELECT id FROM {items} WHERE id < 0; SELECT 'a', ?":                   {"1", "", "a 2"},
			insertItem + " {returning} id; " + insertItem + "; SELECT COUNT(*) FROM {items}": {"1", "", "2"},
		} {
			rows := c.query(script, 1, 2)
			got := []string{c.text(rows)}
			for rows.NextResultSet() {
				got = append(got, c.text(rows))
			}
			c.must(rows.Err())
			c.equal(script, got, want)
		}
	}},
	{"NextResultSet passes unread rows, and reports a later failure", func(c *check) {
		rows := c.query("SELECT 1; SELECT 2; SELECT absent FROM {items}")
		c.equal("NextResultSet", rows.NextResultSet(), true)
		c.equal("the second result", c.text(rows), "2")
		c.equal("NextResultSet", rows.NextResultSet(), false)
		c.refused(rows.Err(), errmap.ErrUndefinedColumn)
	}},
	{"writes are stored although their results are not read", func(c *check) {
		c.must(c.query("SELECT 1; "+insertItem, 1).Close())
		c.holds("1")
	}},
	{"failed DDL says which statements were applied", func(c *check) {
		c.insert(1)
		column := c.either("n INT64", "n bigint")
		// Only the data shows that the second statement must fail, so the first is applied.
		err := c.try(c.createTable("{made}", column) + "; ALTER TABLE {items} ADD CONSTRAINT {items}_large CHECK (n > 5); " +
			c.createTable("{unmade}", column))
		c.stoppedAt(err, 1, 1)
		c.returns("0", "SELECT COUNT(*) FROM {made}")
		c.refused(c.try("SELECT 1 FROM {unmade}"), errmap.ErrUndefinedTable)
	}},
	{"DDL inside a transaction is refused", func(c *check) {
		in, _ := c.begin(nil)
		c.refused(in.try("DROP TABLE {unmade}"), errmap.ErrTransactionState)
	}},
}

func (c *check) failedAt(err, kind error, index, applied int) {
	c.Helper()
	c.refused(err, kind)
	c.stoppedAt(err, index, applied)
}

// stoppedAt expects the account of a script or batch that failed.
func (c *check) stoppedAt(err error, index, applied int) {
	c.Helper()
	failure, ok := errors.AsType[*errmap.BatchError](err)
	if !ok || failure.Index != index || failure.Applied != applied {
		c.Fatalf("got the error %v; want a BatchError with Index %d and Applied %d", err, index, applied)
	}
}
