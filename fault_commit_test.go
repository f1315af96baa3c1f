package spandrel_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/spandreltest"
)

// waysToWrite are the ways to add one to counter 1.
var waysToWrite = map[string]func(context.Context, *sql.DB) error{
	"autocommit": func(ctx context.Context, db *sql.DB) error { return failure(ctx, db, increment) },
	"THEN RETURN": func(ctx context.Context, db *sql.DB) error {
		_, err := column[int](ctx, db, increment+" THEN RETURN n")
		return err
	},
	"script": func(ctx context.Context, db *sql.DB) error {
		return failure(ctx, db, "DELETE FROM notes WHERE true;"+increment)
	},
	"sql.Tx": func(ctx context.Context, db *sql.DB) error {
		tx := must(db.BeginTx(ctx, nil))
		defer tx.Rollback()
		if err := failure(ctx, tx, increment); err != nil {
			return err
		}
		return tx.Commit()
	},
	"RunTransaction": func(ctx context.Context, db *sql.DB) error {
		return spandrel.RunTransaction(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) error { return failure(ctx, tx, increment) })
	},
}

func TestAWriteIsAppliedOnceWhateverHappensToOneCall(t *testing.T) {
	faults := map[string]spandreltest.Fault{
		"request lost":   spandreltest.LoseRequest(),
		"reply lost":     spandreltest.LoseReply(),
		"stream reset":   spandreltest.ResetStream(0),
		"UNKNOWN":        spandreltest.Fail(status.Error(codes.Unknown, "lost")).After(0),
		"CANCELLED":      spandreltest.Fail(status.Error(codes.Canceled, "lost")).After(0),
		"connection cut": spandreltest.CutConnection().After(0),
		"overload":       spandreltest.Overload(0),
		"abort":          spandreltest.Abort(),
		"session lost":   spandreltest.DeleteSession(),
	}
	targets := [][]string{{"Commit"}, {"ExecuteSql", "ExecuteStreamingSql", "ExecuteBatchDml"}}
	t.Parallel()
	eachSessionKind(t, func(t *testing.T, r *rig) {
		want := 0
		for way, write := range waysToWrite {
			for name, fault := range faults {
				for _, methods := range targets {
					t.Run(way+"/"+name+"/"+methods[0], func(t *testing.T) {
						struck := r.Inject(fault.On(methods...))
						check(t, write(t.Context(), r.db))
						want++
						equal(t, "faults", struck.Count(), 1)
						expect(t, r.direct, counter, want)
					})
				}
			}
		}
	})
}

func TestALostCommitReplyIsAnsweredWithTheSameCommit(t *testing.T) {
	eachSessionKind(t, func(t *testing.T, r *rig) {
		for id, insert := range []func(id int) error{
			func(id int) error { return failure(t.Context(), r.db, "INSERT INTO counters (id) VALUES (?)", id) },
			func(id int) error {
				return spandrel.Apply(t.Context(), r.db, spandrel.Insert("counters", []string{"id"}, []any{id}))
			},
		} {
			r.ResetCalls()
			r.Inject(spandreltest.LoseReply().On("Commit"))
			check(t, insert(id+2))
			commits := r.Calls("Commit")
			if len(commits) != 2 || !proto.Equal(commits[0].Request, commits[1].Request) {
				t.Errorf("the commits are %v, want the same one twice", commits)
			}
			equal(t, "rollbacks", len(r.Calls("Rollback")), 0)
			fails(t, insert(id+2), errmap.ErrDuplicateKey)
		}
		expect(t, r.direct, allIDs, 1, 2, 3)
	})
}

func unknownOutcome(t *testing.T, err error) *errmap.OutcomeUnknownError {
	t.Helper()
	unknown, ok := errors.AsType[*errmap.OutcomeUnknownError](err)
	if !ok {
		t.Fatalf("the error is %v, want an unknown outcome", err)
	}
	equal(t, "SQLSTATE", unknown.SQLState(), "40003")
	return unknown
}

func TestACommitWhoseSessionIsGoneIsUnknownAndNotRunAgain(t *testing.T) {
	eachSessionKind(t, func(t *testing.T, r *rig) {
		want := 0
		for way, write := range waysToWrite {
			t.Run(way, func(t *testing.T) {
				r.Inject(spandreltest.DeleteSession().After(0).On("Commit"))
				unknown := unknownOutcome(t, write(t.Context(), r.db))
				_, err := unknown.Resolve(t.Context())
				fails(t, err, errmap.ErrOutcomeUnknown)
				want++
				expect(t, r.direct, counter, want)
			})
		}
		equal(t, "unknown outcomes", must(spandrel.Stats(r.db)).UnknownOutcomes, int64(want))
	})
}

// interrupt runs work with a context that ends once the fault has struck.
func interrupt(t *testing.T, r *rig, fault spandreltest.Fault, work func(context.Context) error) error {
	stalled := r.Inject(fault)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		select {
		case <-stalled.Struck():
			cancel()
		case <-ctx.Done():
		}
	}()
	return work(ctx)
}

func TestResolveLearnsTheOutcomeOfAnInterruptedCommit(t *testing.T) {
	stall := spandreltest.Stall().On("Commit")
	eachSessionKind(t, func(t *testing.T, r *rig) {
		want := 0
		for _, test := range []struct {
			name      string
			fault     spandreltest.Fault
			aborted   bool
			committed bool
		}{
			{name: "it was applied", fault: stall.After(0), committed: true},
			{name: "it had not arrived", fault: stall, committed: true},
			{name: "it had not arrived and was aborted", fault: stall, aborted: true},
		} {
			for way, write := range waysToWrite {
				t.Run(test.name+"/"+way, func(t *testing.T) {
					r.ResetCalls()
					err := interrupt(t, r, test.fault, func(ctx context.Context) error { return write(ctx, r.db) })
					unknown := unknownOutcome(t, err)
					fails(t, err, context.Canceled)
					if test.aborted {
						r.AbortTransactions()
					}
					for range 2 {
						equal(t, "committed", must(unknown.Resolve(t.Context())), test.committed)
					}
					if test.committed {
						want++
					}
					expect(t, r.direct, counter, want)
					equal(t, "commits", len(r.Calls("Commit")), 2)
					equal(t, "rollbacks", len(r.Calls("Rollback")), 0)
				})
			}
		}
	})
}

func TestAnInterruptedStatementIsNotCommitted(t *testing.T) {
	eachSessionKind(t, func(t *testing.T, r *rig) {
		tx := begin(t, r.db)
		exec(t, tx, "INSERT INTO counters (id) VALUES (2)")
		err := interrupt(t, r, spandreltest.Stall().After(0).Matching(increment), func(ctx context.Context) error {
			return failure(ctx, tx, increment)
		})
		fails(t, err, context.Canceled)
		check(t, tx.Commit())
		expect(t, r.direct, counter, 0)
		expect(t, r.direct, allIDs, 1, 2)
	})
}

func TestRollbackIsSentAfterTheContextEnds(t *testing.T) {
	eachSessionKind(t, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		tx := must(r.db.BeginTx(ctx, nil))
		exec(t, tx, increment)
		rollback := r.Inject(spandreltest.Delay(0).On("Rollback"))
		cancel()
		<-rollback.Struck()
		if tx.Commit() == nil {
			t.Error("Commit succeeded")
		}
		expect(t, r.direct, counter, 0)
	})
}

func TestAtLeastOnceNeverReportsAFalseDuplicate(t *testing.T) {
	eachSessionKind(t, func(t *testing.T, r *rig) {
		ctx, columns := spandrel.With(t.Context(), spandrel.AtLeastOnce()), []string{"id", "n"}
		check(t, spandrel.Apply(ctx, r.db, spandrel.Insert("counters", columns, []any{2, 0})))

		r.ResetCalls()
		fails(t, spandrel.Apply(ctx, r.db, spandrel.Insert("counters", columns, []any{2, 0})), errmap.ErrDuplicateKey)
		equal(t, "calls", r.methods(), "Commit")

		r.Inject(spandreltest.LoseReply().On("Commit"))
		err := spandrel.Apply(ctx, r.db, spandrel.Insert("counters", columns, []any{3, 0}))
		if _ = unknownOutcome(t, err); errors.Is(err, errmap.ErrDuplicateKey) {
			t.Errorf("%v is a duplicate key", err)
		}

		r.Inject(spandreltest.LoseReply().On("Commit"))
		check(t, spandrel.Apply(ctx, r.db, spandrel.Upsert("counters", columns, []any{4, 0})))
		expect(t, r.direct, allIDs, 1, 2, 3, 4)
	})
}

func TestPartitionedDMLSurvivesFaultsOrSaysThatItMayHaveRun(t *testing.T) {
	const update = "UPDATE counters SET n = ? WHERE true"
	eachSessionKind(t, func(t *testing.T, r *rig) {
		partitioned := func(ctx context.Context, n int) error {
			return failure(spandrel.With(ctx, spandrel.PartitionedDML()), r.db, update, n)
		}
		for n, fault := range []spandreltest.Fault{spandreltest.Abort(), spandreltest.ResetStream(0), spandreltest.LoseRequest(), spandreltest.DeleteSession()} {
			struck := r.Inject(fault.On("ExecuteStreamingSql"))
			check(t, partitioned(t.Context(), n+1))
			equal(t, "faults", struck.Count(), 1)
			expect(t, r.direct, counter, n+1)
		}
		_ = unknownOutcome(t, interrupt(t, r, spandreltest.Stall().After(0).On("ExecuteStreamingSql"), func(ctx context.Context) error {
			return partitioned(ctx, 9)
		}))
		fails(t, failure(spandrel.With(t.Context(), spandrel.PartitionedDML()), r.db, "DELETE FROM missing WHERE true"), errmap.ErrUndefinedTable)
		equal(t, "commits and rollbacks", len(r.Calls("Commit", "Rollback")), 0)
	})
}
