package pgwire_test

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/pgwire"
	"github.com/spandrel/spandrel/spandreltest"
)

// patience is how long a test waits for what should happen at once.
const patience = 30 * time.Second

// A target is a PostgreSQL server on loopback, real or ours.
type target struct {
	addr   string
	server *pgwire.Server
	log    *fake.Log
}

func (s *target) url(parameters string) string {
	return "postgres://postgres@" + s.addr + "/postgres?sslmode=disable&" + parameters
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func listen(t testing.TB) net.Listener { return must(net.Listen("tcp", "127.0.0.1:0"))(t) }

// serve runs a server until the test ends, and fails the test if it panics.
func serve(t testing.TB, source string, l net.Listener, config pgwire.Config) *target {
	t.Helper()
	s := &target{addr: l.Addr().String(), log: new(fake.Log)}
	config.Database, config.Logger = must(dsn.Parse(source))(t), s.log.Logger()
	config.StartupTimeout = cmp.Or(config.StartupTimeout, patience)
	s.server = must(pgwire.NewServer(t.Context(), config))(t)
	served := make(chan error, 1)
	go func() { served <- s.server.Serve(l) }()
	t.Cleanup(func() {
		// The test's context has ended, so this waits for no client.
		if err := s.server.Shutdown(t.Context()); err != nil && !errors.Is(err, context.Canceled) {
			t.Errorf("Shutdown: %v", err)
		}
		if err := <-served; !errors.Is(err, pgwire.ErrServerClosed) {
			t.Errorf("Serve: %v", err)
		}
		for _, record := range s.log.Find("panic") {
			t.Error(record)
		}
	})
	return s
}

func onEmulator(t testing.TB, ddl ...string) *target {
	t.Helper()
	return serve(t, spandreltest.NewDatabase(t, dsn.PostgreSQL, ddl...).DSN(), listen(t), pgwire.Config{})
}

func behindProxy(t testing.TB, ddl ...string) (*target, *spandreltest.Proxy) {
	t.Helper()
	proxy := spandreltest.NewProxy(t, spandreltest.NewDatabase(t, dsn.PostgreSQL, ddl...))
	return serve(t, proxy.DSN(), listen(t), pgwire.Config{}), proxy
}

func onFake(t testing.TB, config pgwire.Config) (*target, *fake.Server) {
	t.Helper()
	spanner := fake.New(t, fake.Dialect(dsn.PostgreSQL))
	return serve(t, spanner.DSN(), listen(t), config), spanner
}

// A client is a connection whose methods fail the test on an error.
type client struct {
	*pgx.Conn
	t testing.TB
}

func (s *target) connect(t testing.TB, parameters string) client {
	t.Helper()
	conn := must(pgx.Connect(t.Context(), s.url(parameters)))(t)
	t.Cleanup(func() { conn.PgConn().Conn().Close() })
	return client{conn, t}
}

func (c client) exec(sql string, args ...any) pgconn.CommandTag {
	c.t.Helper()
	tag, err := c.Exec(c.t.Context(), sql, args...)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return tag
}

// number runs a query that returns one integer.
func (c client) number(sql string, args ...any) (n int64) {
	c.t.Helper()
	if err := c.QueryRow(c.t.Context(), sql, args...).Scan(&n); err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return n
}

// refused runs a statement that must fail with the given SQLSTATE.
func (c client) refused(state, sql string, args ...any) pgconn.PgError {
	c.t.Helper()
	_, err := c.Exec(c.t.Context(), sql, args...)
	return wantState(c.t, err, state)
}

func wantState(t testing.TB, err error, state string) pgconn.PgError {
	t.Helper()
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.Code != state {
		t.Fatalf("got %v, want SQLSTATE %s", err, state)
	}
	return *e
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
