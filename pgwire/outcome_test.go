package pgwire_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/pgwire"
)

func TestCopyBelongsToItsRequest(t *testing.T) {
	t.Parallel()
	s := onEmulator(t, notesTable)
	p, c := s.logIn(t), s.connect(t, "")
	data := []message{&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{}}
	const copyIn = "copy notes (id) from stdin"
	for name, request := range map[string][]message{
		"a query string": append([]message{query(copyIn + "; select 1/0")}, data...),
		"a Sync that is sent ahead of the data": pipeline(
			pipeline(extended("insert into notes (id) values (2)"), extended(copyIn)), data, extended("select 1/0")),
	} {
		contains(t, p.ask(request...), "COPY 1; ", "ERROR 22012; ready I")
		equal(t, "rows after an error in "+name, c.exec("delete from notes where true").RowsAffected(), 0)
	}
}

func TestErrorsSayWhatARequestHasKept(t *testing.T) {
	t.Parallel()
	c := onEmulator(t, notesTable).connect(t, "")
	for _, sql := range []string{
		"start batch dml; insert into notes (id) values (1); run batch",
		"start batch ddl; create index a on notes (body); run batch",
		"set spanner.autocommit_dml_mode = 'partitioned_non_atomic'; delete from notes where true",
	} {
		contains(t, c.refused("22012", sql+"; select 1/0").Detail, "remain in effect")
		equal(t, "detail in the next request", c.refused("22012", "select 1/0").Detail, "")
	}
	// Its commit would run the batch, which the client has yet to run or abort.
	c.refused("25001", "insert into notes (id) values (2); start batch dml; insert into notes (id) values (3)")
	equal(t, "rows of a batch that was never run", c.number("select count(*) from notes"), 0)
}

func TestInterruptedCommitHasAnUnknownOutcome(t *testing.T) {
	for _, sql := range []string{touch, touch + "; " + touch, "begin; " + touch + "; commit"} {
		for _, by := range []string{"a cancel request", "the deadline of Shutdown"} {
			t.Run(by+" in "+sql, func(t *testing.T) {
				s, spanner := onFake(t, pgwire.Config{})
				spanner.Result(touch, fake.Count(1))
				c := s.connect(t, "")
				arrive, arrived := arrival()
				spanner.Next("Commit", fake.Steps(arrive, fake.Wait(nil)))
				done := make(chan error, 1)
				go func() { done <- c.PgConn().Exec(t.Context(), sql).Close() }()
				await(t, arrived)
				if by == "a cancel request" {
					must(0, c.PgConn().CancelRequest(t.Context()))(t)
				} else {
					expired, expire := context.WithCancel(t.Context())
					expire()
					contains(t, fmt.Sprint(s.server.Shutdown(expired)), "canceled")
				}
				wantState(t, <-done, "40003")
			})
		}
	}
}

func TestVanishedClientEndsItsStatement(t *testing.T) {
	for name, last := range map[string][]message{
		"in silence":                 nil,
		"after Terminate":            {&pgproto3.Terminate{}},
		"with a COMMIT on its heels": {query("commit")},
	} {
		t.Run(name, func(t *testing.T) {
			s, spanner := onFake(t, pgwire.Config{})
			spanner.Result(touch, fake.Count(1))
			p := s.logIn(t)
			p.ask(query("begin; " + touch))
			arrive, arrived := arrival()
			spanner.Next("ExecuteStreamingSql", fake.Steps(arrive, fake.Wait(nil)))
			rollBack, rolledBack := arrival()
			spanner.Next("Rollback", fake.Steps(rollBack, fake.Default))
			p.send(query("SELECT 1"))
			await(t, arrived)
			p.send(last...)
			p.conn.Close()
			await(t, rolledBack)
			equal(t, "commits", len(spanner.Calls("Commit")), 0)
		})
	}
}

func TestRewritingStaysInItsPlace(t *testing.T) {
	t.Parallel()
	c := onEmulator(t, `create table version (id bigint primary key)`).connect(t, "")
	c.exec("insert into version (id) values (1)")
	equal(t, "rows of a table named like a function", c.number("select count(*) from version"), 1)

	small, _ := onFake(t, pgwire.Config{MaxMessageSize: 10_000})
	c = small.connect(t, "application_name="+strings.Repeat("x", 5000))
	c.refused("54000", "select "+strings.Repeat("current_setting('application_name'), ", 100)+"1")
}

func TestSlowStatementKeepsItsClient(t *testing.T) {
	t.Parallel()
	s, spanner := onFake(t, pgwire.Config{})
	p := s.logIn(t)
	arrive, arrived := arrival()
	release := make(chan struct{})
	spanner.Next("ExecuteStreamingSql", fake.Steps(arrive, fake.Wait(release), fake.Default))
	p.send(query("SELECT 1"))
	await(t, arrived)
	p.send(query(";"))
	// The answers are the same whether or not the watch starts in this time.
	time.Sleep(2 * pgwire.WatchDelay)
	close(release)
	contains(t, p.until("ready"), "SELECT 1; ready I")
	equal(t, "a request sent meanwhile", p.until("ready"), "EmptyQueryResponse; ready I")
	equal(t, "the next request", p.ask(query(";")), "EmptyQueryResponse; ready I")
}
