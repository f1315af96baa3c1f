package pooladapter

import (
	"context"
	"testing"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

func TestOneMultiplexedSessionServesEveryWaiterUseAndChannel(t *testing.T) {
	simulate(t, "database_role=reader&session_labels=app=shop", func(t *testing.T, b *bed) {
		b.server.Handle("", fake.Steps(fake.Sleep(time.Second), fake.Default))
		check(t, together(200, func() error { return b.query(t.Context()) })())
		name := b.server.Sessions()[0].GetName()
		for _, use := range allUses {
			equal(t, "session", b.acquire(use).Session(), name)
		}
		conns := map[int]int{}
		for _, c := range b.server.Calls("ExecuteSql") {
			conns[c.Conn]++
		}
		equal(t, "channels used", len(conns), 4)

		equal(t, "creations", b.count("CreateSession"), 1)
		created := b.server.Calls("CreateSession")[0]
		session := created.Request.(*spannerpb.CreateSessionRequest).GetSession()
		equal(t, "multiplexed", session.GetMultiplexed(), true)
		equal(t, "role", session.GetCreatorRole(), "reader")
		equal(t, "labels", len(session.GetLabels()), 0)
		mentions(t, map[string][]string(created.Metadata), "x-goog-spanner-route-to-leader", "database=projects%2Fp")

		check(t, b.Close())
		equal(t, "deletions", b.count("DeleteSession"), 0)
	})
}

func TestMultiplexedSessionIsReplacedWeeklyWithNoKeepAlive(t *testing.T) {
	simulate(t, "num_channels=1", func(t *testing.T, b *bed) {
		open := b.acquire(Stream)
		first := open.Session()
		const queries = 4 * 30
		for range queries {
			check(t, b.query(t.Context()))
			pass(day / 4)
		}
		creations := b.server.Calls("CreateSession")
		equal(t, "sessions in 30 days", len(creations), 5)
		for i, c := range creations[1:] {
			equal(t, "age at replacement", c.Time.Sub(creations[i].Time).Truncate(10*time.Minute), 7*day)
		}
		equal(t, "other calls", len(b.server.Calls())-len(creations), queries)
		equal(t, "session of an open lease", open.Session(), first)
	})
}

func TestOldSessionServesUntilItsReplacementSucceeds(t *testing.T) {
	simulate(t, "", func(t *testing.T, b *bed) {
		old := b.acquire(Stream).Session()
		b.server.Handle("CreateSession", fake.Fail(fake.Error(codes.PermissionDenied, "not today")))
		pass(7*day + 25*time.Minute)
		equal(t, "session", b.acquire(Stream).Session(), old)
		equal(t, "warnings", len(b.logged.Find("not today")), 3)

		b.server.Handle("CreateSession", nil)
		pass(10 * time.Minute)
		equal(t, "replaced", b.acquire(Read).Session() != old, true)
	})
}

func TestLostMultiplexedSessionIsReplacedOnce(t *testing.T) {
	simulate(t, "", func(t *testing.T, b *bed) {
		b.warm()
		b.server.DeleteSessions()
		check(t, together(100, func() error { return b.survive(t.Context()) })())
		equal(t, "creations", b.count("CreateSession"), 2)
		equal(t, "SessionsLost", b.Stats().SessionsLost, 1)
	})
}

func TestCreationOutlivesItsFirstCaller(t *testing.T) {
	for name, parameters := range map[string]string{"multiplexed": "", "regular": regular + "min_sessions=0"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, parameters, func(t *testing.T, b *bed) {
				b.server.Next("", fake.Steps(fake.Sleep(2*time.Second), fake.Default))
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				fails(t, b.Warm(ctx), context.DeadlineExceeded)
				check(t, b.query(t.Context()))
				equal(t, "creations", b.count("CreateSession")+b.count("BatchCreateSessions"), 1)
			})
		})
	}
}

func TestServerThatCannotMultiplexGetsAPoolThatGrowsOnDemand(t *testing.T) {
	for name, c := range map[string]struct {
		parameters string
		refuse     bool
	}{
		"it answers with a regular session": {},
		"that session lacks the labels":     {parameters: "session_labels=app=shop"},
		"it answers UNIMPLEMENTED":          {refuse: true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.parameters, func(t *testing.T, b *bed) {
				if c.refuse {
					b.server.Handle("CreateSession", fake.Fail(fake.Error(codes.Unimplemented, "no")))
				}
				b.warm()
				equal(t, "sessions at first", len(b.server.Sessions()), 1)
				leases, _ := b.hold(3)
				for _, l := range leases {
					check(t, b.call(t.Context(), l))
					equal(t, "Multiplexed", l.Multiplexed(), false)
				}
				equal(t, "sessions", len(b.server.Sessions()), 3)
				for _, s := range b.server.Sessions() {
					equal(t, "label", s.GetLabels()["app"], b.cfg.SessionLabels["app"])
				}
				equal(t, "UsesMultiplexed", b.Stats().UsesMultiplexed, false)
				check(t, b.Close())
				equal(t, "sessions after Close", len(b.server.Sessions()), 0)
			}, fake.NoMultiplexing())
		})
	}
}

func TestUseThatTheServerWillNotMultiplexMovesToRegularSessions(t *testing.T) {
	simulate(t, "", func(t *testing.T, b *bed) {
		l := b.acquire(ReadWrite)
		check(t, l.Renew(t.Context(), fake.Error(codes.Unimplemented, "Transaction type read_write not supported with multiplexed sessions")))
		equal(t, "the renewed lease is multiplexed", l.Multiplexed(), false)
		equal(t, "a later write is multiplexed", b.acquire(ReadWrite).Multiplexed(), false)
		equal(t, "a read is multiplexed", b.acquire(Read).Multiplexed(), true)
	})
}

func TestEnvironmentChoosesSessionsWhenTheDSNIsSilent(t *testing.T) {
	for name, c := range map[string]struct {
		suffix, value, parameters string
		multiplexed               [3]bool // Read, ReadWrite, Partitioned
	}{
		"all off":               {"", "FALSE", "", [3]bool{}},
		"all on":                {"", "True", "", [3]bool{true, true, true}},
		"writes off":            {"_FOR_RW", "fAlSe", "", [3]bool{true, false, true}},
		"partitions off":        {"_PARTITIONED_OPS", "false", "", [3]bool{true, true, false}},
		"the DSN turns it on":   {"", "false", "multiplexed_sessions=true", [3]bool{true, true, true}},
		"the DSN turns it off":  {"", "true", regular, [3]bool{}},
		"the DSN covers writes": {"_FOR_RW", "false", "multiplexed_sessions=true", [3]bool{true, true, true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(multiplexedVariable+c.suffix, c.value)
			simulate(t, "min_sessions=1&"+c.parameters, func(t *testing.T, b *bed) {
				var got [3]bool
				for use := range got {
					got[use] = b.acquire(Use(use)).Multiplexed()
				}
				equal(t, "multiplexed", got, c.multiplexed)
			})
		})
	}
	t.Run("nonsense is refused", func(t *testing.T) {
		t.Setenv(multiplexedVariable+"_FOR_RW", "maybe")
		_, err := New(resolve(t, fake.New(t).DSN()), Options{})
		fails(t, err, errmap.ErrInvalid, "_FOR_RW", "maybe")
	})
}

func TestMultiplexedLeaseAllocatesNothingAndTakesNoGlobalLock(t *testing.T) {
	for _, parameters := range []string{"", "dynamic_channels=true", "inactive_transactions=close"} {
		simulate(t, parameters, func(t *testing.T, b *bed) {
			b.warm()
			// The test would hang if a lease needed the lock of the regular pool.
			b.regular.mu.Lock()
			defer b.regular.mu.Unlock()
			var l Lease
			shards := make(map[*shard]bool, len(b.leases))
			allocations := testing.AllocsPerRun(1000, func() {
				check(t, b.Acquire(t.Context(), &l, ReadWrite, nil))
				route, err := l.Enter(t.Context())
				check(t, err)
				l.Leave(route, nil)
				shards[l.shard] = true
				l.Release()
			})
			equal(t, "allocations with "+parameters, allocations, 0)
			equal(t, "the leases are spread over many locks", len(shards) > len(b.leases)/2, true)
		})
	}
}
