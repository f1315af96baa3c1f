package spandrel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/spandreltest"
)

// interruptions end every open transaction on the server.
func interruptions(r *rig) map[string]func() {
	return map[string]func(){"abort": r.AbortTransactions, "lost session": r.DeleteSessions}
}

func TestATransactionIsReplayedUnseenAtAnyPoint(t *testing.T) {
	t.Parallel()
	eachSessionKind(t, func(t *testing.T, r *rig) {
		exec(t, r.direct, "INSERT INTO counters (id, n) VALUES (2, 0), (3, 0), (4, 0)")
		want := 0
		for name, strike := range interruptions(r) {
			for point := range 8 {
				t.Run(fmt.Sprint(name, "/", point), func(t *testing.T) {
					steps := 0
					step := func() {
						if steps++; steps == point+1 {
							strike()
						}
					}
					tx := begin(t, r.db)
					expect(t, tx, counter, want)
					step()
					rows := must(tx.QueryContext(t.Context(), allIDs))
					var ids []int
					for step(); rows.Next(); step() {
						var id int
						check(t, rows.Scan(&id))
						if ids = append(ids, id); id == 2 {
							equal(t, "rows affected", must(exec(t, tx, increment).RowsAffected()), 1)
						}
					}
					check(t, rows.Err())
					expect(t, tx, counter, want+1)
					step()
					check(t, spandrel.Apply(t.Context(), tx, spandrel.Update("counters", []string{"id", "n"}, []any{2, want + 1})))
					step()
					check(t, tx.Commit())
					want++
					equal(t, "steps", steps, 8)
					equal(t, "ids", fmt.Sprint(ids), "[1 2 3 4]")
					expect(t, r.direct, "SELECT n FROM counters WHERE id < 3", want, want)
				})
			}
		}
	}, spandreltest.Rechunk(1))
}

func TestAReplayThatSeesOtherDataFailsAndStoresNothing(t *testing.T) {
	queryAll := func(query string) func(*testing.T, *sql.Tx) {
		return func(t *testing.T, tx *sql.Tx) { must(column[any](t.Context(), tx, query)) }
	}
	tests := []struct {
		name   string
		see    func(*testing.T, *sql.Tx)
		change string
		same   bool
	}{
		{name: "a value", see: queryAll(counter), change: increment},
		{name: "the end of the rows", see: queryAll(allIDs), change: "INSERT INTO counters (id) VALUES (5)"},
		{name: "NULL or false", see: queryAll("SELECT IF(n = 0, NULL, false) FROM counters"), change: increment},
		{name: "NULL or empty", see: queryAll("SELECT IF(n = 0, NULL, '') FROM counters"), change: increment},
		{name: "shifted elements", see: queryAll("SELECT IF(n = 0, ['a', 'bc'], ['ab', 'c']) FROM counters"), change: increment},
		{name: "a count", change: "INSERT INTO counters (id) VALUES (5)", see: func(t *testing.T, tx *sql.Tx) {
			must(exec(t, tx, "UPDATE counters SET n = 1 WHERE id > 1").RowsAffected())
		}},
		{name: "an error", change: increment, see: func(t *testing.T, tx *sql.Tx) {
			fails(t, failure(t.Context(), tx, "SELECT 1 / n FROM counters"), errmap.ErrOutOfRange)
		}},
		{name: "a count that nobody asked for", same: true, change: "INSERT INTO counters (id) VALUES (5)", see: func(t *testing.T, tx *sql.Tx) {
			exec(t, tx, "UPDATE counters SET n = 1 WHERE id > 1")
		}},
		{name: "rows that nobody read", same: true, change: "INSERT INTO counters (id) VALUES (5)", see: func(t *testing.T, tx *sql.Tx) {
			check(t, tx.QueryRowContext(t.Context(), allIDs).Scan(new(int)))
		}},
	}
	t.Parallel()
	eachSessionKind(t, func(t *testing.T, r *rig) {
		for _, test := range tests {
			t.Run(test.name, func(t *testing.T) {
				exec(t, r.direct, "DELETE FROM notes WHERE true; DELETE FROM counters WHERE true; INSERT INTO counters (id, n) VALUES (1, 0)")
				tx := begin(t, r.db)
				test.see(t, tx)
				exec(t, tx, "INSERT INTO notes (id) VALUES (1)")
				r.AbortTransactions()
				exec(t, r.direct, test.change)
				err := tx.Commit()
				if test.same {
					check(t, err)
					expect(t, r.direct, "SELECT id FROM notes", 1)
					return
				}
				fails(t, err, errmap.ErrSerialization)
				equal(t, "SQLSTATE", errmap.From(err).SQLState(), "40001")
				expect[int](t, r.direct, "SELECT id FROM notes")
			})
		}
	})
}

func TestAReplayUsesItsOwnCopyOfTheArguments(t *testing.T) {
	for _, parameters := range []string{"", "&auto_batch_dml=true"} {
		r := newRig(t, dsn.GoogleSQL, parameters)
		tx, body := begin(t, r.db), []byte("first")
		exec(t, tx, "INSERT INTO notes (id, body) VALUES (1, ?)", body)
		copy(body, "later")
		r.Inject(spandreltest.Abort().On("Commit"))
		check(t, tx.Commit())
		expect(t, r.direct, "SELECT body FROM notes", "first")
	}
}

func TestReplayCanBeTurnedOff(t *testing.T) {
	r := newRig(t, dsn.GoogleSQL, "&retry_aborts_internally=false")
	for name, strike := range interruptions(r) {
		t.Run(name, func(t *testing.T) {
			tx := begin(t, r.db)
			exec(t, tx, increment)
			strike()
			fails(t, tx.Commit(), errmap.ErrSerialization)
			expect(t, r.direct, counter, 0)
		})
	}
}

func TestGeneratedKeysSurviveAReplay(t *testing.T) {
	t.Parallel()
	for dialect, returning := range map[dsn.Dialect]string{dsn.GoogleSQL: " THEN RETURN ", dsn.PostgreSQL: " RETURNING "} {
		r := newRig(t, dialect, "")
		for _, test := range []struct {
			name, list string
			rows       int
		}{{"one key", "id", 1}, {"beside a computed column", "id, size", 2}, {"in a split INSERT", "id", 1000}} {
			t.Run(dialect.String()+"/"+test.name, func(t *testing.T) {
				exec(t, r.direct, "DELETE FROM notes WHERE true")
				tx := begin(t, r.db)
				rows := must(tx.QueryContext(t.Context(),
					"INSERT INTO notes (body) VALUES (?)"+strings.Repeat(", (?)", test.rows-1)+returning+test.list, slices.Repeat([]any{"text"}, test.rows)...))
				var ids []int64
				for dest := []any{new(int64), new(any)}; rows.Next(); {
					check(t, rows.Scan(dest[:len(must(rows.Columns()))]...))
					ids = append(ids, *dest[0].(*int64))
				}
				equal(t, "rows", len(ids), test.rows)
				exec(t, tx, "SAVEPOINT s;"+increment+"; ROLLBACK TO s")
				r.Inject(spandreltest.Abort().On("Commit"))
				check(t, tx.Commit())
				slices.Sort(ids)
				expect(t, r.direct, "SELECT id FROM notes ORDER BY id", ids...)
				expect(t, r.direct, counter, 0)
			})
		}
	}
}

func TestOnlyARollbackThatUndoesAWriteReplays(t *testing.T) {
	r := newRig(t, dsn.GoogleSQL, "")
	tx := begin(t, r.db)
	exec(t, tx, increment)
	for _, query := range []string{"SAVEPOINT a", counter, "ROLLBACK TO a", "SAVEPOINT b", increment, "RELEASE b"} {
		exec(t, tx, query)
	}
	equal(t, "calls", r.methods(), "ExecuteSql ExecuteStreamingSql ExecuteSql")

	r.ResetCalls()
	exec(t, tx, "ROLLBACK TO a")
	check(t, tx.Commit())
	equal(t, "calls", r.methods(), "Rollback ExecuteSql ExecuteStreamingSql Commit")
	expect(t, r.direct, counter, 1)
}

func TestAReadOnlyTransactionKeepsItsMomentWhenItsSessionIsLost(t *testing.T) {
	eachSessionKind(t, func(t *testing.T, r *rig) {
		tx := must(r.db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))
		expect(t, tx, counter, 0)
		exec(t, r.direct, increment)
		r.DeleteSessions()
		expect(t, tx, counter, 0)
		check(t, tx.Commit())
		r.DeleteSessions()
		expect(t, r.db, counter, 1)
		equal(t, "commits and rollbacks", len(r.Calls("Commit", "Rollback")), 0)
	})
}

func TestRunTransactionRunsAgainWhateverTheFunctionMakesOfTheAbort(t *testing.T) {
	eachSessionKind(t, func(t *testing.T, r *rig) {
		want := 0
		for name, pass := range map[string]func(error) error{
			"returned":  func(err error) error { return err },
			"flattened": func(err error) error { return errors.New("failed") },
			"swallowed": func(error) error { return nil },
		} {
			t.Run(name, func(t *testing.T) {
				runs := 0
				check(t, spandrel.RunTransaction(t.Context(), r.db, nil, func(ctx context.Context, tx *sql.Tx) error {
					n := must(column[int](ctx, tx, counter))[0]
					if runs++; runs == 1 {
						r.AbortTransactions()
						exec(t, r.direct, increment)
					}
					if err := failure(ctx, tx, "UPDATE counters SET n = ? WHERE id = 1", n+10); err != nil {
						return pass(err)
					}
					return nil
				}))
				want += 11
				equal(t, "runs", runs, 2)
				expect(t, r.direct, counter, want)
			})
		}
	})
}

func TestRunTransactionRollsBackAndDoesNotRetryTheFunctionsOwnError(t *testing.T) {
	r := newRig(t, dsn.GoogleSQL, "")
	foreign := errmap.New(errmap.ErrSerialization, "some other transaction was aborted")
	err := spandrel.RunTransaction(t.Context(), r.db, nil, func(_ context.Context, tx *sql.Tx) error {
		exec(t, tx, increment)
		return foreign
	})
	equal(t, "error", err, error(foreign))
	equal(t, "calls", r.methods(), "ExecuteSql Rollback")

	defer func() {
		equal(t, "panic", recover(), "on purpose")
		equal(t, "rollbacks", len(r.Calls("Rollback")), 2)
	}()
	_ = spandrel.RunTransaction(t.Context(), r.db, nil, func(_ context.Context, tx *sql.Tx) error {
		exec(t, tx, increment)
		panic("on purpose")
	})
}

func TestABrokenStreamYieldsEveryRowOnce(t *testing.T) {
	const query = "SELECT REPEAT(CAST(x AS STRING), 3) FROM UNNEST(GENERATE_ARRAY(10, 14)) x ORDER BY x"
	t.Parallel()
	for name, options := range map[string][]spandreltest.ProxyOption{
		"with tokens":    {spandreltest.Rechunk(4)},
		"without tokens": {spandreltest.Rechunk(4), spandreltest.NoResumeTokens()},
	} {
		t.Run(name, func(t *testing.T) {
			eachSessionKind(t, func(t *testing.T, r *rig) {
				for n := range 10 {
					for _, fault := range []spandreltest.Fault{spandreltest.ResetStream(n), spandreltest.DeleteSession().After(n)} {
						tx := begin(t, r.db)
						for _, db := range []querier{tx, r.db} {
							struck := r.Inject(fault.On("ExecuteStreamingSql"))
							expect(t, db, query, "101010", "111111", "121212", "131313", "141414")
							equal(t, "faults", struck.Count(), 1)
						}
						check(t, tx.Commit())
					}
				}
			}, options...)
		})
	}
}
