package pooladapter

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/spandrel/spandrel/errmap"
)

// An owner is a Holder that gives up its lease unless it is told to refuse.
type owner struct {
	lease  Lease
	refuse atomic.Bool
	cause  atomic.Value
}

func (o *owner) Reclaim(cause error) bool {
	if o.refuse.Load() || !o.lease.Abandoned() {
		return false
	}
	o.cause.Store(cause)
	o.lease.Release()
	return true
}

func forgetful(b *bed, use Use) *owner {
	o := new(owner)
	check(b.t, b.Acquire(b.t.Context(), &o.lease, use, o))
	return o
}

func TestInactiveLeaseIsLoggedOnceWithItsStack(t *testing.T) {
	for kind, parameters := range kinds {
		t.Run(kind, func(t *testing.T) {
			simulate(t, parameters+"inactive_transaction_timeout=1m", func(t *testing.T, b *bed) {
				pass(time.Second)
				o := forgetful(b, ReadWrite)
				check(t, b.call(t.Context(), &o.lease))
				pass(59 * time.Second)
				equal(t, "early reports", len(b.logged.Find("leaked")), 0)
				pass(31 * time.Second)
				mentions(t, b.logged.Find("leaked"), "opened_at=leak_test.go:", "pooladapter.forgetful", "TestInactiveLeaseIsLoggedOnce")
				pass(10 * time.Minute)
				equal(t, "reports", len(b.logged.Find("leaked")), 1)
				check(t, b.call(t.Context(), &o.lease))
			})
		})
	}
}

func TestWorkWithoutASessionIsWatchedToo(t *testing.T) {
	simulate(t, regular+"max_sessions=1&acquire_timeout=1h&inactive_transactions=close", func(t *testing.T, b *bed) {
		spared, unused, waiting := forgetful(b, Read), new(owner), new(owner)
		spared.lease.Spare()
		b.Watch(&unused.lease, ReadWrite, unused)
		only := b.acquire(Partitioned)
		b.Watch(&waiting.lease, ReadWrite, waiting)
		acquired := together(1, func() error { return b.Acquire(t.Context(), &waiting.lease, ReadWrite, waiting) })
		pass(30 * time.Minute)
		only.Release()
		check(t, acquired())
		equal(t, "a waiter is reclaimed", waiting.cause.Load(), nil)
		equal(t, "LeaksClosed", b.Stats().LeaksClosed, 2)
		equal(t, "deletions", b.count("DeleteSession"), 0)
	})
}

func TestWhatIsNotALeak(t *testing.T) {
	for name, c := range map[string]struct {
		policy string
		use    Use
		act    func(*Lease)
	}{
		"partitioned work":          {"close", Partitioned, func(*Lease) {}},
		"a change stream":           {"close", Stream, func(*Lease) {}},
		"a slow reader":             {"close", Read, (*Lease).Touch},
		"a released lease":          {"close", Read, (*Lease).Release},
		"a wait for the server":     {"close", Read, func(l *Lease) { l.busy.Store(1) }},
		"inactive_transactions=off": {"off", ReadWrite, func(*Lease) {}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "inactive_transactions="+c.policy, func(t *testing.T, b *bed) {
				o := forgetful(b, c.use)
				for range 10 {
					c.act(&o.lease)
					pass(9 * time.Minute)
				}
				equal(t, "LeaksDetected", b.Stats().LeaksDetected, 0)
				equal(t, "cause", o.cause.Load(), nil)
			})
		})
	}
}

func TestReclaimedSessionIsReplacedAndGoesToAWaiter(t *testing.T) {
	simulate(t, regular+"max_sessions=1&inactive_transactions=close&inactive_transaction_timeout=10s", func(t *testing.T, b *bed) {
		o := forgetful(b, ReadWrite)
		leaked, start := o.lease.Session(), time.Now()
		next := b.acquire(Read)
		within(t, "reclaiming", start, 15*time.Second)
		pass(time.Second)
		fails(t, o.cause.Load().(error), errmap.ErrInactive, "leak_test.go:", "inactive_transaction_timeout")
		equal(t, "another session", next.Session() != leaked, true)
		equal(t, "sessions", len(b.server.Sessions()), 1)
		equal(t, "LeaksClosed", b.Stats().LeaksClosed, 1)
	})
}

func TestHolderThatRefusesKeepsItsSessionAndIsAskedAgain(t *testing.T) {
	simulate(t, regular+"min_sessions=2&inactive_transactions=close&inactive_transaction_timeout=10s", func(t *testing.T, b *bed) {
		returning, gone := forgetful(b, Read), forgetful(b, Read)
		returning.refuse.Store(true)
		gone.refuse.Store(true)
		pass(time.Minute)
		returning.lease.Release()
		pass(time.Second)
		equal(t, "deletions", b.count("DeleteSession"), 0)
		gone.refuse.Store(false)
		pass(5 * time.Second)
		equal(t, "LeaksClosed", b.Stats().LeaksClosed, 1)
	})
}

func TestWarningAt95PercentCountsASessionOnItsWayToALease(t *testing.T) {
	simulate(t, regular+"max_sessions=1", func(t *testing.T, b *bed) {
		b.warm()
		pass(2 * time.Minute)
		before := len(b.logged.Find("nearly all"))
		_, err := b.session(t.Context(), Read, false)
		check(t, err)
		pass(0)
		equal(t, "warnings", len(b.logged.Find("nearly all")), before+1)
	})
}

func TestWarningAt95PercentListsTheOldestOnceAMinute(t *testing.T) {
	for scarce, parameters := range map[string]string{scarceSessions: regular + "max_sessions=100", scarceStreams: "num_channels=1"} {
		t.Run(scarce, func(t *testing.T) {
			simulate(t, parameters, func(t *testing.T, b *bed) {
				warnings := func() []string { return b.logged.Find("nearly all " + scarce) }
				_, err := forgetful(b, Read).lease.Enter(t.Context())
				check(t, err)
				pass(time.Minute)
				b.occupy(93)
				pass(time.Minute)
				equal(t, "warnings at 94%", len(warnings()), 0)
				b.occupy(1)
				pass(0)
				mentions(t, warnings(), "in_use=95 limit=100", `oldest="taken 2m0s ago at leak_test.go:`)
				for range 100 {
					b.occupy(1)()
					pass(time.Second)
				}
				equal(t, "warnings in 100 seconds", len(warnings()), 2)
			})
		})
	}
}
