package spandrel_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

var (
	unavailable = fake.Fail(fake.Error(codes.Unavailable, "the server is down"))
	aborted     = fake.Fail(fake.Error(codes.Aborted, "Transaction was aborted: wounded on key 1"))
)

// failUntil answers with h until d has passed, and normally after that.
func failUntil(d time.Duration, h fake.Handler) fake.Handler {
	end := time.Now().Add(d)
	return func(c *fake.Call) error {
		if time.Now().Before(end) {
			return h(c)
		}
		return fake.Default(c)
	}
}

func TestOnlyTransientFailuresAreRetried(t *testing.T) {
	retried := []codes.Code{codes.Canceled, codes.Unknown, codes.ResourceExhausted, codes.Aborted, codes.Unavailable}
	type test struct {
		err     error
		retried bool
	}
	tests := []test{
		{fake.ErrReset, true},
		{fake.Error(codes.ResourceExhausted, "grpc: received message larger than max (9 vs. 8)"), false},
		{fake.Error(codes.Unavailable, "x509: certificate signed by unknown authority"), false},
	}
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		tests = append(tests, test{fake.Error(code, "scripted"), slices.Contains(retried, code)})
	}
	for _, test := range tests {
		for query, method := range map[string]string{counter: "ExecuteStreamingSql", increment: "ExecuteSql"} {
			t.Run(method+"/"+test.err.Error(), func(t *testing.T) {
				onStage(t, "", func(t *testing.T, s *stage) {
					s.Next(method, fake.Fail(test.err))
					err := failure(t.Context(), s.db, query)
					if test.retried {
						check(t, err)
						return
					}
					equal(t, "code", status.Code(err), status.Code(test.err))
					equal(t, "request id", errmap.From(err).RequestID, s.Calls(method)[0].Metadata.Get("x-goog-spanner-request-id")[0])
					equal(t, "calls", len(s.Calls(method, "Commit")), 1)
				})
			})
		}
	}
}

func TestARetryComesNoSoonerThanTheServerAsks(t *testing.T) {
	const delay = 3 * time.Second
	trailer := string(must(proto.Marshal(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})))
	for name, refusal := range map[string]fake.Handler{
		"overload":     fake.Fail(fake.RetryAfter(codes.ResourceExhausted, delay)),
		"abort":        fake.Fail(fake.RetryAfter(codes.Aborted, delay)),
		"in a trailer": fake.Steps(fake.Trailer("google.rpc.retryinfo-bin", trailer), aborted),
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "", func(t *testing.T, s *stage) {
				s.Next("ExecuteSql", refusal)
				exec(t, s.db, increment)
				calls := s.Calls("ExecuteSql")
				if gap := calls[1].Time.Sub(calls[0].Time); gap < delay || gap > delay+time.Second {
					t.Errorf("the retry came after %v, want just over %v", gap, delay)
				}
			})
		})
	}
}

func TestAnErrorAfterRetriesShowsBothCauses(t *testing.T) {
	onStage(t, "&retry_timeout=20s", func(t *testing.T, s *stage) {
		s.Handle("ExecuteStreamingSql", unavailable)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		err := failure(ctx, s.db, counter)
		fails(t, err, context.DeadlineExceeded)
		fails(t, err, errmap.ErrUnavailable, "the server is down")

		start := time.Now()
		fails(t, failure(t.Context(), s.db, counter), errmap.ErrUnavailable, "retry_timeout")
		equal(t, "time taken", time.Since(start), 20*time.Second)
	})
}

func TestALoneCallerSurvivesTenRefusals(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("ExecuteStreamingSql", slices.Repeat([]fake.Handler{unavailable}, 10)...)
		expect(t, s.db, counter, 7)
		equal(t, "retries", must(spandrel.Stats(s.db)).Retries[codes.Unavailable], 10)
	})
}

func TestAnOutageDoesNotMultiplyTheLoad(t *testing.T) {
	const callers, outage = 50, 2 * time.Second
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Handle("ExecuteStreamingSql", failUntil(outage, unavailable))
		start := time.Now()
		var all sync.WaitGroup
		for range callers {
			all.Go(func() { expect(t, s.db, counter, 7) })
		}
		all.Wait()
		calls, late := len(s.Calls()), time.Since(start)-outage
		t.Logf("%d calls; the last caller finished %v after the outage", calls, late)
		if calls > 250 || late > time.Second {
			t.Error("want at most 250 calls, and all done within a second")
		}
	})
}

func TestAbortsTakeNothingFromTheRetryBudget(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Handle("ExecuteSql", failUntil(10*time.Second, aborted))
		var writers sync.WaitGroup
		for range 64 {
			writers.Go(func() { exec(t, s.db, increment) })
		}
		time.Sleep(time.Second)
		s.Next("ExecuteStreamingSql", unavailable)
		start := time.Now()
		expect(t, s.db, counter, 7)
		if took := time.Since(start); took > 20*time.Millisecond {
			t.Errorf("an unrelated retry took %v, want only its first backoff", took)
		}
		writers.Wait()
	})
}

func TestWritersOnOneHotRowAllFinish(t *testing.T) {
	const writers = 64
	t.Parallel()
	eachSessionKind(t, func(t *testing.T, r *rig) {
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				if err := failure(t.Context(), r.db, increment); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		expect(t, r.direct, counter, writers)
	})
}

func TestRunTransactionReportsItsAttemptsWhenTimeRunsOut(t *testing.T) {
	for name, last := range map[string]fake.Handler{"between attempts": aborted, "inside an attempt": fake.Wait(nil)} {
		for limit, parameters := range map[time.Duration]string{10 * time.Second: "", time.Hour: "&transaction_timeout=10s"} {
			t.Run(name+parameters, func(t *testing.T) {
				onStage(t, parameters, func(t *testing.T, s *stage) {
					s.Next("ExecuteSql", aborted, aborted)
					s.Handle("ExecuteSql", last)
					ctx, cancel := context.WithTimeout(t.Context(), limit)
					defer cancel()
					start := time.Now()
					err := spandrel.RunTransaction(ctx, s.db, nil, func(ctx context.Context, tx *sql.Tx) error { return failure(ctx, tx, increment) })
					fails(t, err, context.DeadlineExceeded, " attempts", "wounded on key 1")
					if took := time.Since(start); took < 10*time.Second || took > 12*time.Second {
						t.Errorf("it took %v, want 10s and at most one pause", took)
					}
				})
			})
		}
	}
}

func TestACommitThatCannotBeConfirmedInTimeIsUnknown(t *testing.T) {
	for name, h := range map[string]fake.Handler{"silence": fake.Wait(nil), "outage": unavailable} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "&statement_timeout=5s", func(t *testing.T, s *stage) {
				s.Handle("Commit", h)
				err := failure(t.Context(), s.db, increment)
				_ = unknownOutcome(t, err)
				fails(t, err, context.DeadlineExceeded)
				if errors.Is(err, errmap.ErrUnavailable) {
					t.Errorf("%v invites a retry", err)
				}
				equal(t, "statements and rollbacks", len(s.Calls("ExecuteSql", "Rollback")), 1)
			})
		})
	}
}

func TestBackgroundResolveReportsTheLateOutcome(t *testing.T) {
	type report struct {
		commit    *errmap.OutcomeUnknownError
		committed bool
		err       error
	}
	reports := make(chan report, 1)
	option := spandrel.WithBackgroundResolve(func(commit *errmap.OutcomeUnknownError, committed bool, err error) {
		reports <- report{commit, committed, err}
	})
	onStage(t, "&statement_timeout=1s", func(t *testing.T, s *stage) {
		s.Handle("Commit", failUntil(3*time.Minute, unavailable))
		unknown := unknownOutcome(t, failure(t.Context(), s.db, increment))
		time.Sleep(4 * time.Minute)
		equal(t, "report", <-reports, report{commit: unknown, committed: true})

		s.Handle("Commit", unavailable)
		_ = unknownOutcome(t, failure(t.Context(), s.db, increment))
		check(t, s.db.Close())
		equal(t, "reports after Close", len(reports), 1)
		fails(t, (<-reports).err, errmap.ErrOutcomeUnknown)
	}, option)

	onStage(t, "&statement_timeout=1s", func(t *testing.T, s *stage) {
		s.Next("Commit", fake.Wait(nil))
		_ = unknownOutcome(t, failure(t.Context(), s.db, increment))
		time.Sleep(time.Hour)
		synctest.Wait()
		equal(t, "commits without the option", len(s.commits()), 1)
	})
}
