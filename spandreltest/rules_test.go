package spandreltest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/spandreltest"
)

func withHeader(name, value string) func(*client) error {
	return func(c *client) error { return errOf(c.ExecuteSql(c.read(name, value), c.query("SELECT 1"))) }
}

func withQuery(change func(*pb.ExecuteSqlRequest)) func(*client) error {
	return func(c *client) error {
		r := c.query("SELECT 1")
		change(r)
		return errOf(c.ExecuteSql(c.read(), r))
	}
}

// withSecondDML changes the second statement of a transaction.
func withSecondDML(change func(*pb.ExecuteSqlRequest)) func(*client) error {
	return func(c *client) error {
		t := c.incremented()
		r := t.statement(increment)
		change(r)
		return errOf(t.exec(r))
	}
}

func withResume(change func(*client, *pb.ExecuteSqlRequest)) func(*client) error {
	return func(c *client) error {
		t := c.tx()
		r := t.statement(tenValues)
		parts := must(c.stream(c.write(), r))
		t.id = parts[0].GetMetadata().GetTransaction().GetId()
		r.Transaction, r.ResumeToken = t.selector(), parts[1].GetResumeToken()
		change(c, r)
		return errOf(c.stream(c.again(leader, "true"), r))
	}
}

func afterLast(c *client) *tx {
	t := c.tx()
	r := t.statement(increment)
	r.LastStatement = true
	must(t.exec(r))
	return t
}

func TestProxyRefusesABrokenRule(t *testing.T) {
	type request = pb.ExecuteSqlRequest
	tests := []struct {
		name    string
		regular bool
		want    string
		do      func(*client) error
	}{
		{name: "wrong resource prefix", want: "resource-prefix", do: withHeader("google-cloud-resource-prefix", "projects/x")},
		{name: "wrong routing header", want: "request-params", do: withHeader("x-goog-request-params", "session=a/b")},
		{name: "request id counts from zero", want: "must be 1.<process>", do: withHeader(requestID, attemptID(1, 0))},
		{name: "request id used twice", want: "used before", do: withHeader(requestID, attemptID(1, 1))},
		{name: "read routed to the leader", want: "absent from read-only", do: withHeader(leader, "true")},
		{name: "write not routed to the leader", want: "must be true", do: func(c *client) error {
			return errOf(c.ExecuteSql(c.read(), c.tx().statement(increment)))
		}},
		{name: "multiplexed session deleted", want: "cannot be deleted", do: func(c *client) error {
			return errOf(c.DeleteSession(c.headers("name", c.session), &pb.DeleteSessionRequest{Name: c.session}))
		}},
		{name: "single-use DML", want: "cannot run DML", do: withQuery(func(r *request) { r.Sql = "/* c */ " + increment })},
		{name: "bounded staleness in a multi-use transaction", want: "single-use transactions only", do: withQuery(func(r *request) {
			r.Transaction = inline(readOnly(&pb.TransactionOptions_ReadOnly{TimestampBound: &pb.TransactionOptions_ReadOnly_MaxStaleness{MaxStaleness: durationpb.New(time.Second)}}))
		})},
		{name: "repeatable read when read-only", want: "REPEATABLE_READ", do: withQuery(func(r *request) {
			r.Transaction = inline(readOnly(&pb.TransactionOptions_ReadOnly{}))
			r.Transaction.GetBegin().IsolationLevel = pb.TransactionOptions_REPEATABLE_READ
		})},
		{name: "Data Boost without a partition", want: "Data Boost", do: withQuery(func(r *request) { r.DataBoostEnabled = true })},
		{name: "tag outside ASCII", want: "ASCII", do: withQuery(func(r *request) { r.RequestOptions = &pb.RequestOptions{RequestTag: "é"} })},
		{name: "951 parameters", want: "951 parameters", do: withQuery(func(r *request) {
			r.Params = &structpb.Struct{Fields: map[string]*structpb.Value{}}
			for i := range 951 {
				r.Params.Fields[fmt.Sprint("p", i)] = structpb.NewNullValue()
			}
		})},
		{name: "directed read in a write", want: "directed reads", do: withSecondDML(func(r *request) { r.DirectedReadOptions = &pb.DirectedReadOptions{} })},
		{name: "seqno does not rise", want: "seqno above 1", do: withSecondDML(func(r *request) { r.Seqno = 0 })},
		{name: "seqno reused for other DML", want: "different request", do: withSecondDML(func(r *request) { r.Seqno, r.Sql = 1, "DELETE t WHERE true" })},
		{name: "seqno reused for a plan", want: "different request", do: withSecondDML(func(r *request) { r.Seqno, r.QueryMode = 1, pb.ExecuteSqlRequest_PLAN })},
		{name: "transaction tag changes", want: "transaction_tag", do: withSecondDML(func(r *request) { r.RequestOptions = &pb.RequestOptions{TransactionTag: "x"} })},
		{name: "transaction moves to another session", want: "stay on the session", do: func(c *client) error {
			t := c.incremented()
			c.open(true)
			return errOf(t.commit())
		}},
		{name: "query after last_statement", want: "only Commit or Rollback", do: func(c *client) error {
			t := afterLast(c)
			return errOf(t.exec(t.statement(selectN)))
		}},
		{name: "mutations after last_statement", want: "no mutations", do: func(c *client) error { return errOf(afterLast(c).commit(insert(2)...)) }},
		{name: "no precommit token", want: "needs a precommit_token", do: func(c *client) error {
			t := c.incremented()
			t.token = nil
			return errOf(t.commit())
		}},
		{name: "stale precommit token", want: "highest seq_num", do: func(c *client) error {
			t := c.incremented()
			must(c.ExecuteSql(c.write(), t.statement(increment)))
			return errOf(t.commit())
		}},
		{name: "token of an earlier attempt", want: "not one of this transaction", do: func(c *client) error {
			earlier, t := c.incremented(), c.incremented()
			t.token = earlier.token
			return errOf(t.commit())
		}},
		{name: "mutations without a mutation_key", want: "begin it with a mutation_key", do: func(c *client) error {
			return errOf(c.begin(c.write(), readWrite(), nil).commit(insert(2)...))
		}},
		{name: "mutation_key left out of the commit", want: "every mutation", do: func(c *client) error {
			return errOf(c.begin(c.write(), readWrite(), insert(2)[0]).commit(insert(3)...))
		}},
		{name: "80,002 mutations", want: "too many mutations: 80002", do: func(c *client) error {
			return errOf(c.incremented().commit(slices.Repeat(insert(2), 40_001)...))
		}},
		{name: "commit retry repeats the mutations", want: "that token and no mutations", do: func(c *client) error {
			c.proxy.Inject(spandreltest.RetryCommit())
			t := c.incremented()
			t.token = must(t.commit(insert(2)...)).GetPrecommitToken()
			return errOf(t.commit(insert(2)...))
		}},
		{name: "resent Commit differs", want: "identical", do: func(c *client) error {
			t := c.incremented()
			must(t.commit(insert(2)...))
			return errOf(t.commit())
		}},
		{name: "Rollback after Commit", want: "must not follow a Commit", do: func(c *client) error {
			t := c.incremented()
			must(t.commit())
			return t.rollback()
		}},
		{name: "Rollback of a read-only transaction", want: "only a read/write", do: func(c *client) error {
			t := c.begin(c.read(), readOnly(&pb.TransactionOptions_ReadOnly{}), nil)
			return errOf(c.Rollback(c.read(), &pb.RollbackRequest{Session: c.session, TransactionId: t.id}))
		}},
		{name: "Commit after DML without an answer", regular: true, want: "only Rollback is safe", do: func(c *client) error {
			t := c.incremented()
			c.proxy.Inject(spandreltest.LoseReply())
			wantCode(c.t, errOf(t.exec(t.statement(increment))), codes.Unavailable)
			return errOf(t.commit())
		}},
		{name: "resume with other SQL", want: "must not change", do: withResume(func(_ *client, r *request) { r.Sql += " " })},
		{name: "resume that begins again", want: "by its id", do: withResume(func(_ *client, r *request) { r.Transaction = inline(readWrite()) })},
		{name: "resume with a made-up token", want: "not one that the server sent", do: withResume(func(_ *client, r *request) { r.ResumeToken = []byte("x") })},
		{name: "resume as a new request", want: "raises only the attempt", do: withResume(func(c *client, _ *request) { c.requests.Add(1) })},
		{name: "previous transaction id on a regular session", regular: true, want: "multiplexed sessions only", do: func(c *client) error {
			r := c.tx().statement(increment)
			r.Transaction.GetBegin().GetReadWrite().MultiplexedSessionPreviousTransactionId = c.incremented().id
			return errOf(c.tx().exec(r))
		}},
		{name: "read inside another transaction of a regular session", regular: true, want: "one transaction at a time", do: func(c *client) error {
			t := c.incremented()
			must(c.ExecuteSql(c.read(), c.query(selectN)))
			return errOf(t.commit())
		}},
		{name: "two reads at once on a regular session", regular: true, want: "one transaction at a time", do: func(c *client) error {
			stall := c.proxy.Inject(spandreltest.Stall().After(0))
			must(c.ExecuteStreamingSql(c.read(), c.query(selectN)))
			<-stall.Struck()
			return errOf(c.ExecuteSql(c.read(), c.query(selectN)))
		}},
		{name: "regular session reused before its Commit is resent", regular: true, want: "one transaction at a time", do: func(c *client) error {
			t := c.incremented()
			must(t.commit())
			c.incremented()
			return errOf(t.commit())
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			c := newClient(t, !tt.regular, spandreltest.AllowViolations(), spandreltest.Rechunk(8))
			err := tt.do(c)
			if !strings.Contains(status.Convert(err).Message(), tt.want) {
				t.Errorf("got %v, want an error with %q", err, tt.want)
			}
			if got := c.proxy.Violations(); len(got) != 1 || !strings.Contains(got[0], tt.want) {
				t.Errorf("violations = %q, want one with %q", got, tt.want)
			}
		})
	}
}

// A spy records the failures of a test instead of reporting them.
type spy struct {
	testing.TB
	failures []string
}

func (s *spy) Errorf(format string, args ...any) {
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

func TestBrokenRuleFailsTheTestAtItsEnd(t *testing.T) {
	var s spy
	t.Run("a client that ignores the error", func(t *testing.T) {
		s.TB = t
		_ = withHeader(leader, "true")(newClient(&s, true))
	})
	if len(s.failures) != 1 || !strings.Contains(s.failures[0], `ExecuteSql "SELECT 1": the header `+leader) {
		t.Errorf("failures = %q", s.failures)
	}
}
