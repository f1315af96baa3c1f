package pooladapter

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

func TestBatchesMayBeShortOrEmpty(t *testing.T) {
	simulate(t, regular+"min_sessions=50&session_labels=app=shop&database_role=reader", func(t *testing.T, b *bed) {
		b.server.Next("BatchCreateSessions", fake.Reply(&spannerpb.BatchCreateSessionsResponse{}))
		b.server.Handle("BatchCreateSessions", func(c *fake.Call) error {
			r := c.Request.(*spannerpb.BatchCreateSessionsRequest)
			r.SessionCount = min(r.SessionCount, 3)
			return fake.Default(c)
		})
		b.warm()
		pass(time.Second)
		equal(t, "sessions", len(b.server.Sessions()), 50)
		for _, s := range b.server.Sessions() {
			equal(t, "label and role", s.GetLabels()["app"]+" "+s.GetCreatorRole(), "shop reader")
		}
		// Nothing is prepared for writing, which a read-only role could not do.
		equal(t, "calls other than creations", len(b.server.Calls())-b.count("BatchCreateSessions"), 0)
	})
}

func TestWaitersAreServedInOrder(t *testing.T) {
	simulate(t, regular+"max_sessions=1", func(t *testing.T, b *bed) {
		first := b.acquire(Read)
		var order []int
		var waiters sync.WaitGroup
		for i := range 10 {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			waiters.Go(func() {
				var l Lease
				if b.Acquire(ctx, &l, Read, nil) == nil {
					order = append(order, i)
					l.Release()
				}
			})
			if synctest.Wait(); i == 4 {
				cancel()
			}
		}
		equal(t, "Waiting", b.Stats().Waiting, 9)
		first.Release()
		waiters.Wait()
		equal(t, "order", fmt.Sprint(order), "[0 1 2 3 5 6 7 8 9]")
	})
}

func TestSessionStaysOnItsChannelWithAtMost100There(t *testing.T) {
	for name, parameters := range map[string]string{"static": "", "dynamic": "dynamic_channels=true"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, regular+"max_sessions=600&"+parameters, func(t *testing.T, b *bed) {
				for range 2 {
					leases, release := b.hold(600)
					for _, l := range leases {
						check(t, b.call(t.Context(), l))
					}
					release()
				}
				homes, residents := map[string]int{}, map[int]int{}
				for _, c := range b.server.Calls("ExecuteSql") {
					if homes[c.Session()] == 0 {
						homes[c.Session()] = c.Conn
						residents[c.Conn]++
					}
					equal(t, "connection", c.Conn, homes[c.Session()])
				}
				equal(t, "connections", len(residents), 6)
				for _, n := range residents {
					equal(t, "sessions on a connection", n, 100)
				}
			})
		})
	}
}

func TestIdleSessionsAreKeptAliveAndReplacedBeforeTheyExpire(t *testing.T) {
	simulate(t, regular+"min_sessions=2&num_channels=1", func(t *testing.T, b *bed) {
		b.warm()
		first := b.server.Sessions()
		for range 10 {
			pass(3 * day)
			equal(t, "sessions", len(b.server.Sessions()), 2)
			check(t, b.query(t.Context()))
		}
		for _, s := range b.server.Sessions() {
			equal(t, "age", time.Since(s.GetCreateTime().AsTime()).Round(time.Hour), 3*day)
		}
		equal(t, "deletions", b.count("DeleteSession"), len(first))
		equal(t, "SessionsLost", b.Stats().SessionsLost, 0)
		if pings := b.count("ExecuteSql") - 10; pings > 2*int(30*day/pingAfter) {
			t.Errorf("%d keep-alives are more than one a session every %v", pings, pingAfter)
		}
	})
}

func TestWeeksOfChangingLoadFailNoCall(t *testing.T) {
	for name, parameters := range map[string]string{"multiplexed": "", "regular": regular + "min_sessions=1&max_sessions=8&"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, parameters+"dynamic_channels=true&min_channels=1&max_channels=4&max_rpcs_per_channel=2", func(t *testing.T, b *bed) {
				b.server.Handle("ExecuteSql", fake.Steps(fake.Sleep(time.Second), fake.Default))
				random := rand.New(rand.NewPCG(1, 2))
				peak := 0
				for end := time.Now().Add(30 * day); time.Now().Before(end); {
					check(t, together(1+random.IntN(20), func() error { return b.query(t.Context()) })())
					peak = max(peak, b.conns())
					pass(15*time.Minute + time.Duration(random.Int64N(int64(day))))
					equal(t, "connections at rest", b.conns(), 1)
					equal(t, "regular sessions at rest", b.Stats().Regular.Open, b.regular.min)
				}
				equal(t, "most connections", peak, 4)
				equal(t, "warnings other than of a full pool", len(b.logged.Find("WARN"))-len(b.logged.Find("nearly all")), 0)
			}, fake.NoRecording())
		})
	}
}

func TestPoolShrinksToItsMinimumUnderALightLoad(t *testing.T) {
	simulate(t, regular+"min_sessions=3", func(t *testing.T, b *bed) {
		_, release := b.hold(50)
		release()
		for minute := range 12 {
			if minute == 9 {
				equal(t, "sessions after 9 minutes", len(b.server.Sessions()), 50)
			}
			check(t, b.query(t.Context()))
			pass(time.Minute)
		}
		equal(t, "sessions", len(b.server.Sessions()), 3)
	})
}

func TestOneRenewalSurvivesTheLossOfEverySession(t *testing.T) {
	simulate(t, regular+"min_sessions=20&max_sessions=20", func(t *testing.T, b *bed) {
		b.warm()
		b.server.DeleteSessions()
		check(t, b.survive(t.Context()))
		pass(time.Hour)
		equal(t, "sessions once the keep-alive has found the rest", len(b.server.Sessions()), 20)
		equal(t, "SessionsLost", b.Stats().SessionsLost, 20)
	})
}

func TestDetachedSessionIsNotLentAgain(t *testing.T) {
	simulate(t, regular+"max_sessions=1", func(t *testing.T, b *bed) {
		l := b.acquire(ReadWrite)
		name := l.Session()
		router := l.Detach()
		equal(t, "another session", b.acquire(Read).Session() != name, true)
		route, err := router.Enter(t.Context())
		check(t, err)
		router.Leave(route, nil)
		equal(t, "sessions", len(b.server.Sessions()), 2)
		check(t, b.Close())
		equal(t, "sessions after Close", len(b.server.Sessions()), 0)
	})
}

func TestWaitThatRunsOutSaysWhy(t *testing.T) {
	const leaked, busy, slow = "probably leaked", "they are busy", "slow to create"
	for _, why := range []string{leaked, busy, slow} {
		t.Run(why, func(t *testing.T) {
			simulate(t, regular+"max_sessions=2&acquire_timeout=4s", func(t *testing.T, b *bed) {
				if why == slow {
					b.server.Handle("BatchCreateSessions", fake.Wait(nil))
				} else {
					leases, _ := b.hold(2)
					for _, l := range leases {
						if why == busy {
							l.Busy(true)
						}
					}
				}
				start := time.Now()
				err := b.query(t.Context())
				fails(t, err, errmap.ErrPoolExhausted, why, "max_sessions", "acquire_timeout")
				if why != slow {
					mentions(t, err, "bed_test.go:")
				}
				equal(t, "code", errmap.From(err).Code, codes.ResourceExhausted)
				equal(t, "wait", time.Since(start), 4*time.Second)
				equal(t, "timeouts", b.Stats().SessionWaits.Timeouts, 1)
			})
		})
	}
}

func TestNoSessionIsLentTwiceAmidCancellationsAndLosses(t *testing.T) {
	simulate(t, regular+"min_sessions=2&max_sessions=5", func(t *testing.T, b *bed) {
		var lent sync.Map
		check(t, together(30, func() error {
			for i := range 50 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%10)*time.Millisecond)
				var l Lease
				err := b.Acquire(ctx, &l, Read, nil)
				cancel()
				if err != nil {
					continue
				}
				if _, twice := lent.LoadOrStore(l.Session(), true); twice {
					return fmt.Errorf("%s was lent twice", l.Session())
				}
				time.Sleep(time.Millisecond)
				if lent.Delete(l.Session()); i%7 == 0 {
					b.server.DeleteSessions(l.Session())
					l.Lost(nil)
				}
				l.Release()
			}
			return nil
		})())
		synctest.Wait()
		s := b.Stats()
		equal(t, "sessions were lost", s.SessionsLost > 0, true)
		equal(t, "sessions on the server", len(b.server.Sessions()), s.Regular.Open)
		equal(t, "idle sessions", s.IdleSessions, s.Regular.Open)
		equal(t, "within the bounds", s.Regular.Open >= 2 && s.Regular.Open <= 5, true)
	})
}

func TestSessionsListsEveryPageWithItsTimes(t *testing.T) {
	simulate(t, regular+"min_sessions=1200&session_labels=app=shop", func(t *testing.T, b *bed) {
		created := time.Now()
		b.warm()
		pass(time.Minute)
		l := b.acquire(Read)
		check(t, b.call(t.Context(), l))
		sessions, err := b.Sessions(t.Context())
		check(t, err)
		equal(t, "sessions", len(sessions), 1200)
		used := sessions[slices.IndexFunc(sessions, func(s SessionInfo) bool { return s.Name == l.Session() })]
		equal(t, "Created", used.Created.Sub(created), 0)
		equal(t, "LastUsed", used.LastUsed.Sub(created), time.Minute)
		equal(t, "label", used.Labels["app"], "shop")
	})
}
