package spandrel_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

// The fault proxy refuses a client that breaks a rule, so every test that uses
// it checks the protocol. These tests are for replies that it does not give.

func token(n int32) *spannerpb.MultiplexedSessionPrecommitToken {
	return &spannerpb.MultiplexedSessionPrecommitToken{SeqNum: n, PrecommitToken: fmt.Append(nil, "token ", n)}
}

// amended answers ExecuteSql as usual, apart from what change does.
func amended(change func(*spannerpb.ResultSet)) fake.Handler {
	return func(c *fake.Call) error {
		reply := must(c.Answer()).(*spannerpb.ResultSet)
		change(reply)
		return c.Send(reply)
	}
}

func withToken(n int32) fake.Handler {
	return amended(func(set *spannerpb.ResultSet) { set.PrecommitToken = token(n) })
}

func askAgain(n int32) fake.Handler {
	return fake.Reply(&spannerpb.CommitResponse{MultiplexedSessionRetry: &spannerpb.CommitResponse_PrecommitToken{PrecommitToken: token(n)}})
}

func TestEveryCallHasItsHeaders(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("ExecuteSql", unavailable)
		exec(t, s.db, counter)
		exec(t, s.db, increment)
		form := regexp.MustCompile(`^1\.[0-9a-f]{16}\.[1-9]\d*\.[1-9]\d*\.([1-9]\d*)\.([1-9]\d*)$`)
		var attempts, requests []string
		for _, call := range s.Calls() {
			header := func(key string) string { return strings.Join(call.Metadata.Get(key), ",") }
			equal(t, "prefix", header("google-cloud-resource-prefix"), fake.Database)
			equal(t, "parameters", header("x-goog-request-params"), "session="+url.QueryEscape(call.Session()))
			equal(t, call.Method+" to the leader", header("x-goog-spanner-route-to-leader") == "true", call.Method != "ExecuteStreamingSql")
			id := form.FindStringSubmatch(header("x-goog-spanner-request-id"))
			requests, attempts = append(requests, id[1]), append(attempts, id[2])
		}
		equal(t, "attempts", strings.Join(attempts, " "), "1 1 2 1")
		if requests[1] != requests[2] || requests[2] == requests[3] {
			t.Errorf("the request numbers are %v, want a retry alone to keep its number", requests)
		}
	})
}

func TestAResendKeepsItsSeqnoAndANewAttemptStartsOver(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("ExecuteSql", fake.Default, unavailable, fake.Default, aborted)
		tx := begin(t, s.db)
		for range 3 {
			exec(t, tx, increment)
		}
		check(t, tx.Commit())
		var numbers []int64
		for _, call := range s.Calls("ExecuteSql", "ExecuteBatchDml") {
			numbers = append(numbers, call.Request.(interface{ GetSeqno() int64 }).GetSeqno())
		}
		equal(t, "seqnos", fmt.Sprint(numbers), "[1 2 2 3 1 2]")
		equal(t, "rollbacks after an abort", len(s.Calls("Rollback")), 0)
	})
}

func TestOnlyAMultiplexedSessionNamesTheAbortedTransaction(t *testing.T) {
	for kind, parameters := range sessionKinds {
		onStage(t, parameters, func(t *testing.T, s *stage) {
			s.Next("Commit", aborted)
			exec(t, s.db, increment)
			want := ""
			if kind == "multiplexed" {
				want = string(s.commits()[0].GetTransactionId())
			}
			again := s.statements()[1]
			equal(t, "previous id", string(again.GetTransaction().GetBegin().GetReadWrite().GetMultiplexedSessionPreviousTransactionId()), want)
			equal(t, "the first is marked last", s.statements()[0].GetLastStatement(), true)
		})
	}
}

func TestCommitSendsTheTokenWithTheHighestNumber(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("ExecuteSql", withToken(2), withToken(9), withToken(4))
		tx := begin(t, s.db)
		for range 3 {
			exec(t, tx, increment)
		}
		check(t, tx.Commit())
		equal(t, "token", proto.Equal(s.commits()[0].GetPrecommitToken(), token(9)), true)
	})
}

func TestOnlyATimestampMeansCommitted(t *testing.T) {
	done := fake.Reply(&spannerpb.CommitResponse{CommitTimestamp: timestamppb.Now()})
	refused := fake.Fail(fake.Error(codes.AlreadyExists, "Row [1] in table t already exists"))
	for _, test := range []struct {
		name    string
		replies []fake.Handler
		want    error
	}{
		{"a token, then a timestamp", []fake.Handler{askAgain(50), done}, nil},
		{"a token twice", []fake.Handler{askAgain(50), askAgain(51)}, errmap.ErrInternal},
		{"an empty reply", []fake.Handler{fake.Reply(&spannerpb.CommitResponse{})}, errmap.ErrOutcomeUnknown},
		{"a malformed reply", []fake.Handler{fake.Reply(fake.Raw([]byte{0xff}))}, errmap.ErrOutcomeUnknown},
		{"no reply", []fake.Handler{fake.Reply()}, errmap.ErrOutcomeUnknown},
		{"an internal error", []fake.Handler{fake.Fail(fake.Error(codes.Internal, "oops"))}, errmap.ErrOutcomeUnknown},
		{"a refusal", []fake.Handler{refused}, errmap.ErrDuplicateKey},
		{"a refusal of a resend", []fake.Handler{unavailable, refused}, errmap.ErrOutcomeUnknown},
	} {
		t.Run(test.name, func(t *testing.T) {
			onStage(t, "", func(t *testing.T, s *stage) {
				s.Next("Commit", test.replies...)
				err := spandrel.Apply(t.Context(), s.db, spandrel.DeleteAll("t"))
				equal(t, "commits", len(s.commits()), len(test.replies))
				equal(t, "transactions", len(s.Calls("BeginTransaction")), 1)
				if test.want != nil {
					fails(t, err, test.want)
					return
				}
				check(t, err)
				second := s.commits()[1]
				equal(t, "the new token", proto.Equal(second.GetPrecommitToken(), token(50)), true)
				equal(t, "mutations", len(second.GetMutations()), 0)
			})
		})
	}
}

func TestTheMutationKeyIsNoInsertOrElseTheLargest(t *testing.T) {
	insert := func(table string, rows ...[]any) spandrel.Mutation {
		return spandrel.Insert(table, []string{"n"}, rows...)
	}
	for want, mutations := range map[string][]spandrel.Mutation{
		`insert:{table:"b"`: {insert("a", []any{1}), insert("b", []any{1}, []any{2}), insert("c", []any{1})},
		`delete:{table:"d"`: {insert("a", []any{1}, []any{2}), spandrel.DeleteAll("d"), insert("c", []any{1})},
	} {
		onStage(t, "", func(t *testing.T, s *stage) {
			s.Result("", fake.Rows([]string{"n INT64"}))
			check(t, spandrel.Apply(t.Context(), s.db, mutations...))
			if sent := s.sent("BeginTransaction"); !strings.Contains(sent, "mutation_key:{"+want) {
				t.Errorf("BeginTransaction is %s, want the key %s", sent, want)
			}
			equal(t, "mutations", len(s.commits()[0].GetMutations()), 3)
		})
	}
}

func TestAFailedFirstStatementFailsAgainInsideTheTransaction(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Reject(increment, fake.Error(codes.AlreadyExists, "Row [1] in table t already exists"))
		tx := begin(t, s.db)
		fails(t, failure(t.Context(), tx, increment), errmap.ErrDuplicateKey)
		check(t, tx.Commit())
		var calls []string
		for _, call := range s.Calls() {
			calls = append(calls, strings.TrimSpace(call.Method+" "+call.SQL()))
		}
		// No statement has succeeded, so one must fetch a precommit token.
		equal(t, "calls", strings.Join(calls, ", "),
			"ExecuteSql "+increment+", BeginTransaction, ExecuteSql "+increment+", ExecuteSql SELECT 1, Commit")
	})
}

func TestAMalformedReplyToDMLIsAnErrorAndIsNotCommitted(t *testing.T) {
	for name, h := range map[string]fake.Handler{
		"garbage":        fake.Reply(fake.Raw([]byte{0x0a, 0x7f})),
		"no count":       amended(func(set *spannerpb.ResultSet) { set.Stats = nil }),
		"no transaction": amended(func(set *spannerpb.ResultSet) { set.Metadata.Transaction = nil }),
		"a short batch":  fake.Reply(&spannerpb.ExecuteBatchDmlResponse{}),
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "", func(t *testing.T, s *stage) {
				s.Next("", h)
				query := increment
				if name == "a short batch" {
					query += ";" + increment
				}
				fails(t, failure(t.Context(), s.db, query), errmap.ErrInternal, "malformed")
				equal(t, "commits", len(s.commits()), 0)
			})
		})
	}
}

func TestAnAbortInsideABatchReplyIsReplayed(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("ExecuteBatchDml", func(c *fake.Call) error {
			reply := must(c.Answer()).(*spannerpb.ExecuteBatchDmlResponse)
			reply.ResultSets, reply.Status.Code = reply.ResultSets[:1], int32(codes.Aborted)
			return c.Send(reply)
		})
		result := exec(t, s.db, increment+";"+increment)
		equal(t, "rows", must(result.RowsAffected()), 2)
		equal(t, "batches", len(s.Calls("ExecuteBatchDml")), 2)
	})
}
