package spandreltest_test

import (
	"context"
	"slices"
	"testing"

	pb "cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/spandreltest"
)

func TestTransactionCommitsAndItsCallsAreRecorded(t *testing.T) {
	onBothSessions(t, func(t *testing.T, c *client) {
		tx := c.incremented()
		if multiplexed := c.proxy.Sessions()[0].GetMultiplexed(); (tx.token != nil) != multiplexed {
			t.Errorf("token = %v, multiplexed = %v", tx.token, multiplexed)
		}
		must(tx.commit())
		c.wantN("1")
		calls := c.proxy.Calls()
		if len(calls) != 2 || calls[0].SQL != increment || calls[1].Method != "Commit" || calls[1].Metadata.Get(leader) == nil {
			t.Errorf("calls = %v", calls)
		}
	})
}

func TestMultiplexedSessionHoldsManyTransactions(t *testing.T) {
	c := newClient(t, true)
	before := c.begin(c.read(), readOnly(&pb.TransactionOptions_ReadOnly{}), nil)
	must(c.ExecuteSql(c.read(), before.statement(selectN)))
	tx := c.incremented()
	must(c.ExecuteSql(c.read(), c.query(selectN)))
	must(tx.commit())
	c.wantN("1")
	if old := must(c.ExecuteSql(c.read(), before.statement(selectN))).GetRows()[0].GetValues()[0]; old.GetStringValue() != "0" {
		t.Errorf("the earlier snapshot has n = %v", old)
	}
}

func TestNoMultiplexingGivesARegularSession(t *testing.T) {
	if sessions := newClient(t, true, spandreltest.NoMultiplexing()).proxy.Sessions(); len(sessions) != 1 || sessions[0].GetMultiplexed() {
		t.Errorf("sessions = %v", sessions)
	}
}

func TestMissingDatabaseHasNoSessions(t *testing.T) {
	c := newClient(t, true)
	missing := c.db.Path + "x"
	ctx := c.headers("database", missing, leader, "true", "google-cloud-resource-prefix", missing)
	wantCode(t, errOf(c.CreateSession(ctx, &pb.CreateSessionRequest{Database: missing})), codes.NotFound)
}

func TestEmulatorSessionsAreReusedAndOldCommitsStillAnswer(t *testing.T) {
	c := newClient(t, true)
	first := c.incremented()
	reply := must(first.commit())
	for range 50 {
		must(c.incremented().commit())
		must(c.stream(c.read(), c.query(selectN)))
	}
	if again := must(first.commit()); !proto.Equal(reply, again) {
		t.Errorf("repeated Commit = %v, want %v", again, reply)
	}
	c.wantN("51")
	direct := pb.NewSpannerClient(dial(t, c.db.Addr))
	if n := len(must(direct.ListSessions(t.Context(), &pb.ListSessionsRequest{Database: c.db.Path})).GetSessions()); n > 4 {
		t.Errorf("the emulator has %d sessions", n)
	}
}

func TestRepeatedSeqnoGetsTheFirstAnswer(t *testing.T) {
	onBothSessions(t, func(t *testing.T, c *client) {
		tx := c.incremented()
		r := tx.statement(increment + " THEN RETURN n")
		c.proxy.Inject(spandreltest.LoseReply())
		wantCode(t, errOf(tx.exec(r)), codes.Unavailable)
		if rows := must(tx.exec(r)).GetRows(); len(rows) != 1 || rows[0].GetValues()[0].GetStringValue() != "2" {
			t.Errorf("rows = %v", rows)
		}
		must(tx.commit())
		c.wantN("2")
	})
}

// Each of these looks suspect, and none may count as a violation.
func TestProxyAllowsWhatSpannerAllows(t *testing.T) {
	tests := map[string]func(*testing.T, *client) *tx{
		"inline begin again after a lost reply": func(t *testing.T, c *client) *tx {
			c.proxy.Inject(spandreltest.LoseReply())
			wantCode(t, errOf(c.tx().exec(c.tx().statement(increment))), codes.Unavailable)
			return c.incremented()
		},
		"a new transaction after an orphan": func(_ *testing.T, c *client) *tx {
			c.incremented()
			return c.incremented()
		},
		"BeginTransaction after a failed first statement": func(t *testing.T, c *client) *tx {
			wantCode(t, errOf(c.tx().exec(c.tx().statement("SELECT nothing"))), codes.InvalidArgument)
			tx := c.begin(c.write(), readWrite(), nil)
			wantCode(t, errOf(tx.exec(tx.statement("SELECT nothing"))), codes.InvalidArgument)
			must(tx.exec(tx.statement(increment)))
			return tx
		},
		"a plan with a seqno of its own": func(_ *testing.T, c *client) *tx {
			tx := c.tx()
			plan := tx.statement(increment)
			plan.QueryMode = pb.ExecuteSqlRequest_PLAN
			must(tx.exec(plan))
			must(tx.exec(tx.statement(increment)))
			return tx
		},
		"a query with no seqno after DML": func(_ *testing.T, c *client) *tx {
			tx := c.incremented()
			r := tx.statement(selectN)
			r.Seqno = 0
			must(tx.exec(r))
			return tx
		},
		"a stream cancelled early": func(_ *testing.T, c *client) *tx {
			c.proxy.Inject(spandreltest.Stall().After(1))
			ctx, cancel := context.WithCancel(c.read())
			must(must(c.ExecuteStreamingSql(ctx, c.query(tenValues))).Recv())
			cancel()
			return c.incremented()
		},
		"Rollback twice, and after an abort": func(t *testing.T, c *client) *tx {
			tx := c.incremented()
			c.proxy.AbortTransactions()
			wantCode(t, tx.rollback(), codes.OK)
			wantCode(t, tx.rollback(), codes.OK)
			return c.incremented()
		},
	}
	for name, prepare := range tests {
		t.Run(name, func(t *testing.T) {
			onBothSessions(t, func(t *testing.T, c *client) {
				if must(prepare(t, c).commit()).GetCommitTimestamp() == nil {
					t.Error("no commit timestamp")
				}
				c.wantN("1")
			}, spandreltest.Rechunk(8))
		})
	}
}

func TestUnseenTokenOfAQueryCostsACommitRetry(t *testing.T) {
	c := newClient(t, true)
	tx := c.incremented()
	must(c.ExecuteSql(c.write(), tx.statement(selectN)))
	tx.token = must(tx.commit()).GetPrecommitToken()
	c.wantN("0")
	must(tx.commit())
	c.wantN("1")
}

func TestResumeGivesTheRestOfTheOriginalResult(t *testing.T) {
	onBothSessions(t, func(t *testing.T, c *client) {
		r := c.query("SELECT GENERATE_UUID() FROM UNNEST(GENERATE_ARRAY(1, 3))")
		whole := must(c.stream(c.read(), r))
		if last := slices.IndexFunc(whole, (*pb.PartialResultSet).GetLast); len(whole) != 9 || last != 8 {
			t.Fatalf("%d messages, of which number %d is marked last", len(whole), last)
		}
		r.ResumeToken = whole[3].GetResumeToken()
		rest := must(c.stream(c.again(), r))
		if !proto.Equal(rest[0].GetMetadata(), whole[0].GetMetadata()) {
			t.Errorf("metadata after the resume = %v", rest[0].GetMetadata())
		}
		rest[0].Metadata = nil
		if !slices.EqualFunc(rest, whole[4:], func(a, b *pb.PartialResultSet) bool { return proto.Equal(a, b) }) {
			t.Errorf("rest = %v, want %v", rest, whole[4:])
		}
	}, spandreltest.Rechunk(12))
}

func TestNoResumeTokensSendsNone(t *testing.T) {
	c := newClient(t, true, spandreltest.NoResumeTokens(), spandreltest.Rechunk(8))
	parts := must(c.stream(c.read(), c.query(tenValues)))
	if len(parts) != 10 || slices.ContainsFunc(parts, func(p *pb.PartialResultSet) bool { return p.GetResumeToken() != nil }) {
		t.Errorf("messages = %v", parts)
	}
}
