package pooladapter

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/spandreltest"
)

var kinds = map[string]string{"multiplexed": "", "regular": regular}

// eventually waits for background work on the real clock.
func eventually(t *testing.T, what string, get func() int, want int) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); get() != want && time.Now().Before(end); {
		time.Sleep(2 * time.Millisecond)
	}
	equal(t, what, get(), want)
}

func TestDSNKeysSetTheSessionsAndTCPConnections(t *testing.T) {
	for _, c := range []struct {
		parameters            string
		load, sessions, conns int
	}{
		{"", 0, 1, 4},
		{"num_channels=1", 50, 1, 1},
		{"num_channels=7", 0, 1, 7},
		{regular, 0, 100, 4},
		{regular + "min_sessions=7", 0, 7, 4},
		{regular + "min_sessions=7", 30, 30, 4},
		{regular + "min_sessions=0", 0, 1, 4},
		{regular + "max_sessions=20", 20, 20, 4},
		{regular + "max_sessions=801", 0, 100, 9},
		{regular + "max_sessions=801&num_channels=2", 0, 100, 2},
		{"dynamic_channels=true", 100, 1, 4},
		{"dynamic_channels=true", 101, 1, 5},
		{"dynamic_channels=true", 600, 1, 10},
		{"dynamic_channels=true&initial_channels=3", 0, 1, 3},
		{"dynamic_channels=true&min_channels=6", 0, 1, 6},
		{"dynamic_channels=true&max_channels=5", 400, 1, 5},
		{"dynamic_channels=true&max_rpcs_per_channel=5", 35, 1, 7},
	} {
		t.Run(c.parameters, func(t *testing.T) {
			server := fake.New(t)
			pool, err := New(resolve(t, server.DSN()+"&"+c.parameters), Options{Logger: new(fake.Log).Logger()})
			check(t, err)
			defer pool.Close()
			b := &bed{Pool: pool, t: t, server: server}
			equal(t, "connections before the first use", b.conns(), 0)
			check(t, b.Warm(t.Context()))
			defer b.occupy(c.load)()
			eventually(t, "Stats' sessions", func() int { s := b.Stats(); return s.Regular.Open + s.Multiplexed.Open }, c.sessions)
			eventually(t, "connections", b.conns, c.conns)
			equal(t, "Stats' channels", b.Stats().Channels, c.conns)
			equal(t, "sessions", len(server.Sessions()), c.sessions)

			check(t, b.Close())
			eventually(t, "connections after Close", b.conns, 0)
			_, accepted := server.Conns()
			equal(t, "connections ever made", accepted, c.conns)
		})
	}
}

func TestPoolKeepsTheProtocolOnTheEmulator(t *testing.T) {
	db := spandreltest.NewDatabase(t, 0)
	for name, c := range map[string]struct {
		source      string
		multiplexed bool
	}{
		"directly":             {spandreltest.NewDatabase(t, 0).DSN(), false},
		"proxy":                {spandreltest.NewProxy(t, db).DSN(), true},
		"proxy, by choice":     {spandreltest.NewProxy(t, db).DSN() + "&min_sessions=5&" + regular, false},
		"proxy, as a fallback": {spandreltest.NewProxy(t, db, spandreltest.NoMultiplexing()).DSN(), false},
	} {
		t.Run(name, func(t *testing.T) {
			pool, err := New(resolve(t, c.source), Options{})
			check(t, err)
			defer pool.Close()
			b := &bed{Pool: pool, t: t}
			check(t, together(10, func() error { return b.query(t.Context()) })())
			sessions, err := b.Sessions(t.Context())
			check(t, err)
			// A newer emulator multiplexes.
			if multiplexed := b.Stats().UsesMultiplexed; name != "directly" || !multiplexed {
				equal(t, "UsesMultiplexed", multiplexed, c.multiplexed)
				equal(t, "regular sessions are listed", len(sessions) > 0, !c.multiplexed)
			}
		})
	}
}

func TestWarmReportsTheCauseAtOnceAndTriesAgainLater(t *testing.T) {
	for kind, parameters := range kinds {
		for cause, refusal := range map[error]error{
			errmap.ErrDatabaseNotFound: fake.Error(codes.NotFound, "Database not found: d"),
			errmap.ErrPermission:       fake.Error(codes.PermissionDenied, "Caller is missing IAM permission spanner.sessions.create"),
			errmap.ErrUnauthenticated:  fake.Error(codes.Unauthenticated, "Request had invalid authentication credentials"),
		} {
			t.Run(kind+"/"+cause.Error(), func(t *testing.T) {
				simulate(t, parameters, func(t *testing.T, b *bed) {
					b.server.Handle("", fake.Fail(refusal))
					start := time.Now()
					fails(t, b.Warm(t.Context()), cause, fake.Database)
					within(t, "the report", start, 0)
					b.server.Handle("", nil)
					synctest.Wait()
					check(t, b.query(t.Context()))
				})
			})
		}
	}
}

func TestUnreachableServerIsNamedAsTheCause(t *testing.T) {
	for kind, parameters := range kinds {
		for name, c := range map[string]struct {
			cut  func(*bed)
			want string
		}{
			"refused": {func(b *bed) { b.server.Stop() }, "dialing"},
			"silent":  {func(b *bed) { b.relay.Swallow(1000) }, "no connection"},
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				simulate(t, parameters+"acquire_timeout=10s", func(t *testing.T, b *bed) {
					c.cut(b)
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					fails(t, b.Warm(ctx), context.DeadlineExceeded, c.want)
					start := time.Now()
					fails(t, b.Warm(t.Context()), errmap.ErrUnavailable, c.want)
					within(t, "the report", start, 10*time.Second)
				})
			})
		}
	}
}

// A frozen process finds its connections dead without having been closed, and
// its regular sessions expired with no keep-alive having run.
func TestFirstCallAfterAFreezeSucceedsAtOnce(t *testing.T) {
	const freeze = 5 * time.Hour
	for kind, parameters := range kinds {
		t.Run(kind, func(t *testing.T) {
			simulate(t, parameters+"min_sessions=10", func(t *testing.T, b *bed) {
				b.warm()
				check(t, b.query(t.Context()))
				pass(time.Minute)
				b.relay.Silence()
				if kind == "regular" {
					// The upkeep cannot be frozen, so its sessions are aged instead.
					pass(5 * time.Minute)
					b.server.DeleteSessions()
					for _, s := range b.regular.idle {
						s.contact.Add(-int64(freeze))
					}
				} else {
					pass(freeze)
				}
				start := time.Now()
				check(t, together(20, func() error { return b.query(t.Context()) })())
				within(t, "the first calls", start, 0)
			})
		})
	}
}

func TestCloseDeletesEverySession(t *testing.T) {
	for name, prepare := range map[string]func(*bed){
		"idle":                     func(b *bed) { b.warm() },
		"in use, on full channels": func(b *bed) { b.occupy(200) },
		"on idle connections":      func(b *bed) { b.warm(); b.relay.Silence(); pass(5 * time.Minute) },
		"being created": func(b *bed) {
			b.server.Handle("BatchCreateSessions", fake.Steps(fake.Sleep(time.Second), fake.Default))
			b.regular.start()
			synctest.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, regular+"min_sessions=20&num_channels=2", func(t *testing.T, b *bed) {
				prepare(b)
				check(t, b.Close())
				equal(t, "sessions were created", b.Stats().SessionsCreated >= 20, true)
				equal(t, "sessions", len(b.server.Sessions()), 0)
			})
		})
	}
}

func TestCloseEndsCallsAndWaitsWithinFiveSeconds(t *testing.T) {
	for kind, parameters := range kinds {
		for name, cut := range map[string]func(*bed){
			"server stopped": func(b *bed) { b.server.Stop() },
			"server hangs":   func(b *bed) { b.server.Handle("", fake.Wait(nil)) },
			"network silent": func(b *bed) { b.relay.Silence(); b.relay.Swallow(1000) },
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				simulate(t, parameters+"num_channels=1&max_sessions=50", func(t *testing.T, b *bed) {
					b.warm()
					l := b.acquire(Read)
					cut(b)
					var calls []func() error
					for range 120 {
						calls = append(calls, together(1, func() error { return b.query(t.Context()) }))
					}
					pass(time.Second)
					start := time.Now()
					check(t, b.Close())
					for _, wait := range calls {
						fails(t, wait(), errmap.ErrClosed)
					}
					within(t, "Close", start, 5*time.Second)

					fails(t, b.call(t.Context(), l), errmap.ErrClosed)
					l.Release()
					fails(t, b.Warm(t.Context()), errmap.ErrClosed)
				})
			})
		}
	}
}

func TestDSNWithoutADatabaseConnectsButHasNoSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.New(t, fake.InMemory())
		b := newBed(t, server, "spanner://"+server.Addr+"/projects/p/instances/i?use_plain_text=true", Options{})
		b.warm()
		equal(t, "connections", b.conns(), 4)
		fails(t, b.query(t.Context()), errmap.ErrDatabaseNotFound, "names no database")
	})
}
