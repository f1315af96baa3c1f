package spandrel_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/spandreltest"
)

// failingUpdate fails without ending the emulator's transaction, as a violated
// constraint would.
const failingUpdate = "UPDATE counters SET n = DIV(1, id - 1) WHERE id = 1"

// splitInsert has more parameters than one statement takes, and fails in its second piece.
func splitInsert() (query string, args []any) {
	for id := range 1000 {
		args = append(args, id+10)
	}
	return "INSERT INTO counters (id) VALUES " + strings.Repeat("(?), ", len(args)) + "(DIV(1, 0))", args
}

func TestOneCallHasOneOutcomeInsideATransaction(t *testing.T) {
	insert, args := splitInsert()
	for name, test := range map[string]struct {
		query string
		args  []any
	}{"a script": {query: increment + ";" + counter + ";" + failingUpdate}, "a split INSERT": {insert, args}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, dsn.GoogleSQL, "")
			tx := begin(t, r.db)
			exec(t, tx, increment)
			fails(t, failure(t.Context(), tx, test.query, test.args...), errmap.ErrOutOfRange)
			check(t, tx.Commit())
			expect(t, r.direct, "SELECT n FROM counters", 1)
		})
	}
}

func TestAFailedAutomaticBatchLeavesOnlyRollback(t *testing.T) {
	r := newRig(t, dsn.GoogleSQL, "&auto_batch_dml=true")
	for _, rescue := range []bool{false, true} {
		tx := begin(t, r.db)
		exec(t, tx, increment)
		exec(t, tx, "SAVEPOINT s")
		good, bad, never := exec(t, tx, increment), exec(t, tx, failingUpdate), exec(t, tx, increment)
		fails(t, failure(t.Context(), tx, counter), errmap.ErrOutOfRange, "automatic batch")
		equal(t, "count", must(good.RowsAffected()), 1)
		_, err := bad.RowsAffected()
		fails(t, err, errmap.ErrOutOfRange)
		_, err = never.RowsAffected()
		fails(t, err, errmap.ErrPrecondition, "did not run")
		fails(t, failure(t.Context(), tx, increment), errmap.ErrOutOfRange)
		if !rescue {
			fails(t, tx.Commit(), errmap.ErrOutOfRange)
			expect(t, r.direct, counter, 0)
			continue
		}
		exec(t, tx, "ROLLBACK TO s")
		check(t, tx.Commit())
		expect(t, r.direct, counter, 1)
	}
}

func TestAnExplicitBatchInATransactionKeepsWholeStatementsBeforeItsFailure(t *testing.T) {
	r := newRig(t, dsn.GoogleSQL, "")
	insert, args := splitInsert()
	tx := begin(t, r.db)
	exec(t, tx, "START BATCH DML")
	exec(t, tx, increment)
	exec(t, tx, insert, args...)
	batch := batchError(t, failure(t.Context(), tx, "RUN BATCH"), 1, 1)
	equal(t, "counts", fmt.Sprint(batch.Counts), "[1]")
	check(t, tx.Commit())
	expect(t, r.direct, "SELECT n FROM counters", 1)
}

func TestBatchCountsAreThoseOfTheAttemptThatCommitted(t *testing.T) {
	r := newRig(t, dsn.GoogleSQL, "&auto_batch_dml=true")
	tx := begin(t, r.db)
	result := exec(t, tx, "DELETE FROM counters WHERE id > 1")
	exec(t, tx, "SAVEPOINT sent")
	r.AbortTransactions()
	exec(t, r.direct, "INSERT INTO counters (id) VALUES (2), (3)")
	check(t, tx.Commit())
	equal(t, "count", must(result.RowsAffected()), 2)

	var report spandrel.Report
	conn := reserve(t, r.db)
	exec(t, conn, "START BATCH DML;"+increment+"; DELETE FROM counters WHERE id > 1")
	r.Inject(spandreltest.Abort().On("Commit"))
	check(t, failure(spandrel.With(t.Context(), spandrel.Record(&report)), conn, "RUN BATCH"))
	equal(t, "counts", fmt.Sprint(report.Counts), "[1 0]")
	expect(t, r.direct, counter, 1)
}
