package pgwire_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/spandrel/spandrel/spandreltest"
)

// callsOf names the data calls that the proxy has seen, with the transactions that they begin.
func callsOf(proxy *spandreltest.Proxy) string {
	var names []string
	for _, call := range proxy.Calls("ExecuteSql", "ExecuteStreamingSql", "ExecuteBatchDml", "BeginTransaction", "Commit", "Rollback", "UpdateDatabaseDdl") {
		name := strings.NewReplacer("ExecuteStreamingSql", "sql", "ExecuteSql", "sql", "ExecuteBatchDml", "batch").Replace(call.Method)
		if request, ok := call.Request.(interface {
			GetTransaction() *spannerpb.TransactionSelector
		}); ok {
			switch selector := request.GetTransaction(); {
			case selector.GetSingleUse() != nil:
				name += "(single)"
			case selector.GetBegin().GetReadOnly() != nil:
				name += "(read-only)"
			case selector.GetBegin() != nil:
				name += "(begin)"
			}
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func TestRoundTripsToSpanner(t *testing.T) {
	t.Parallel()
	s, proxy := behindProxy(t, notesTable)
	p := s.logIn(t)
	const read, write = "select body from notes where id = $1", "update notes set body = $1 where id = $2"
	reads, writes := extended(read, "1"), extended(write, "a", "1")
	// The first use of a text plans it, once for all clients.
	s.logIn(t).ask(pipeline(reads, writes)...)
	for _, c := range []struct {
		name    string
		request []message
		want    string
	}{
		{"a lone query", []message{query("select 1")}, "sql(single)"},
		{"a lone query with parameters", pipeline(reads), "sql(single)"},
		{"a described query", []message{parse("", read), describe('S', ""), bind("", "", "1"), execute("", 0), syncUp}, "sql(single)"},
		{"a setting and a query", []message{query("set application_name = 'a'; select 1")}, "sql(single)"},
		{"a lone write", pipeline(writes), "sql(begin) Commit"},
		{"a lone write that returns rows", []message{query("delete from notes where id = 1 returning id")}, "sql(begin) Commit"},
		{"many writes", pipeline(writes, writes, writes), "batch(begin) Commit"},
		{"many writes in a string", []message{query("delete from notes where id = 1; delete from notes where id = 2")}, "batch(begin) Commit"},
		{"a whole transaction", pipeline(extended("begin"), writes, writes, extended("commit")), "batch(begin) Commit"},
		{"two queries", pipeline(reads, reads), "sql(read-only) sql"},
		{"a query and a write", pipeline(reads, writes), "sql(begin) sql Commit"},
		{"what the server answers itself", []message{query("begin; savepoint a; show timezone; release a; commit; deallocate all")}, ""},
		{"schema changes", []message{query("create index a on notes (body); drop index a")}, "UpdateDatabaseDdl"},
	} {
		proxy.ResetCalls()
		if answer := p.ask(c.request...); strings.Contains(answer, "ERROR") {
			t.Errorf("%s: %s", c.name, answer)
		}
		equal(t, c.name, callsOf(proxy), c.want)
	}
}

func TestErrorsTellWhatIsStored(t *testing.T) {
	t.Parallel()
	s, proxy := behindProxy(t, notesTable)
	c := s.connect(t, "")
	stored := func(id int) int64 { return c.number("select count(*) from notes where id = $1", id) }

	proxy.Inject(spandreltest.LoseReply().On("Commit"))
	equal(t, "tag after a lost reply", c.exec("insert into notes (id) values (1)").String(), "INSERT 0 1")

	for i, sql := range []string{"insert into notes (id) values (2)", "begin; insert into notes (id) values (3); commit", "insert into notes (id) values (4); select 1"} {
		proxy.Inject(spandreltest.DeleteSession().After(0).On("Commit"))
		c.refused("40003", sql)
		equal(t, "status after an unknown outcome", c.PgConn().TxStatus(), 'I')
		equal(t, "rows of "+sql, stored(i+2), 1)
	}

	c.refused("25001", "insert into notes (id) values (5); create index a on notes (body)")
	equal(t, "a write before refused DDL", stored(5), 0)
	e := c.refused("23505", "create index a on notes (body); insert into notes (id) values (1)")
	equal(t, "detail after DDL", strings.Contains(e.Detail, "remain in effect"), true)
	equal(t, "DDL that fails part-way", s.logIn(t).ask(query("drop index a; create unique index b on notes (body, id); create table notes (id bigint primary key)")), "ERROR 42P07; ready I")
	c.refused("0A000", "drop database other")

	c.exec("start batch dml; insert into notes (id) values (6); insert into notes (id) values (7)")
	c.exec("run batch")
	equal(t, "rows of an explicit batch", stored(6)+stored(7), 2)
	c.exec("set spanner.autocommit_dml_mode = 'partitioned_non_atomic'; truncate notes; reset all")
	equal(t, "rows after a partitioned TRUNCATE", c.number("select count(*) from notes"), 0)
}

// TestBank moves money while calls to Spanner fail at random. Every transfer
// must be stored once if it succeeded, and never if it failed with a known outcome.
func TestBank(t *testing.T) {
	t.Parallel()
	const accounts, tellers, transfers = 4, 3, 24
	s, proxy := behindProxy(t, `create table accounts (id bigint primary key, balance bigint not null)`,
		`create table ledger (id bigint primary key, source bigint, target bigint, amount bigint, times bigint)`)
	c := s.connect(t, "")
	for id := range accounts {
		c.exec("insert into accounts (id, balance) values ($1, 0)", id)
	}
	const (
		move   = "update accounts set balance = balance + $1 where id = $2"
		record = "update ledger set source = $1, target = $2, amount = $3, times = times + 1 where id = $4"
	)
	setUp := new(pgx.Batch)
	for id := range tellers * transfers {
		setUp.Queue("insert into ledger (id, source, target, amount, times) values ($1, 0, 0, 0, 0)", id)
	}
	must(0, c.SendBatch(t.Context(), setUp).Close())(t)

	// The engine hides most faults, so some transfers are made to fail half done.
	doomed := func(id int) bool { return id%7 == 0 }
	faults := proxy.InjectRandom(8, 0.08)
	var outcomes [tellers * transfers]error
	var succeeded atomic.Int64
	var wg sync.WaitGroup
	for teller := range tellers {
		conn, ctx, random := s.connect(t, ""), t.Context(), rand.New(rand.NewPCG(1, uint64(teller)))
		wg.Go(func() {
			for id := teller * transfers; id < (teller+1)*transfers; id++ {
				from, to, amount := random.IntN(accounts), random.IntN(accounts), 1+random.IntN(99)
				batch := new(pgx.Batch)
				batch.Queue(move, amount, to)
				batch.Queue(record, from, to, amount, id)
				if doomed(id) {
					batch.Queue("insert into accounts (id, balance) values (0, 0)")
				}
				if id%2 == 0 {
					batch.Queue(move, -amount, from)
					outcomes[id] = conn.SendBatch(ctx, batch).Close()
				} else {
					outcomes[id] = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
						var balance int
						if err := tx.QueryRow(ctx, "select balance from accounts where id = $1", from).Scan(&balance); err != nil {
							return err
						}
						if _, err := tx.Exec(ctx, "update accounts set balance = $1 where id = $2", balance-amount, from); err != nil {
							return err
						}
						return tx.SendBatch(ctx, batch).Close()
					})
				}
				if outcomes[id] == nil {
					succeeded.Add(1)
				}
			}
		})
	}
	wg.Wait()
	faults.Stop()

	var balances [accounts]int64
	var id, source, target, amount, times, checked int64
	rows := must(c.Query(t.Context(), "select id, source, target, amount, times from ledger"))(t)
	must(pgx.ForEachRow(rows, []any{&id, &source, &target, &amount, &times}, func() error {
		balances[source] -= amount
		balances[target] += amount
		checked++
		switch err := outcomes[id]; {
		case err == nil && times == 1 && !doomed(int(id)), stateOf(err) != "" && times == 0, stateOf(err) == "40003" && times == 1:
		default:
			t.Errorf("transfer %d is stored %d times after: %v", id, times, err)
		}
		return nil
	}))(t)
	equal(t, "transfers checked", checked, tellers*transfers)
	for id, want := range balances {
		equal(t, fmt.Sprint("balance of account ", id), c.number("select balance from accounts where id = $1", id), want)
	}
	t.Logf("%d faults, and %d of %d transfers succeeded", faults.Count(), succeeded.Load(), len(outcomes))
	if faults.Count() == 0 || succeeded.Load() == 0 {
		t.Error("too little happened to prove anything")
	}
}

func stateOf(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
