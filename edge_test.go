package spandrel_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

func TestACancelledCallIsNotTakenForWhatCancelledIt(t *testing.T) {
	for _, cause := range []error{errmap.Unknown("commit", context.Canceled, nil), fmt.Errorf("sibling: %w", io.EOF)} {
		onStage(t, "", func(t *testing.T, s *stage) {
			s.Next("ExecuteStreamingSql", fake.Steps(fake.Reply(message(`"1"`, "n INT64", "@1")), fake.Wait(nil)))
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(time.Second, func() { cancel(cause) })
			err := failure(ctx, s.db, counter)
			fails(t, err, context.Canceled)
			equal(t, "it is the cause", errors.Is(err, cause), false)
		})
	}
}

func TestCopyFromLeavesTheConnectionToItsSource(t *testing.T) {
	r := newRig(t, dsn.GoogleSQL, "")
	tx := begin(t, r.db)
	source := func(yield func([]any, error) bool) {
		for _, id := range must(column[int](t.Context(), tx, allIDs)) {
			yield([]any{id + 10}, nil)
		}
	}
	equal(t, "rows", must(spandrel.CopyFrom(t.Context(), tx, "counters", []string{"id"}, source, nil)), 1)
	check(t, tx.Commit())
	expect(t, r.direct, allIDs, 1, 11)

	runs := 0
	_, err := spandrel.CopyFrom(t.Context(), r.db, "counters", []string{"id"}, func(yield func([]any, error) bool) {
		runs++
		yield(nil, driver.ErrBadConn)
	}, nil)
	fails(t, err, driver.ErrBadConn)
	equal(t, "runs of the source", runs, 1)
}

func TestPlanRefusesWhatWouldRun(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		ctx := spandrel.With(t.Context(), spandrel.Plan())
		fails(t, failure(ctx, s.db, "DROP TABLE t"), errmap.ErrInvalid)
		fails(t, spandrel.Apply(ctx, s.db, spandrel.DeleteAll("t")), errmap.ErrInvalid)
		equal(t, "calls", len(s.Calls()), 0)
	})
}

func TestLearningATablesTypesLeavesTheTransactionAlone(t *testing.T) {
	eachSessionKind(t, func(t *testing.T, r *rig) {
		exec(t, r.db, "CREATE TABLE events (id INT64, moment TIMESTAMP OPTIONS (allow_commit_timestamp = true)) PRIMARY KEY (id)")
		tx := begin(t, r.db)
		exec(t, tx, "SELECT GENERATE_UUID()") // a replay would fail
		exec(t, tx, "INSERT INTO events (id, moment) VALUES (1, PENDING_COMMIT_TIMESTAMP())")
		check(t, spandrel.Apply(t.Context(), tx,
			spandrel.Upsert("events", []string{"id", "moment"}, []any{2, spanner.CommitTimestamp}),
			spandrel.Delete("counters", spandrel.Key{1})))
		check(t, tx.Commit())
		expect(t, r.direct, "SELECT id FROM events ORDER BY id", 1, 2)
	})
}

func TestALookupTakesOverTheOnlySessionAndTheTransactionIsReplayed(t *testing.T) {
	onStage(t, "&multiplexed_sessions=false&max_sessions=1", func(t *testing.T, s *stage) {
		s.Result("", fake.Rows([]string{"n INT64"}))
		tx := begin(t, s.db)
		exec(t, tx, increment)
		check(t, spandrel.Apply(t.Context(), tx, spandrel.Insert("t", []string{"n"}, []any{1})))
		check(t, tx.Commit())
		equal(t, "calls", s.methods(), "ExecuteSql Rollback ExecuteSql ExecuteSql Commit")
	})
}

func TestScanBetweenResultSetsIsAnError(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		rows := must(s.db.QueryContext(t.Context(), counter+";"+counter))
		defer rows.Close()
		for rows.Next() {
			check(t, rows.Scan(new(int)))
		}
		fails(t, rows.Scan(new(int)), errmap.ErrPrecondition)
	})
}

func TestAnExactStalenessIsNeverIgnored(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		ctx := spandrel.With(t.Context(), spandrel.ExactStaleness(time.Hour))
		write, read := must(s.db.BeginTx(ctx, nil)), must(s.db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))
		fails(t, failure(ctx, write, counter), errmap.ErrTransactionState)
		exec(t, read, counter+"; SET read_only_staleness = 'exact_staleness 1s'")
		fails(t, failure(t.Context(), read, counter), errmap.ErrTransactionState)
	})
}

func TestManyMistypedStatementsCostLinearWork(t *testing.T) {
	const n = 40
	r := newRig(t, dsn.GoogleSQL, "")
	var script strings.Builder
	for i := range n {
		fmt.Fprintf(&script, "UPDATE counters SET n = n + %d WHERE id = ?;", i)
	}
	exec(t, r.db, script.String(), slices.Repeat([]any{"1"}, n)...)
	expect(t, r.direct, counter, n*(n-1)/2)
	sent := 0
	for _, call := range r.Calls() {
		sent += strings.Count(call.SQL, "UPDATE")
	}
	if sent > 8*n {
		t.Errorf("%d statements were sent for %d", sent, n)
	}
}

func TestAReplayOutlastsTheDeadlineOfOpenRows(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		tx := begin(t, s.db)
		defer must(tx.QueryContext(ctx, counter)).Close()
		s.Next("ExecuteSql", aborted)
		s.Next("ExecuteStreamingSql", fake.Wait(nil))
		exec(t, tx, increment)
	})
}

func TestAFailedQueryKeepsTheDDLBatch(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		conn := reserve(t, s.db)
		exec(t, conn, "START BATCH DDL; DROP TABLE a")
		fails(t, failure(t.Context(), conn, "SELECT bad FROM t FOR UPDATE"), errmap.ErrInvalid)
		exec(t, conn, "RUN BATCH")
		equal(t, "operations", len(s.Calls("UpdateDatabaseDdl")), 1)
	})
}

func TestABatchThatTimesOutInAReplayTellsWhatCommitWillStore(t *testing.T) {
	onStage(t, "&optimizer_version=1&statement_timeout=1s", func(t *testing.T, s *stage) {
		tx := begin(t, s.db)
		s.Next("ExecuteSql", fake.Default, fake.Fail(fake.RetryAfter(codes.Aborted, time.Minute)))
		exec(t, tx, "START BATCH DML;"+increment+";"+increment)
		_ = batchError(t, failure(t.Context(), tx, "RUN BATCH"), 1, 1)
	})
}

func TestRunTransactionReportsACommitThatTheFunctionMade(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		check(t, spandrel.RunTransaction(t.Context(), s.db, nil, func(_ context.Context, tx *sql.Tx) error {
			exec(t, tx, increment)
			return tx.Commit()
		}))
		equal(t, "commits", len(s.commits()), 1)
	})
}
