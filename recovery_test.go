package spandrel_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

func TestAnyUnansweredCommitIsInDoubt(t *testing.T) {
	for _, lost := range []error{
		fake.Error(codes.Unknown, "lost"),
		fake.Error(codes.Canceled, "lost"),
		fake.Error(codes.ResourceExhausted, "stream terminated by RST_STREAM with error code: ENHANCE_YOUR_CALM"),
		fake.Error(codes.PermissionDenied, "stream terminated by RST_STREAM with error code: INADEQUATE_SECURITY"),
	} {
		onStage(t, "", func(t *testing.T, s *stage) {
			s.Next("Commit", fake.Fail(lost), fake.LoseSession)
			_ = unknownOutcome(t, failure(t.Context(), s.db, increment))
			equal(t, "calls", s.methods(), "ExecuteSql Commit Commit")
		})
	}
}

func TestATokenInReplyToASingleUseCommitIsNoSuccess(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("Commit", askAgain(1))
		fails(t, spandrel.Apply(spandrel.With(t.Context(), spandrel.AtLeastOnce()), s.db, spandrel.DeleteAll("t")), errmap.ErrInternal)
	})
}

func TestRetriesThatPromiseNoRecoveryAreCounted(t *testing.T) {
	for calls, h := range map[int]fake.Handler{6: fake.Fail(fake.Error(codes.Unknown, "oops")), 21: fake.LoseSession} {
		onStage(t, "", func(t *testing.T, s *stage) {
			s.Handle("ExecuteStreamingSql", h)
			equal(t, "failed", failure(t.Context(), s.db, counter) != nil, true)
			equal(t, "calls", len(s.statements()), calls)
		})
	}
}

func TestALongAttemptDoesNotUseUpTheRetryTimeout(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("Commit", unavailable, fake.Steps(fake.Sleep(2*time.Minute), unavailable))
		exec(t, s.db, increment)
		equal(t, "commits", len(s.commits()), 3)
	})
}

func TestANewSessionIsNotToldOfTheOldOnesAbortedTransaction(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("Commit", aborted, fake.LoseSession)
		exec(t, s.db, increment)
		previous := s.statements()[2].GetTransaction().GetBegin().GetReadWrite().GetMultiplexedSessionPreviousTransactionId()
		equal(t, "previous id", string(previous), "")
	})
}

func TestNothingFollowsALastStatementInItsTransaction(t *testing.T) {
	const update = "UPDATE counters SET n = @p1 WHERE true"
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Reject(update, fake.Error(codes.InvalidArgument, "Value of type STRING cannot be assigned to n"))
		fails(t, failure(t.Context(), s.db, "START BATCH DML;"+increment+";"+update+"; RUN BATCH", "1"), errmap.ErrInvalid)
		equal(t, "calls", s.methods(), "ExecuteBatchDml Rollback ExecuteSql ExecuteSql Rollback")
	})
}

func TestAFailedFirstQueryFailsAgainInsideTheTaggedTransaction(t *testing.T) {
	onStage(t, "&transaction_tag=shop", func(t *testing.T, s *stage) {
		s.Reject(counter, fake.Error(codes.OutOfRange, "division by zero"))
		fails(t, failure(t.Context(), begin(t, s.db), counter), errmap.ErrOutOfRange)
		equal(t, "calls", s.methods(), "ExecuteStreamingSql BeginTransaction ExecuteStreamingSql")
		equal(t, "tagged", strings.Contains(s.sent("BeginTransaction"), `transaction_tag:"shop"`), true)
	})
}

func TestCommitFetchesATokenThatAnUnreadResultDidNotBring(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		first := message(`"1"`, "n INT64", "@1")
		first.Metadata.Transaction = &spannerpb.Transaction{Id: []byte("rw-first")}
		s.Next("ExecuteStreamingSql", fake.Steps(fake.Reply(first), fake.Wait(nil)))
		tx := begin(t, s.db)
		check(t, tx.QueryRowContext(t.Context(), counter).Scan(new(int)))
		check(t, tx.Commit())
		equal(t, "has a token", s.commits()[0].GetPrecommitToken() != nil, true)
	})
}

func TestCommitSendsTheTokenOfAFailedBatch(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("ExecuteBatchDml", func(c *fake.Call) error {
			reply := must(c.Answer()).(*spannerpb.ExecuteBatchDmlResponse)
			reply.ResultSets, reply.Status.Code, reply.PrecommitToken = reply.ResultSets[:1], int32(codes.OutOfRange), token(77)
			return c.Send(reply)
		})
		tx := begin(t, s.db)
		exec(t, tx, "START BATCH DML;"+increment+";"+increment)
		_ = batchError(t, failure(t.Context(), tx, "RUN BATCH"), 1, 1)
		check(t, tx.Commit())
		equal(t, "token", s.commits()[0].GetPrecommitToken().GetSeqNum(), 77)
	})
}

func TestABatchIsCutToFitARequest(t *testing.T) {
	onStage(t, "&auto_batch_dml=true", func(t *testing.T, s *stage) {
		s.Result("", fake.Count(1))
		tx := begin(t, s.db)
		for range 4 {
			exec(t, tx, "UPDATE t SET s = ? WHERE true", strings.Repeat("x", 3<<20))
		}
		check(t, tx.Commit())
		equal(t, "calls", s.methods(), "ExecuteBatchDml ExecuteBatchDml Commit")
	})
}

func TestAnInterruptedReplayIsRolledBackAndStartsOver(t *testing.T) {
	onStage(t, "&statement_timeout=1s", func(t *testing.T, s *stage) {
		tx := begin(t, s.db)
		exec(t, tx, increment)
		exec(t, tx, counter)
		s.ResetCalls()
		s.Next("ExecuteStreamingSql", aborted, fake.Wait(nil))
		fails(t, failure(t.Context(), tx, counter), context.DeadlineExceeded)
		check(t, tx.Commit())
		equal(t, "calls", s.methods(), "ExecuteStreamingSql ExecuteSql ExecuteStreamingSql Rollback ExecuteSql ExecuteStreamingSql Commit")
	})
}

func TestPartitionedWorkStartsOverInANewTransaction(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		partitioned := spandrel.With(t.Context(), spandrel.PartitionedDML())
		s.Next("ExecuteStreamingSql", fake.Fail(fake.ErrReset))
		check(t, failure(partitioned, s.db, increment))
		equal(t, "transactions after a reset", len(s.Calls("BeginTransaction")), 2)

		s.Next("ExecuteStreamingSql", fake.Fail(fake.Error(codes.InvalidArgument, "The transaction contains too many mutations.")))
		_ = unknownOutcome(t, failure(partitioned, s.db, increment))

		s.Next("ExecuteStreamingSql", fake.LoseSession)
		expect(t, s.db, "RUN PARTITIONED QUERY "+counter, 7)
	})
}

func TestAQueryThatStartsOverReportsItsNewMoment(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		first := message(`"1"`, "n INT64")
		first.Metadata.Transaction = &spannerpb.Transaction{ReadTimestamp: timestamppb.New(time.Unix(100, 0))}
		s.Next("ExecuteStreamingSql", thenBreak(first))
		var report spandrel.Report
		check(t, failure(spandrel.With(t.Context(), spandrel.Record(&report)), s.db, counter))
		equal(t, "read timestamp", report.ReadTimestamp, time.Now().UTC())
	})
}

func TestARepeatedResumeTokenCoversNoMoreRows(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("ExecuteStreamingSql", thenBreak(message(`"1"`, "n INT64", "@a"), message(`"2"`, "@a")), fake.Reply(message(`"2"`)))
		expect(t, s.db, counter, 1, 2)
	})
}

func TestAResultIsDrainedAfterItsLastMessage(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		ended := make(chan error, 1)
		s.Next("ExecuteStreamingSql", fake.Steps(fake.Default, func(c *fake.Call) error {
			ended <- fake.Sleep(time.Second)(c)
			return nil
		}))
		expect(t, s.db, counter, 7)
		synctest.Wait()
		check(t, <-ended)
	})
}

func TestAResultWithoutTokensIsHeldBackOnlySoFar(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		large := message(fmt.Sprintf("%q", strings.Repeat("x", 8<<20)))
		s.Next("ExecuteStreamingSql", func(c *fake.Call) error {
			err := c.Send(message("", "s STRING"))
			for i := 0; i < 16 && err == nil; i++ {
				err = c.Send(large)
			}
			return unavailable(c)
		})
		fails(t, failure(t.Context(), s.db, counter), errmap.ErrUnavailable, "cannot be resumed")
	})
}
