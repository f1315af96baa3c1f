package spandreltest_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	pb "cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/spandreltest"
)

func TestFaultOnCommit(t *testing.T) {
	tests := []struct {
		name          string
		fault         spandreltest.Fault
		first, resent codes.Code
		between, end  string // n after each
	}{
		{"lost request", spandreltest.LoseRequest(), codes.Unavailable, codes.OK, "0", "1"},
		{"lost reply", spandreltest.LoseReply(), codes.Unavailable, codes.OK, "1", "1"},
		{"reset", spandreltest.ResetStream(5), codes.Internal, codes.OK, "1", "1"},
		{"any code", spandreltest.Fail(status.Error(codes.Unknown, "?")).After(0), codes.Unknown, codes.OK, "1", "1"},
		{"overload", spandreltest.Overload(time.Second), codes.ResourceExhausted, codes.OK, "0", "1"},
		{"delay", spandreltest.Delay(time.Millisecond), codes.OK, codes.OK, "1", "1"},
		{"abort", spandreltest.Abort(), codes.Aborted, codes.Aborted, "0", "0"},
		{"session deleted before", spandreltest.DeleteSession(), codes.NotFound, codes.NotFound, "0", "0"},
		{"session deleted after", spandreltest.DeleteSession().After(0), codes.Unavailable, codes.NotFound, "1", "1"},
		{"connection cut before", spandreltest.CutConnection(), codes.Unavailable, codes.OK, "0", "1"},
		{"connection cut after", spandreltest.CutConnection().After(0), codes.Unavailable, codes.OK, "1", "1"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			onBothSessions(t, func(t *testing.T, c *client) {
				injection := c.proxy.Inject(tt.fault.On("Commit"))
				tx := c.incremented()
				wantCode(t, errOf(tx.commit()), tt.first)
				c.wantN(tt.between)
				wantCode(t, errOf(tx.commit()), tt.resent)
				c.wantN(tt.end)
				if injection.Count() != 1 {
					t.Errorf("struck %d times", injection.Count())
				}
			})
		})
	}
}

func TestErrorsCarrySpannersDetails(t *testing.T) {
	c := newClient(t, true)
	detail := func(f spandreltest.Fault) any {
		c.proxy.Inject(f)
		return status.Convert(errOf(c.ExecuteSql(c.read(), c.query(selectN)))).Details()[0]
	}
	if wait := detail(spandreltest.Overload(time.Minute)).(*errdetails.RetryInfo).GetRetryDelay().AsDuration(); wait != time.Minute {
		t.Errorf("retry delay = %v", wait)
	}
	if kind := detail(spandreltest.DeleteSession()).(*errdetails.ResourceInfo).GetResourceType(); !strings.HasSuffix(kind, "v1.Session") {
		t.Errorf("resource type = %v", kind)
	}
}

func TestAbortSparesWhatSpannerCannotAbort(t *testing.T) {
	c := newClient(t, true)
	tx := c.incremented()
	must(tx.commit())
	c.proxy.Inject(spandreltest.Abort().Always())
	must(tx.commit())
	must(c.ExecuteSql(c.read(), c.query(selectN)))
	wantCode(t, errOf(c.tx().exec(c.tx().statement(increment))), codes.Aborted)
}

func TestAbortInsideAResultOrBatchRollsBack(t *testing.T) {
	c := newClient(t, true, spandreltest.Rechunk(8))
	tx := c.incremented()
	c.proxy.Inject(spandreltest.Abort().After(4))
	parts, err := c.stream(c.write(), tx.statement(tenValues))
	if len(parts) != 4 || status.Code(err) != codes.Aborted {
		t.Errorf("%d messages, then %v", len(parts), err)
	}
	wantCode(t, errOf(tx.commit()), codes.Aborted)

	tx = c.incremented()
	c.proxy.Inject(spandreltest.Abort())
	reply := must(c.ExecuteBatchDml(c.write(), &pb.ExecuteBatchDmlRequest{
		Session: c.session, Transaction: tx.selector(), Seqno: 2, Statements: []*pb.ExecuteBatchDmlRequest_Statement{{Sql: increment}},
	}))
	wantCode(t, status.ErrorProto(reply.GetStatus()), codes.Aborted)
	c.wantN("0")
}

func TestRetriedCommitKeepsItsMutations(t *testing.T) {
	c := newClient(t, true)
	c.proxy.Inject(spandreltest.RetryCommit().Always())
	rows := insert(2)
	tx := c.begin(c.write(), readWrite(), rows[0])
	must(tx.commit(rows...)) // as if this reply were lost
	reply := must(tx.commit(rows...))
	if reply.GetCommitTimestamp() != nil {
		t.Fatalf("committed at once: %v", reply)
	}
	tx.token = reply.GetPrecommitToken()
	must(tx.commit())
	if got := must(c.ExecuteSql(c.read(), c.query("SELECT k FROM t"))).GetRows(); len(got) != 2 {
		t.Errorf("rows = %v", got)
	}
}

func TestStall(t *testing.T) {
	tests := []struct {
		name        string
		fault       spandreltest.Fault
		cancel      bool
		during, end string
	}{
		{"before, released", spandreltest.Stall(), false, "0", "1"},
		{"before, given up", spandreltest.Stall(), true, "0", "0"},
		{"after, released", spandreltest.Stall().After(0), false, "1", "1"},
		{"after, given up", spandreltest.Stall().After(0), true, "1", "1"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			c := newClient(t, true)
			tx := c.incremented()
			stall := c.proxy.Inject(tt.fault)
			ctx, cancel := context.WithCancel(c.write())
			defer cancel()
			done := make(chan error)
			go func() { done <- errOf(c.Commit(ctx, tx.commitRequest())) }()
			<-stall.Struck()
			c.wantN(tt.during)
			if tt.cancel {
				cancel()
				wantCode(t, <-done, codes.Canceled)
			} else {
				stall.Stop()
				wantCode(t, <-done, codes.OK)
			}
			c.wantN(tt.end)
		})
	}
}

// struck makes one query for each letter, and returns an x for each that failed.
func (c *client) struck(letters string) string {
	var pattern strings.Builder
	for _, letter := range letters {
		mark := "."
		if _, err := c.ExecuteSql(c.read(), c.query("SELECT '"+string(letter)+"'")); err != nil {
			mark = "x"
		}
		pattern.WriteString(mark)
	}
	return pattern.String()
}

func TestFaultStrikesWhereItIsAimed(t *testing.T) {
	c, lose := newClient(t, true), spandreltest.LoseRequest()
	for _, tt := range []struct {
		name  string
		fault spandreltest.Fault
		want  string
	}{
		{"the next call", lose, "x....."},
		{"another method", lose.On("Commit"), "......"},
		{"by SQL", lose.Matching("'b'").Always(), ".x.x.x"},
		{"from the third, twice", lose.Nth(3).Times(2), "..xx.."},
		{"the second match", lose.Matching("'b'").Nth(2), "...x.."},
	} {
		injection := c.proxy.Inject(tt.fault)
		if got := c.struck("ababab"); got != tt.want || injection.Count() != strings.Count(tt.want, "x") {
			t.Errorf("%s: struck %s (counted %d), want %s", tt.name, got, injection.Count(), tt.want)
		}
		injection.Stop()
	}
}

func TestRandomFaultsFollowTheirSeed(t *testing.T) {
	c := newClient(t, true)
	var patterns []string
	for _, seed := range []uint64{1, 1, 2} {
		injection := c.proxy.InjectRandom(seed, 0.5, spandreltest.LoseRequest(), spandreltest.LoseReply())
		pattern := c.struck(strings.Repeat("a", 30))
		injection.Stop()
		if injection.Count() != strings.Count(pattern, "x") {
			t.Errorf("counted %d faults in %s", injection.Count(), pattern)
		}
		patterns = append(patterns, pattern)
	}
	if len(slices.Compact(slices.Clone(patterns))) != 2 || patterns[0] != patterns[1] {
		t.Errorf("seeds 1, 1 and 2 gave %q", patterns)
	}
}

func TestAdminCallsAreForwardedWithFaults(t *testing.T) {
	c := newClient(t, true)
	admin := databasepb.NewDatabaseAdminClient(dial(t, c.proxy.Addr))
	ddl := &databasepb.UpdateDatabaseDdlRequest{Database: c.db.Path, OperationId: "op1", Statements: []string{"CREATE TABLE u (k INT64) PRIMARY KEY (k)"}}
	c.proxy.Inject(spandreltest.LoseReply().Matching("CREATE TABLE"))
	wantCode(t, errOf(admin.UpdateDatabaseDdl(c.headers("database", c.db.Path), ddl)), codes.Unavailable)
	must(c.ExecuteSql(c.read(), c.query("SELECT k FROM u")))
	wantCode(t, errOf(admin.UpdateDatabaseDdl(c.headers("database", c.db.Path), ddl)), codes.AlreadyExists)
}
