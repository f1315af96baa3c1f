package spandrel_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/pooladapter"
	"github.com/spandrel/spandrel/spandreltest"
)

const (
	poolUpdate  = "UPDATE t SET n = 1 WHERE true"
	poolEndless = "SELECT n FROM endless"
)

// A poolBed is a sql.DB that reaches a scripted server through a relay.
type poolBed struct {
	*sql.DB
	t      *testing.T
	server *fake.Server
	relay  *fake.Relay
	logged fake.Log
}

// poolOpen serves 100 streams a connection. It must run in a synctest bubble.
func poolOpen(t *testing.T, parameters string, options ...spandrel.ConnectorOption) *poolBed {
	t.Helper()
	b := &poolBed{t: t, server: fake.New(t, fake.InMemory(), fake.ServerOptions(grpc.MaxConcurrentStreams(100)))}
	b.relay = fake.NewRelay(b.server)
	b.server.Result(poolUpdate, fake.Count(1))
	b.server.Handle("ExecuteStreamingSql", func(c *fake.Call) error {
		if c.SQL() != poolEndless {
			return fake.Default(c)
		}
		return fake.Steps(fake.Reply(poolRow("1")), fake.Wait(nil))(c)
	})
	cfg, err := dsn.Parse(b.server.DSN() + "&" + parameters)
	check(t, err)
	connector, err := spandrel.NewConnector(cfg, append(options, spandrel.WithLogger(b.logged.Logger()),
		spandrel.WithClientOptions(option.WithGRPCDialOption(grpc.WithContextDialer(b.relay.Dial))))...)
	check(t, err)
	b.DB = sql.OpenDB(connector)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

// poolRow is a message of one row, after which a result can be resumed.
func poolRow(n string) *spannerpb.PartialResultSet {
	return &spannerpb.PartialResultSet{
		Metadata: fake.Rows([]string{"n INT64"}).GetMetadata(), Values: []*structpb.Value{structpb.NewStringValue(n)}, ResumeToken: []byte(n),
	}
}

// poolEachKind runs f on a fake clock, with each kind of session.
func poolEachKind(t *testing.T, parameters string, f func(*testing.T, *poolBed)) {
	t.Helper()
	for kind, key := range map[string]string{"multiplexed": "multiplexed_sessions=true", "regular": "multiplexed_sessions=false&min_sessions=1"} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { f(t, poolOpen(t, key+"&"+parameters)) })
		})
	}
}

func (b *poolBed) stats() pooladapter.Stats {
	b.t.Helper()
	synctest.Wait()
	stats, err := spandrel.Stats(b.DB)
	check(b.t, err)
	return stats
}

func (b *poolBed) selectOne() error {
	return b.QueryRowContext(b.t.Context(), "SELECT 1").Scan(new(int))
}

func poolForgetRows(b *poolBed, query string) *sql.Rows {
	rows, err := b.QueryContext(b.t.Context(), query)
	check(b.t, err)
	return rows
}

func poolForgetTx(b *poolBed) *sql.Tx {
	tx, err := b.BeginTx(b.t.Context(), nil)
	check(b.t, err)
	return tx
}

func (b *poolBed) write(tx *sql.Tx) *sql.Tx {
	_, err := tx.ExecContext(b.t.Context(), poolUpdate)
	check(b.t, err)
	return tx
}

func TestPoolPingLeavesTheFirstQueryOneCall(t *testing.T) {
	poolEachKind(t, "", func(t *testing.T, b *poolBed) {
		equal(t, "channels before Ping", b.stats().Channels, 0)
		b.server.Next("", fake.Steps(fake.Sleep(2*time.Second), fake.Default))
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		fails(t, b.PingContext(hasty), context.DeadlineExceeded)
		check(t, b.PingContext(t.Context()))
		equal(t, "ReadyChannels", b.stats().ReadyChannels, 4)
		equal(t, "creations", len(b.server.Calls("CreateSession", "BatchCreateSessions")), 1)

		b.server.ResetCalls()
		check(t, b.selectOne())
		equal(t, "calls", len(b.server.Calls()), 1)
	})
}

func TestPoolPingReportsTheCauseAtOnce(t *testing.T) {
	for kind, refusal := range map[error]error{
		errmap.ErrDatabaseNotFound: fake.Error(codes.NotFound, "Database not found: d"),
		errmap.ErrPermission:       fake.Error(codes.PermissionDenied, "Caller is missing IAM permission spanner.sessions.create"),
		errmap.ErrUnauthenticated:  fake.Error(codes.Unauthenticated, "Request had invalid authentication credentials"),
	} {
		t.Run(kind.Error(), func(t *testing.T) {
			poolEachKind(t, "", func(t *testing.T, b *poolBed) {
				b.server.Handle("", fake.Fail(refusal))
				start := time.Now()
				fails(t, b.PingContext(t.Context()), kind, fake.Database)
				fails(t, b.selectOne(), kind)
				equal(t, "delay", time.Since(start), 0)
				b.server.Handle("", nil)
				check(t, b.PingContext(t.Context()))
			})
		})
	}
}

func TestPoolServes2000CallersAtOnce(t *testing.T) {
	const latency = 20 * time.Millisecond
	for parameters, limit := range map[string]time.Duration{
		"num_channels=4": 5 * latency, "dynamic_channels=true": 2 * latency, "multiplexed_sessions=false": 5 * latency,
	} {
		t.Run(parameters, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := poolOpen(t, parameters)
				check(t, b.PingContext(t.Context()))
				b.server.Handle("ExecuteStreamingSql", fake.Steps(fake.Sleep(latency), fake.Default))
				start := time.Now()
				var callers sync.WaitGroup
				for range 2000 {
					callers.Go(func() { equal(t, "error", b.selectOne(), nil) })
				}
				callers.Wait()
				equal(t, "time for all", time.Since(start), limit)
			})
		})
	}
}

func TestPoolResumesAReadOfASilentChannelOnAnother(t *testing.T) {
	poolEachKind(t, "", func(t *testing.T, b *poolBed) {
		rows := poolForgetRows(b, poolEndless)
		defer rows.Close()
		calls := b.server.Calls("ExecuteStreamingSql")
		b.relay.Silence(calls[len(calls)-1].Conn)
		b.server.ResetCalls()
		rest := poolRow("2")
		rest.Metadata = nil
		b.server.Next("ExecuteStreamingSql", fake.Reply(rest))

		start := time.Now()
		var got []int
		for rows.Next() {
			got = append(got, 0)
			check(t, rows.Scan(&got[len(got)-1]))
		}
		check(t, rows.Err())
		equal(t, "rows", fmt.Sprint(got), "[1 2]")
		equal(t, "resumed within 21 seconds", time.Since(start) < 21*time.Second, true)
		equal(t, "resume token", string(fake.Requests[*spannerpb.ExecuteSqlRequest](b.server)[0].GetResumeToken()), "1")
	})
}

func TestPoolHidesSessionsThatAreLostOrReplaced(t *testing.T) {
	poolEachKind(t, "num_channels=1", func(t *testing.T, b *poolBed) {
		for range 9 {
			tx := b.write(poolForgetTx(b))
			b.server.DeleteSessions()
			check(t, b.write(tx).Commit())
			b.server.DeleteSessions()
			check(t, b.selectOne())
			time.Sleep(24 * time.Hour)
		}
		stats := b.stats()
		equal(t, "sessions in use", stats.Regular.InUse+stats.Multiplexed.InUse, 0)
		equal(t, "the losses were met", stats.SessionsLost >= 18, true)
	})
}

func TestPoolCloseLeavesOpenWorkSafeToEnd(t *testing.T) {
	for name, unreachable := range map[string]bool{"reachable": false, "unreachable": true} {
		t.Run(name, func(t *testing.T) {
			poolEachKind(t, "", func(t *testing.T, b *poolBed) {
				read, unread := poolForgetRows(b, poolEndless), poolForgetRows(b, poolEndless)
				committed, rolledBack := b.write(poolForgetTx(b)), b.write(poolForgetTx(b))
				if unreachable {
					b.relay.Silence()
					b.relay.Swallow(1000)
				}
				start := time.Now()
				check(t, b.Close())

				for read.Next() {
				}
				fails(t, read.Err(), errmap.ErrClosed)
				check(t, unread.Close())
				check(t, rolledBack.Rollback())
				fails(t, committed.Commit(), errmap.ErrClosed)
				equal(t, "done within six seconds", time.Since(start) <= 6*time.Second, true)
				for _, s := range b.server.Sessions() {
					equal(t, "a regular session is left", !s.GetMultiplexed() && !unreachable, false)
				}
			})
		})
	}
}

func TestPoolMutationOnAMissingTableHasOneSQLState(t *testing.T) {
	for _, dialect := range []dsn.Dialect{dsn.GoogleSQL, dsn.PostgreSQL} {
		proxy := spandreltest.NewProxy(t, spandreltest.NewDatabase(t, dialect))
		for _, multiplexed := range []string{"true", "false"} {
			t.Run(dialect.String()+"/multiplexed="+multiplexed, func(t *testing.T) {
				db, err := sql.Open("spandrel", proxy.DSN()+"&min_sessions=1&multiplexed_sessions="+multiplexed)
				check(t, err)
				defer db.Close()
				err = spandrel.Apply(t.Context(), db, spandrel.Upsert("missing", []string{"k"}, []any{1}))
				fails(t, err, errmap.ErrUndefinedTable, "missing")
				equal(t, "SQLSTATE", errmap.From(err).SQLState(), "42P01")
			})
		}
	}
}

func TestPoolMutationOnATableDroppedSinceItWasDescribedHasOneSQLState(t *testing.T) {
	poolEachKind(t, "", func(t *testing.T, b *poolBed) {
		b.server.Result("", fake.Rows([]string{"k INT64"}))
		// On a multiplexed session Spanner refuses earlier, and does not say why.
		b.server.Handle("BeginTransaction", func(c *fake.Call) error {
			if c.Request.(*spannerpb.BeginTransactionRequest).GetMutationKey() != nil {
				return fake.Error(codes.InvalidArgument, "Failed to initialize transaction due to invalid mutation key.")
			}
			return fake.Default(c)
		})
		b.server.Handle("Commit", fake.Fail(fake.Error(codes.NotFound, "Table not found: missing")))
		err := spandrel.Apply(t.Context(), b.DB, spandrel.Upsert("missing", []string{"k"}, []any{1}))
		fails(t, err, errmap.ErrUndefinedTable)
		equal(t, "SQLSTATE", errmap.From(err).SQLState(), "42P01")
	})
}

func TestPoolSessionsAreListedWithTheirLabels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := poolOpen(t, "multiplexed_sessions=false&min_sessions=3&session_labels=app=shop")
		check(t, b.PingContext(t.Context()))
		synctest.Wait()
		sessions, err := spandrel.Sessions(t.Context(), b.DB)
		check(t, err)
		equal(t, "sessions", len(sessions), 3)
		for _, s := range sessions {
			equal(t, "label", s.Labels["app"], "shop")
			equal(t, "Created", s.Created.Equal(time.Now()), true)
		}
	})
}
