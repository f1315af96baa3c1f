package pgwire_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/pgwire"
)

const touch = "update t set n = 1 where true"

// arrival returns a handler that closes a channel, and the channel.
func arrival() (fake.Handler, <-chan struct{}) {
	c := make(chan struct{})
	return func(*fake.Call) error { close(c); return nil }, c
}

func await(t *testing.T, c <-chan struct{}) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(patience):
		t.Fatal("Spanner did not get the call")
	}
}

func TestGoogleSQLIsRefused(t *testing.T) {
	config := must(dsn.Parse(fake.New(t).DSN()))(t)
	_, err := pgwire.NewServer(t.Context(), pgwire.Config{Database: config})
	contains(t, fmt.Sprint(err), "uses GoogleSQL", "PostgreSQL dialect")
}

func TestCancelRequest(t *testing.T) {
	s, spanner := onFake(t, pgwire.Config{})
	c := s.connect(t, "")
	request := func(secret []byte) {
		equal(t, "answer to a cancel request", s.dial(t).ask(&pgproto3.CancelRequest{ProcessID: c.PgConn().PID(), SecretKey: secret}), "closed")
	}
	run := func(secret []byte) error {
		arrive, arrived := arrival()
		release := make(chan struct{})
		spanner.Next("ExecuteStreamingSql", fake.Steps(arrive, fake.Wait(release), fake.Default))
		done := make(chan error)
		go func() { done <- c.PgConn().Exec(t.Context(), "SELECT 1").Close() }()
		await(t, arrived)
		if request(secret); string(secret) != string(c.PgConn().SecretKey()) {
			close(release)
		}
		return <-done
	}
	wantState(t, run(c.PgConn().SecretKey()), "57014")
	if err := run([]byte("wrong")); err != nil {
		t.Errorf("a wrong key canceled the query: %v", err)
	}
	// One that comes between statements must not strike the next.
	request(c.PgConn().SecretKey())
	c.exec("SELECT 1")
}

func TestVanishedClientIsRolledBack(t *testing.T) {
	for name, request := range map[string][]message{
		"inside BEGIN":    {query("begin; " + touch)},
		"before its Sync": append(extended(touch), &pgproto3.Flush{}),
	} {
		t.Run(name, func(t *testing.T) {
			s, spanner := onFake(t, pgwire.Config{})
			spanner.Result(touch, fake.Count(1))
			arrive, rolledBack := arrival()
			spanner.Next("Rollback", fake.Steps(arrive, fake.Default))
			p := s.logIn(t)
			p.send(request...)
			p.until("UPDATE 1")
			p.conn.Close()
			await(t, rolledBack)
			equal(t, "commits", len(spanner.Calls("Commit")), 0)
		})
	}
}

func TestShutdownDrains(t *testing.T) {
	s, spanner := onFake(t, pgwire.Config{})
	spanner.Result(touch, fake.Count(1))
	idle, silent, finishing, stuck, waiting := s.logIn(t), s.dial(t), s.logIn(t), s.logIn(t), s.logIn(t)
	finishing.ask(query("begin; " + touch))
	stuck.ask(query("begin; " + touch))
	arrive, arrived := arrival()
	spanner.Next("ExecuteStreamingSql", fake.Steps(arrive, fake.Wait(nil)))
	waiting.send(query("SELECT 1"))
	await(t, arrived)

	deadline, expire := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.server.Shutdown(deadline) }()
	const farewell = "FATAL 57P01; closed"
	equal(t, "an idle client", idle.until("closed"), farewell)
	equal(t, "a client that has not logged in", silent.until("closed"), farewell)
	equal(t, "a transaction goes on", finishing.ask(query(touch)), "UPDATE 1; ready T")
	finishing.send(query("commit"))
	equal(t, "and ends", finishing.until("closed"), "COMMIT; ready I; "+farewell)

	expire()
	equal(t, "a transaction at the deadline", stuck.until("closed"), farewell)
	equal(t, "a query at the deadline", waiting.until("closed"), "ERROR 57014; ready I; "+farewell)
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown: %v", err)
	}
	equal(t, "commits and rollbacks", fmt.Sprint(len(spanner.Calls("Commit")), len(spanner.Calls("Rollback"))), "1 1")
}

func TestLimits(t *testing.T) {
	s, _ := onFake(t, pgwire.Config{MaxConnections: 2, MaxMessageSize: 1000, MaxStatements: 2})
	p, other := s.logIn(t), s.logIn(t)
	equal(t, "a client too many", s.dial(t).ask(startup(pgproto3.ProtocolVersion30)), "FATAL 53300; closed")

	equal(t, "a statement too many", p.ask(parse("a", ""), parse("b", ""), parse("", ""), parse("c", ""), syncUp),
		"ParseComplete; ParseComplete; ParseComplete; ERROR 54000; ready I")
	long := "select 1 --" + strings.Repeat("x", 600)
	p.ask(query("deallocate all"))
	equal(t, "too much text in statements", p.ask(parse("a", long), parse("b", long), syncUp), "ParseComplete; ERROR 54000; ready I")
	var portals []message
	for i := range 65 {
		portals = append(portals, bind(fmt.Sprint(i), "a"))
	}
	equal(t, "a portal too many", p.ask(pipeline(portals)...), strings.Repeat("BindComplete; ", 64)+"ERROR 54000; ready I")

	huge := "{" + strings.Repeat("1e131000,", 100) + "0}"
	grow := []message{parse("", "select 1", slices.Repeat([]uint32{pgtype.NumericArrayOID}, 9)...), bind("", "", slices.Repeat([]string{huge}, 9)...), syncUp}
	roomy, _ := onFake(t, pgwire.Config{})
	equal(t, "short values that grow", roomy.logIn(t).ask(grow...), "ParseComplete; ERROR 54000; ready I")

	// The refusal does not wait for the body.
	must(p.conn.Write(binary.BigEndian.AppendUint32([]byte{'Q'}, 1<<30)))(t)
	equal(t, "a long message", p.until("FATAL"), "FATAL 54000")
	must(0, p.conn.(*net.TCPConn).CloseWrite())(t)
	p.until("closed")
	roomy, _ = onFake(t, pgwire.Config{MaxMessageSize: 1 << 20})
	roomy.connect(t, "").refused("54000", "--"+strings.Repeat("x", 8<<20))
	p = s.logIn(t)
	must(p.conn.Write([]byte("?\x00\x00\x00\x04")))(t)
	equal(t, "an unknown message", p.until("closed"), "FATAL 08P01; closed")
	equal(t, "the other client", other.ask(query(";")), "EmptyQueryResponse; ready I")

	s, _ = onFake(t, pgwire.Config{StartupTimeout: time.Millisecond})
	equal(t, "a client that never logs in", s.dial(t).until("closed"), "FATAL 57014; closed")
}

// It is not parallel, because it measures the memory of the process.
func TestThousandIdleClientsAreCheap(t *testing.T) {
	const clients, most = 1000, 50 << 20
	s, _ := onFake(t, pgwire.Config{StartupTimeout: patience})
	inUse := func() int64 {
		runtime.GC()
		runtime.GC() // The second empties the pools.
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapInuse + m.StackInuse)
	}
	before := inUse()
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			conn, err := pgx.Connect(t.Context(), s.url(""))
			if err == nil {
				// Only the socket is kept, so that the client's own memory does not count.
				socket := conn.PgConn().Conn()
				t.Cleanup(func() { socket.Close() })
				_, err = conn.Exec(t.Context(), "SELECT 1")
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	used := inUse() - before
	if t.Logf("%d KiB for each client", used/clients>>10); used > most {
		t.Errorf("they take %d MiB", used>>20)
	}
}
