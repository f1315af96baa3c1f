package spandrel_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/spandreltest"
)

const createIndex = "CREATE INDEX by_n ON counters (n)"

// slowDDL makes each operation take d.
func slowDDL(s *stage, d time.Duration) {
	end := time.Now().Add(d)
	h := func(c *fake.Call) error {
		reply, err := c.Answer()
		if err != nil {
			return err
		}
		if op := reply.(*longrunningpb.Operation); time.Now().Before(end) {
			reply = &longrunningpb.Operation{Name: op.GetName()}
		}
		return c.Send(reply)
	}
	s.Handle("UpdateDatabaseDdl", h)
	s.Handle("GetOperation", h)
}

func TestDDLSurvivesALostReply(t *testing.T) {
	r := newRig(t, dsn.GoogleSQL, "")
	lost := r.Inject(spandreltest.LoseReply().On("UpdateDatabaseDdl"))
	exec(t, r.db, createIndex)
	equal(t, "faults", lost.Count(), 1)
	fails(t, failure(t.Context(), r.db, createIndex), errmap.ErrAlreadyExists)
}

func TestDDLWaitsAsLongAsItsModeSays(t *testing.T) {
	for mode, limits := range map[string][2]time.Duration{
		"sync":       {time.Minute, time.Minute + 10*time.Second},
		"async":      {0, 0},
		"async_wait": {10 * time.Second, 10 * time.Second},
	} {
		t.Run(mode, func(t *testing.T) {
			onStage(t, "&ddl_execution_mode="+mode, func(t *testing.T, s *stage) {
				slowDDL(s, time.Minute)
				start, conn := time.Now(), reserve(t, s.db)
				id := must(column[string](t.Context(), conn, createIndex))[0]
				if took := time.Since(start); took < limits[0] || took > limits[1] {
					t.Errorf("it took %v, want %v", took, limits)
				}
				equal(t, "id", id, fake.Requests[*databasepb.UpdateDatabaseDdlRequest](s.Server)[0].GetOperationId())
				expect(t, conn, "SHOW last_ddl_operation_id", id)
				check(t, spandrel.WaitDDL(t.Context(), s.db, id))
				if took, polls := time.Since(start), len(s.Calls("GetOperation")); took < time.Minute || polls > 20 {
					t.Errorf("the wait ended after %v and %d polls", took, polls)
				}
			})
		})
	}
}

func TestAnAbandonedWaitSaysThatTheDDLIsStillRunning(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		slowDDL(s, time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := failure(ctx, s.db, createIndex)
		unknown := unknownOutcome(t, err)
		fails(t, err, context.DeadlineExceeded, "still running", "WaitDDL", unknown.Operation)
		equal(t, "applied", must(unknown.Resolve(t.Context())), true)
		equal(t, "sends", len(s.Calls("UpdateDatabaseDdl")), 1)
		fails(t, spandrel.WaitDDL(t.Context(), s.db, "no_such_operation"), errmap.ErrNotFound)
	})
}

// failAfter ends a DDL operation with an error, after n of its statements.
func failAfter(n int, message string) fake.Handler {
	progress := &databasepb.UpdateDatabaseDdlMetadata{CommitTimestamps: make([]*timestamppb.Timestamp, n)}
	for i := range n {
		progress.CommitTimestamps[i] = timestamppb.Now()
	}
	return fake.Reply(&longrunningpb.Operation{Done: true, Metadata: must(anypb.New(progress)),
		Result: &longrunningpb.Operation_Error{Error: status.New(codes.FailedPrecondition, message).Proto()}})
}

func batchError(t *testing.T, err error, index, applied int) *errmap.BatchError {
	t.Helper()
	batch, ok := errors.AsType[*errmap.BatchError](err)
	if !ok || batch.Index != index || batch.Applied != applied {
		t.Fatalf("the error is %v, want that of statement %d with %d applied", err, index+1, applied)
	}
	return batch
}

func TestAFailedScriptSaysWhichStatementsRemain(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		const bad = "DELETE FROM missing WHERE true"
		s.Reject(bad, fake.Error(codes.InvalidArgument, "Table not found: missing"))
		s.Next("UpdateDatabaseDdl", failAfter(1, "no"), failAfter(1, "no"))
		for _, test := range []struct {
			script         []string
			index, applied int
		}{
			{[]string{increment, "DROP TABLE a", "DROP TABLE b", "DROP TABLE c"}, 2, 2},
			{[]string{"START BATCH DDL", "DROP TABLE a", "DROP TABLE b", "RUN BATCH"}, 2, 2},
			{[]string{"START BATCH DML", increment, bad, "RUN BATCH"}, 2, 0},
			{[]string{increment, counter, increment, bad}, 3, 0},
			{[]string{"DROP TABLE a", increment, bad}, 2, 1},
			{[]string{increment, "BEGIN", increment, "SAVEPOINT s", bad, "COMMIT"}, 4, 1},
			{[]string{"BEGIN", increment, "COMMIT", bad}, 3, 3},
		} {
			conn := reserve(t, s.db)
			_ = batchError(t, failure(t.Context(), conn, strings.Join(test.script, ";")), test.index, test.applied)
			fails(t, failure(t.Context(), conn, "COMMIT"), errmap.ErrTransactionState)
		}
	})
}

func TestAScriptSaysWhichStatementsAnErrorMayConcern(t *testing.T) {
	onStage(t, "&statement_timeout=1s", func(t *testing.T, s *stage) {
		s.Next("UpdateDatabaseDdl", fake.Fail(fake.Error(codes.InvalidArgument, "Syntax error")))
		fails(t, failure(t.Context(), s.db, "DROP TABLE a; DROP TABLE b; DROP TABLE"), errmap.ErrSyntax, "statements 1 to 3 failed and none was applied")

		s.Next("Commit", fake.Wait(nil))
		err := failure(t.Context(), s.db, "DROP TABLE a;"+increment+";"+increment+"; DROP TABLE b")
		_ = unknownOutcome(t, batchError(t, err, 1, 1).Err)
		fails(t, err, context.DeadlineExceeded, "statements 2 to 3 did not finish, no later one ran")

		conn := reserve(t, s.db)
		exec(t, conn, "BEGIN")
		s.Next("Commit", fake.Fail(fake.Error(codes.OutOfRange, "Check constraint c is violated")))
		_ = batchError(t, failure(t.Context(), conn, increment+"; COMMIT"), 0, 0)
	})
}

func TestDDLIsSentAgainWhenTheServerRunsOutOfTime(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		s.Next("UpdateDatabaseDdl", fake.Steps(fake.Apply, fake.Fail(fake.Error(codes.DeadlineExceeded, "too slow"))))
		exec(t, s.db, createIndex)
		equal(t, "calls", s.methods(), "UpdateDatabaseDdl UpdateDatabaseDdl GetOperation")
	})
}

func TestTheDefaultSequenceKindIsSetWhenDDLNeedsIt(t *testing.T) {
	onStage(t, "&default_sequence_kind=bit_reversed_positive", func(t *testing.T, s *stage) {
		s.Next("UpdateDatabaseDdl", failAfter(1, "Please specify the sequence kind explicitly or set the database option `default_sequence_kind`."))
		exec(t, s.db, "DROP TABLE a; CREATE SEQUENCE s")
		again := fake.Requests[*databasepb.UpdateDatabaseDdlRequest](s.Server)[1]
		equal(t, "statements", strings.Join(again.GetStatements(), "; "),
			"ALTER DATABASE `d` SET OPTIONS (default_sequence_kind = 'bit_reversed_positive'); CREATE SEQUENCE s")
	})
}

func TestDatabasesAreCreatedAndDropped(t *testing.T) {
	existing := spandreltest.NewDatabase(t, dsn.GoogleSQL)
	config := must(dsn.Parse(existing.DSN()))
	name := "x" + config.Database[1:]
	config.Database = ""
	instance := sql.OpenDB(must(spandrel.NewConnector(config)))
	defer instance.Close()
	check(t, instance.PingContext(t.Context()))
	fails(t, failure(t.Context(), instance, "SELECT 1"), errmap.ErrDatabaseNotFound)

	exec(t, instance, "CREATE DATABASE `"+name+"`;"+schemas[dsn.GoogleSQL][0])
	config.Database = name
	expect[int](t, connect(t, config.Format()), allIDs)
	exec(t, instance, "DROP DATABASE `"+name+"`")
	fails(t, connect(t, config.Format()).PingContext(t.Context()), errmap.ErrDatabaseNotFound)
}
