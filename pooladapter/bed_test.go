package pooladapter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"go.uber.org/goleak"
	"google.golang.org/api/option"
	"google.golang.org/grpc"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/internal/rpc"
)

const (
	day = 24 * time.Hour
	// regular starts the parameters of a pool that does not multiplex.
	regular = "multiplexed_sessions=false&"
)

func TestMain(m *testing.M) {
	for _, name := range []string{"SPANNER_EMULATOR_HOST", multiplexedVariable, multiplexedVariable + "_FOR_RW", multiplexedVariable + "_PARTITIONED_OPS"} {
		_ = os.Unsetenv(name)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// A bed is a pool that reaches a scripted server through a relay.
type bed struct {
	*Pool
	t      *testing.T
	server *fake.Server
	relay  *fake.Relay
	logged fake.Log
}

// simulate runs f on a fake clock.
func simulate(t *testing.T, parameters string, f func(*testing.T, *bed), options ...fake.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := fake.New(t, append(options, fake.InMemory())...)
		f(t, newBed(t, server, server.DSN()+"&"+parameters, Options{}))
	})
}

func newBed(t *testing.T, server *fake.Server, source string, options Options) *bed {
	t.Helper()
	b := &bed{t: t, server: server, relay: fake.NewRelay(server)}
	options.Logger = b.logged.Logger()
	options.ClientOptions = append(options.ClientOptions, option.WithGRPCDialOption(grpc.WithContextDialer(b.relay.Dial)))
	var err error
	b.Pool, err = New(resolve(t, source), options)
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

func resolve(t *testing.T, source string) dsn.Config {
	t.Helper()
	cfg, err := dsn.Parse(source)
	check(t, err)
	cfg, err = cfg.Resolve()
	check(t, err)
	return cfg
}

// pass lets simulated time go by, and everything settle.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (b *bed) warm() {
	b.t.Helper()
	check(b.t, b.Warm(b.t.Context()))
	synctest.Wait()
}

func (b *bed) acquire(use Use) *Lease {
	b.t.Helper()
	l := new(Lease)
	check(b.t, b.Acquire(b.t.Context(), l, use, steadfast{}))
	return l
}

// hold takes n leases.
func (b *bed) hold(n int) (leases []*Lease, release func()) {
	b.t.Helper()
	for range n {
		leases = append(leases, b.acquire(Read))
	}
	return leases, func() {
		for _, l := range leases {
			l.Release()
		}
	}
}

// occupy takes n leases and a stream for each, as open results do.
func (b *bed) occupy(n int) (release func()) {
	b.t.Helper()
	leases, releaseLeases := b.hold(n)
	routes := make([]rpc.Route, n)
	for i, l := range leases {
		var err error
		routes[i], err = l.Enter(b.t.Context())
		check(b.t, err)
	}
	return func() {
		for i, l := range leases {
			l.Leave(routes[i], nil)
		}
		releaseLeases()
	}
}

// call runs a query on l. Its tag tells it from a keep-alive.
func (b *bed) call(ctx context.Context, l *Lease) error {
	return b.client.Invoke(ctx, l, rpc.Method{Name: spannerpb.Spanner_ExecuteSql_FullMethodName},
		&spannerpb.ExecuteSqlRequest{Session: l.Session(), Sql: "SELECT 1", RequestOptions: &spannerpb.RequestOptions{RequestTag: "work"}},
		new(spannerpb.ResultSet))
}

// query makes one call on a lease of its own. A lost session is a failure.
func (b *bed) query(ctx context.Context) error {
	var l Lease
	if err := b.Acquire(ctx, &l, Read, nil); err != nil {
		return err
	}
	defer l.Release()
	return b.call(ctx, &l)
}

// survive is query with the one renewal that a transaction would make.
func (b *bed) survive(ctx context.Context) error {
	var l Lease
	if err := b.Acquire(ctx, &l, Read, nil); err != nil {
		return err
	}
	defer l.Release()
	err := b.call(ctx, &l)
	if !errors.Is(err, errmap.ErrSessionLost) {
		return err
	}
	if err := l.Renew(ctx, err); err != nil {
		return err
	}
	return b.call(ctx, &l)
}

// together runs f in n goroutines, and returns a function that waits for them.
func together(n int, f func() error) (wait func() error) {
	results := make(chan error, n)
	for range n {
		go func() { results <- f() }()
	}
	return func() (first error) {
		for range n {
			if err := <-results; first == nil {
				first = err
			}
		}
		return first
	}
}

func (b *bed) count(method string) int { return len(b.server.Calls(method)) }

func (b *bed) conns() int {
	open, _ := b.server.Conns()
	return open
}

// lastConn returns the connection that carried the latest query.
func (b *bed) lastConn() int {
	calls := b.server.Calls("ExecuteSql")
	return calls[len(calls)-1].Conn
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func within(t *testing.T, what string, start time.Time, limit time.Duration) {
	t.Helper()
	if took := time.Since(start); took > limit {
		t.Errorf("%s took %v, want at most %v", what, took, limit)
	}
}

func mentions(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Errorf("%q is missing from: %v", part, text)
		}
	}
}

func fails(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	mentions(t, err, parts...)
}

// steadfast is a holder that never gives up its lease.
type steadfast struct{}

func (steadfast) Reclaim(error) bool { return false }
