package spandrel_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

// deadlines records how long the server is given for each call; zero is no limit.
func deadlines(s *stage) map[string]time.Duration {
	seen := map[string]time.Duration{}
	s.Handle("", func(c *fake.Call) error {
		seen[c.Method] = 0
		if deadline, ok := c.Context().Deadline(); ok {
			seen[c.Method] = time.Until(deadline)
		}
		return fake.Default(c)
	})
	return seen
}

func TestTheNarrowestTimeoutReachesTheServer(t *testing.T) {
	const changes = "SELECT ChangeRecord FROM READ_changes(start_timestamp => NULL, end_timestamp => NULL, partition_token => NULL, heartbeat_milliseconds => 1000)"
	tests := []struct {
		name, set string
		option    []spandrel.Option
		context   time.Duration
		query     string
		method    string
		want      time.Duration
	}{
		{name: "the DSN's", query: counter, want: 5 * time.Second},
		{name: "the DSN's, on a write", query: increment, method: "Commit", want: 5 * time.Second},
		{name: "SET", set: "SET statement_timeout = '9s'", query: counter, want: 9 * time.Second},
		{name: "SET to none", set: "SET statement_timeout = 0", query: counter},
		{name: "one call's", set: "SET statement_timeout = '9s'", option: []spandrel.Option{spandrel.Timeout(time.Minute)}, query: counter, want: time.Minute},
		{name: "a context's always", option: []spandrel.Option{spandrel.Timeout(time.Minute)}, context: time.Second, query: counter, want: time.Second},
		{name: "SET LOCAL", set: "BEGIN; SET LOCAL statement_timeout = '2s'", query: counter, want: 2 * time.Second},
		{name: "transaction_timeout", set: "SET transaction_timeout = '3s'; BEGIN", query: counter, want: 3 * time.Second},
		{name: "DDL is spared", query: "DROP TABLE t", method: "UpdateDatabaseDdl"},
		{name: "DDL obeys SET", set: "SET statement_timeout = '5s'", query: "DROP TABLE t", method: "UpdateDatabaseDdl", want: 5 * time.Second},
		{name: "partitioned DML is spared", option: []spandrel.Option{spandrel.PartitionedDML()}, query: increment},
		{name: "a partitioned query is spared", query: "RUN PARTITIONED QUERY " + counter},
		{name: "a change stream is spared", query: changes},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			onStage(t, "&statement_timeout=5s", func(t *testing.T, s *stage) {
				s.Result(changes, fake.Rows([]string{"ChangeRecord STRING"}))
				seen, conn := deadlines(s), reserve(t, s.db)
				exec(t, conn, test.set)
				ctx := spandrel.With(t.Context(), test.option...)
				if test.context > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, test.context)
					defer cancel()
				}
				check(t, failure(ctx, conn, test.query))
				if test.method == "" {
					test.method = "ExecuteStreamingSql"
				}
				got, called := seen[test.method]
				equal(t, "called", called, true)
				equal(t, "deadline", got, test.want)
			})
		})
	}
}

func TestATimeoutNamesItsSetting(t *testing.T) {
	for _, key := range []string{"statement_timeout", "transaction_timeout"} {
		onStage(t, "&"+key+"=5s", func(t *testing.T, s *stage) {
			s.Handle("ExecuteSql", fake.Wait(nil))
			err := failure(t.Context(), s.db, increment)
			fails(t, err, context.DeadlineExceeded, key)
			equal(t, "SQLSTATE", errmap.From(err).SQLState(), "57014")
		})
	}
}

// A lateContext ends a moment after its deadline, as any does on a busy machine.
type lateContext struct{ context.Context }

func (c lateContext) Deadline() (time.Time, bool) {
	deadline, ok := c.Context.Deadline()
	return deadline.Add(-time.Millisecond), ok
}

func TestATimeoutShowsItsCauseWhenTheServerNoticesFirst(t *testing.T) {
	for _, query := range []string{counter, increment} {
		onStage(t, "", func(t *testing.T, s *stage) {
			s.Handle("ExecuteSql", fake.Wait(nil))
			s.Handle("ExecuteStreamingSql", fake.Wait(nil))
			ctx, cancel := context.WithTimeoutCause(t.Context(), 5*time.Second, errors.New("checkout took too long"))
			defer cancel()
			fails(t, failure(lateContext{ctx}, s.db, query), context.DeadlineExceeded, "checkout took too long")
		})
	}
}

func TestATransactionPastItsTimeoutIsRolledBackAndNotCommitted(t *testing.T) {
	onStage(t, "&transaction_timeout=5s", func(t *testing.T, s *stage) {
		seen, tx := deadlines(s), begin(t, s.db)
		exec(t, tx, increment)
		time.Sleep(6 * time.Second)
		fails(t, tx.Commit(), errmap.ErrTimeout, "transaction_timeout")
		check(t, s.db.Close())
		equal(t, "commits", len(s.commits()), 0)
		equal(t, "the rollback's own timeout", seen["Rollback"], 10*time.Second)
	})
}
