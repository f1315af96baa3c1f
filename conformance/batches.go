package conformance

import (
	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
)

var autoBatch = spandrel.Set("auto_batch_dml", "true")

var batchRules = []rule{
	{"RUN BATCH runs what START BATCH held back", func(c *check) {
		conn := c.conn()
		conn.exec("START BATCH DML")
		conn.exec(insertItem, 1)
		conn.exec(c.unique(insertItem), "2")
		update := conn.exec("UPDATE {items} SET n = 5 WHERE true")
		c.holds("")
		var report spandrel.Report
		c.affected(conn.with(spandrel.Record(&report)).exec("RUN BATCH"), 4)
		c.equal("Counts", report.Counts, []int64{1, 1, 2})
		c.affected(update, 2)
		c.returns("1 5, 2 5", "SELECT id, n FROM {items} ORDER BY id")
	}},
	{"ABORT BATCH runs nothing", func(c *check) {
		conn := c.conn()
		for start, statement := range map[string]string{
			"START BATCH DML": "INSERT INTO {items} (id) VALUES (1)",
			"START BATCH DDL": "DROP TABLE {items}",
		} {
			conn.exec(start)
			conn.exec(statement)
			conn.exec("ABORT BATCH")
			conn.holds("")
		}
	}},
	{"a batch outside a transaction is all or nothing", func(c *check) {
		conn := c.conn()
		conn.exec("START BATCH DML")
		for _, id := range []int{1, 2, 1, 3} {
			conn.exec(insertItem, id)
		}
		c.failedAt(conn.try("RUN BATCH"), errmap.ErrDuplicateKey, 2, 0)
		conn.holds("")
	}},
	{"a batch keeps its own copy of the arguments", func(c *check) {
		in, tx := c.with(autoBatch).begin(nil)
		name := []byte("kept")
		in.exec("INSERT INTO {items} (id, name) VALUES (1, ?)", name)
		copy(name, "lost")
		c.must(tx.Commit())
		c.returns("kept", "SELECT name FROM {items}")
	}},
	{"Commit runs a batch that is still open", func(c *check) {
		in, tx := c.begin(nil)
		in.exec("START BATCH DML")
		in.exec(insertItem, 1)
		c.must(tx.Commit())
		c.holds("1")
	}},
	{"Commit fails if its open batch does", func(c *check) {
		for _, start := range []string{"START BATCH DML", "SET LOCAL auto_batch_dml = true"} {
			in, tx := c.begin(nil)
			in.insert(1)
			in.exec(start)
			in.exec(insertItem, 2)
			in.exec(insertItem, 1)
			c.refused(tx.Commit(), errmap.ErrDuplicateKey)
			c.holds("")
		}
	}},
	{"auto_batch_dml reports true counts", func(c *check) {
		in, tx := c.with(autoBatch).begin(nil)
		in.exec(insertItem, 1)
		c.affected(in.exec("DELETE FROM {items} WHERE id = 9"), 0)
		in.exec(insertItem, 2)
		in.holds("1, 2")
		update := in.exec("UPDATE {items} SET n = 1 WHERE true")
		c.must(tx.Commit())
		c.affected(update, 2)
	}},
	{"ROLLBACK TO recovers from a failed automatic batch", func(c *check) {
		in, tx := c.with(autoBatch).begin(nil)
		in.exec(insertItem, 1)
		in.exec("SAVEPOINT attempt")
		in.exec(insertItem, 2)
		_, err := in.exec(insertItem, 1).RowsAffected()
		c.refused(err, errmap.ErrDuplicateKey)
		in.exec("ROLLBACK TO attempt")
		in.exec(insertItem, 3)
		c.must(tx.Commit())
		c.holds("1, 3")
	}},
}
