package pooladapter

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

var hundredStreams = fake.ServerOptions(grpc.MaxConcurrentStreams(100))

// pinned returns a lease that has made a call, and that call's connection.
func (b *bed) pinned() (*Lease, int) {
	b.t.Helper()
	l := b.acquire(ReadWrite)
	check(b.t, b.call(b.t.Context(), l))
	return l, b.lastConn()
}

func TestCallsSpreadByLoadAndALeaseStaysOnItsChannel(t *testing.T) {
	simulate(t, "", func(t *testing.T, b *bed) {
		b.warm()
		l, own := b.pinned()
		b.server.Handle("ExecuteSql", fake.Steps(fake.Sleep(time.Second), fake.Default))
		b.server.ResetCalls()
		calls := []func() error{together(10, func() error { return b.call(t.Context(), l) })}
		for range 30 {
			synctest.Wait()
			calls = append(calls, together(1, func() error { return b.query(t.Context()) }))
		}
		for _, wait := range calls {
			check(t, wait())
		}
		loads := map[int]int{}
		for i, c := range b.server.Calls() {
			if loads[c.Conn]++; i < 10 {
				equal(t, "connection of the lease", c.Conn, own)
			}
		}
		for _, load := range loads {
			equal(t, "calls on a connection", load, 10)
		}
	})
}

func TestCallersPastTheStreamLimitWaitAndNoneFails(t *testing.T) {
	for name, c := range map[string]struct {
		parameters string
		rounds     int
	}{
		"static":  {"", 5},
		"dynamic": {"dynamic_channels=true", 2},
		"regular": {regular, 5},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.parameters, func(t *testing.T, b *bed) {
				const latency = 20 * time.Millisecond
				b.server.Handle("ExecuteSql", fake.Steps(fake.Sleep(latency), fake.Default))
				start := time.Now()
				check(t, together(2000, func() error { return b.query(t.Context()) })())
				within(t, "2,000 calls", start, time.Duration(c.rounds)*latency)
				equal(t, "streams afterwards", b.Stats().Streams, 0)
			}, hundredStreams, fake.NoRecording())
		})
	}
}

func TestWaitForAStreamThatRunsOutNamesTheHolders(t *testing.T) {
	for name, c := range map[string]struct {
		parameters, key string
		outage          bool
	}{
		"static":           {"num_channels=2", "num_channels", false},
		"dynamic":          {"dynamic_channels=true&max_channels=2", "max_channels", false},
		"during an outage": {"num_channels=2", "num_channels", true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.parameters, func(t *testing.T, b *bed) {
				release := b.occupy(200)
				if c.outage {
					b.server.Stop()
					pass(time.Second)
				}
				start := time.Now()
				fails(t, b.query(t.Context()), errmap.ErrPoolExhausted, "200 of 200", c.key, "probably leaked", "bed_test.go:")
				equal(t, "wait", time.Since(start), 30*time.Second)
				if release(); !c.outage {
					check(t, b.query(t.Context()))
				}
			})
		})
	}
}

func TestSilentChannelIsAvoidedAndRedialled(t *testing.T) {
	simulate(t, "num_channels=2", func(t *testing.T, b *bed) {
		b.warm()
		l, own := b.pinned()
		b.relay.Silence(own)
		start := time.Now()
		stuck := together(1, func() error { return b.call(t.Context(), l) })

		pass(11 * time.Second)
		equal(t, "ReadyChannels", b.Stats().ReadyChannels, 1)
		check(t, together(50, func() error { return b.query(t.Context()) })())
		within(t, "avoiding it", start, 11*time.Second)

		check(t, stuck())
		within(t, "the call that was on it", start, 20*time.Second+100*time.Millisecond)
		synctest.Wait()
		equal(t, "ReadyChannels", b.Stats().ReadyChannels, 2)
		equal(t, "connections", b.conns(), 2)
		equal(t, "warnings", len(b.logged.Find("gone silent")), 1)
	})
}

func TestTimeoutOnASilentChannelHasItAvoidedWithinASecond(t *testing.T) {
	simulate(t, "num_channels=2", func(t *testing.T, b *bed) {
		b.warm()
		l, own := b.pinned()
		b.relay.Silence(own)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		fails(t, b.call(ctx, l), context.DeadlineExceeded)
		pass(time.Second)
		start := time.Now()
		check(t, b.call(t.Context(), l))
		within(t, "the next call", start, 0)
	})
}

func TestSilentChannelWithNoStreamForAProbeIsRedialled(t *testing.T) {
	simulate(t, "num_channels=1", func(t *testing.T, b *bed) {
		b.warm()
		b.relay.Silence()
		start := time.Now()
		check(t, together(100, func() error { return b.query(t.Context()) })())
		within(t, "the calls", start, 135*time.Second)
	}, hundredStreams)
}

func TestSlowCallsDoNotCostTheirConnection(t *testing.T) {
	for name, calls := range map[string]int{"one": 1, "on every stream": 100} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "num_channels=1", func(t *testing.T, b *bed) {
				b.server.Handle("ExecuteSql", fake.Steps(fake.Sleep(time.Hour), fake.Default))
				check(t, together(calls, func() error { return b.query(t.Context()) })())
				equal(t, "attempts", b.count("ExecuteSql"), calls)
				equal(t, "Redials", b.Stats().Redials, 0)
			}, hundredStreams)
		})
	}
}

func TestChannelThatNeverConnectsIsAvoidedAndRedialled(t *testing.T) {
	for kind, parameters := range kinds {
		t.Run(kind, func(t *testing.T) {
			simulate(t, parameters+"connect_timeout=5s", func(t *testing.T, b *bed) {
				b.relay.Swallow(1)
				start := time.Now()
				b.warm()
				check(t, together(100, func() error { return b.query(t.Context()) })())
				within(t, "the first calls", start, time.Second)
				equal(t, "ReadyChannels", b.Stats().ReadyChannels, 3)
				pass(5 * time.Second)
				equal(t, "ReadyChannels", b.Stats().ReadyChannels, 4)
			})
		})
	}
}

func TestCutConnectionsFailNoCall(t *testing.T) {
	simulate(t, "", func(t *testing.T, b *bed) {
		b.server.Handle("ExecuteSql", fake.Steps(fake.Sleep(time.Second), fake.Default))
		wait := together(40, func() error { return b.query(t.Context()) })
		pass(time.Second / 2)
		b.server.CutConns()
		check(t, wait())
		equal(t, "retries", b.Stats().Retries[codes.Unavailable], 40)
		equal(t, "connections", b.conns(), 4)
	})
}

func TestChannelWhoseCallsAreRefusedIsAvoidedAndRedialled(t *testing.T) {
	simulate(t, "num_channels=2", func(t *testing.T, b *bed) {
		b.warm()
		l, bad := b.pinned()
		refusals := 0
		b.server.Handle("ExecuteSql", func(c *fake.Call) error {
			if c.Conn == bad {
				refusals++
				return fake.Error(codes.Unavailable, "bad front end")
			}
			return fake.Default(c)
		})
		check(t, b.call(t.Context(), l))
		for range 200 {
			check(t, b.query(t.Context()))
			pass(100 * time.Millisecond)
		}
		equal(t, "refusals", refusals, 3)
		equal(t, "Redials", b.Stats().Redials, 1)
	})
}

func TestDynamicPoolShrinksAtItsInterval(t *testing.T) {
	for name, c := range map[string]struct {
		parameters  string
		load, conns int
	}{
		"idle, to the default minimum":     {"", 0, 2},
		"idle, to min_channels":            {"min_channels=3", 0, 3},
		"below the threshold, part of way": {"", 100, 5},
		"at the threshold, not at all":     {"", 150, 10},
		"above min_rpcs_per_channel":       {"min_rpcs_per_channel=5", 100, 10},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "dynamic_channels=true&channel_scale_down_interval=1m&"+c.parameters, func(t *testing.T, b *bed) {
				b.occupy(250)()
				pass(90 * time.Second)
				equal(t, "connections after an interval with a peak", b.conns(), 10)
				b.occupy(c.load)()
				pass(30 * time.Second)
				equal(t, "connections after a light interval", b.conns(), c.conns)
			})
		})
	}
}

func TestChannelIsDrainedBeforeItIsClosed(t *testing.T) {
	simulate(t, "dynamic_channels=true&initial_channels=4&min_channels=1", func(t *testing.T, b *bed) {
		b.warm()
		b.server.Handle("ExecuteSql", fake.Steps(fake.Sleep(5*time.Minute), fake.Default))
		leases, _ := b.hold(4)
		var calls []func() error
		for _, l := range leases {
			calls = append(calls, together(1, func() error { return b.call(t.Context(), l) }))
			synctest.Wait()
		}
		pass(4 * time.Minute)
		equal(t, "DrainingChannels", b.Stats().DrainingChannels, 3)
		equal(t, "connections", b.conns(), 4)
		for _, wait := range calls {
			check(t, wait())
		}
		synctest.Wait()
		equal(t, "attempts", b.count("ExecuteSql"), 4)
		equal(t, "connections", b.conns(), 1)

		b.server.Handle("ExecuteSql", nil)
		for _, l := range leases {
			check(t, b.call(t.Context(), l))
		}
	})
}
