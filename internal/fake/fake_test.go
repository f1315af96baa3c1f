package fake_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	pb "cloud.google.com/go/spanner/apiv1/spannerpb"
	"go.uber.org/goleak"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, s *fake.Server, multiplexed bool) (pb.SpannerClient, string) {
	client := pb.NewSpannerClient(s.ClientConn(t))
	session := must(client.CreateSession(t.Context(), &pb.CreateSessionRequest{Database: fake.Database, Session: &pb.Session{Multiplexed: multiplexed}}))
	return client, session.GetName()
}

var begin = &pb.TransactionSelector{Selector: &pb.TransactionSelector_Begin{Begin: &pb.TransactionOptions{
	Mode: &pb.TransactionOptions_ReadWrite_{ReadWrite: &pb.TransactionOptions_ReadWrite{}},
}}}

func TestTransactionRunsAsInProduction(t *testing.T) {
	for _, multiplexed := range []bool{true, false} {
		s := fake.New(t)
		s.Result("q", fake.Rows([]string{"id INT64", "tags ARRAY<STRING>"}, []any{7, []any{"a", nil}}))
		client, session := open(t, s, multiplexed)

		part := must(must(client.ExecuteStreamingSql(t.Context(), &pb.ExecuteSqlRequest{Session: session, Sql: "q", Transaction: begin})).Recv())
		id := part.GetMetadata().GetTransaction().GetId()
		if id == nil || !part.GetLast() || part.GetValues()[0].GetStringValue() != "7" || (part.GetPrecommitToken() != nil) != multiplexed {
			t.Errorf("multiplexed=%v: reply = %v", multiplexed, part)
		}
		commit := &pb.CommitRequest{Session: session, Transaction: &pb.CommitRequest_TransactionId{TransactionId: id}}
		first, second := must(client.Commit(t.Context(), commit)), must(client.Commit(t.Context(), commit))
		if first.GetCommitTimestamp() == nil || !proto.Equal(first, second) {
			t.Errorf("commits = %v, then %v", first, second)
		}
		if got := fake.Requests[*pb.CommitRequest](s); len(got) != 2 || !proto.Equal(got[0], commit) {
			t.Errorf("recorded commits = %v", got)
		}
	}
}

func TestBatchStopsAtARejectedStatement(t *testing.T) {
	s := fake.New(t)
	s.Result("", fake.Count(3))
	s.Reject("bad", fake.Error(codes.AlreadyExists, "duplicate"))
	client, session := open(t, s, true)
	reply := must(client.ExecuteBatchDml(t.Context(), &pb.ExecuteBatchDmlRequest{
		Session: session, Transaction: begin,
		Statements: []*pb.ExecuteBatchDmlRequest_Statement{{Sql: "a"}, {Sql: "bad"}, {Sql: "c"}},
	}))
	sets := reply.GetResultSets()
	if len(sets) != 1 || sets[0].GetStats().GetRowCountExact() != 3 || sets[0].GetMetadata().GetTransaction() == nil ||
		codes.Code(reply.GetStatus().GetCode()) != codes.AlreadyExists {
		t.Errorf("reply = %v", reply)
	}
}

func TestDialectQueryNamesTheChosenDialect(t *testing.T) {
	client, session := open(t, fake.New(t, fake.Dialect(dsn.PostgreSQL)), true)
	set := must(client.ExecuteSql(t.Context(), &pb.ExecuteSqlRequest{
		Session: session, Sql: "SELECT option_name, option_value FROM INFORMATION_SCHEMA.DATABASE_OPTIONS",
	}))
	if got := set.GetRows()[0].GetValues()[1].GetStringValue(); got != "POSTGRESQL" {
		t.Errorf("dialect = %q", got)
	}
}

func TestScriptsAnswerInOrderAndThenTheDefaultDoes(t *testing.T) {
	tests := []struct {
		name     string
		handler  fake.Handler
		messages int
		code     codes.Code
	}{
		{"messages, then an error", fake.Steps(fake.Reply(&pb.PartialResultSet{}, &pb.PartialResultSet{}), fake.Fail(fake.ErrReset)), 2, codes.Internal},
		{"malformed bytes", fake.Reply(fake.Raw([]byte{0xff})), 0, codes.Internal},
		{"a lost reply", fake.Steps(fake.Apply, fake.Fail(fake.Error(codes.Unavailable, "lost"))), 0, codes.Unavailable},
		{"silence", fake.Wait(nil), 0, codes.DeadlineExceeded},
		{"a short delay", fake.Steps(fake.Sleep(time.Second), fake.Default), 1, codes.OK},
		{"a cut connection", func(c *fake.Call) error { c.CutConn(); return nil }, 0, codes.Unavailable},
		{"the script used up", nil, 1, codes.OK},
	}
	synctest.Test(t, func(t *testing.T) {
		s := fake.New(t, fake.InMemory())
		client, session := open(t, s, true)
		for _, tt := range tests[:len(tests)-1] {
			s.Next("ExecuteStreamingSql", tt.handler)
		}
		for _, tt := range tests {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			stream := must(client.ExecuteStreamingSql(ctx, &pb.ExecuteSqlRequest{Session: session, Sql: "SELECT 1"}))
			messages := 0
			_, err := stream.Recv()
			for ; err == nil; _, err = stream.Recv() {
				messages++
			}
			cancel()
			if errors.Is(err, io.EOF) {
				err = nil
			}
			if messages != tt.messages || status.Code(err) != tt.code {
				t.Errorf("%s: %d messages and %v, want %d and %v", tt.name, messages, err, tt.messages, tt.code)
			}
			synctest.Wait()
		}
		calls := s.Calls("ExecuteStreamingSql")
		if open, accepted := s.Conns(); open != 1 || accepted != 2 || calls[0].Conn != 1 || calls[len(calls)-1].Conn != 2 {
			t.Errorf("%d connections open of %d; the last call used number %d", open, accepted, calls[len(calls)-1].Conn)
		}
	})
}

func TestMetadataAndDetailsTravelBothWays(t *testing.T) {
	s := fake.New(t)
	s.Handle("", fake.Steps(fake.Trailer("hint", "later"), fake.Fail(fake.RetryAfter(codes.ResourceExhausted, time.Second))))
	var trailer metadata.MD
	_, err := pb.NewSpannerClient(s.ClientConn(t)).Commit(metadata.AppendToOutgoingContext(t.Context(), "who", "me"), &pb.CommitRequest{}, grpc.Trailer(&trailer))
	if delay := status.Convert(err).Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(); delay != time.Second {
		t.Errorf("delay = %v", delay)
	}
	if sent := s.Calls()[0].Metadata; trailer.Get("hint")[0] != "later" || sent.Get("who")[0] != "me" {
		t.Errorf("trailer = %v, header = %v", trailer, sent)
	}
}

func TestSessionsExpire(t *testing.T) {
	for _, tt := range []struct {
		name        string
		multiplexed bool
		idle        time.Duration
		want        codes.Code
	}{
		{"regular, within the hour", false, 59 * time.Minute, codes.OK},
		{"regular, after it", false, 61 * time.Minute, codes.NotFound},
		{"multiplexed, after weeks", true, 27 * 24 * time.Hour, codes.OK},
		{"multiplexed, after 28 days", true, 29 * 24 * time.Hour, codes.NotFound},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := fake.New(t, fake.InMemory())
			client, session := open(t, s, tt.multiplexed)
			time.Sleep(tt.idle)
			if _, err := client.ExecuteSql(t.Context(), &pb.ExecuteSqlRequest{Session: session, Sql: "SELECT 1"}); status.Code(err) != tt.want {
				t.Errorf("%s: %v, want %v", tt.name, err, tt.want)
			}
		})
	}
}

func TestOnlyRegularSessionsAreListedAndDeleted(t *testing.T) {
	s := fake.New(t)
	client, multiplexed := open(t, s, true)
	batch := must(client.BatchCreateSessions(t.Context(), &pb.BatchCreateSessionsRequest{Database: fake.Database, SessionCount: 150})).GetSession()
	must(client.DeleteSession(t.Context(), &pb.DeleteSessionRequest{Name: batch[0].GetName()}))
	if _, err := client.DeleteSession(t.Context(), &pb.DeleteSessionRequest{Name: multiplexed}); err == nil {
		t.Error("a multiplexed session was deleted")
	}
	list := &pb.ListSessionsRequest{Database: fake.Database, PageSize: 60}
	first := must(client.ListSessions(t.Context(), list))
	list.PageToken = first.GetNextPageToken()
	second := must(client.ListSessions(t.Context(), list))
	if got := [...]int{len(batch), len(first.GetSessions()), len(second.GetSessions()), len(s.Sessions())}; got != [...]int{100, 60, 39, 100} {
		t.Errorf("created, first page, second page, live = %v", got)
	}
}

func TestRepeatedDDLIsRefusedAndItsOperationFound(t *testing.T) {
	conn := fake.New(t).ClientConn(t)
	admin := databasepb.NewDatabaseAdminClient(conn)
	ddl := &databasepb.UpdateDatabaseDdlRequest{Database: fake.Database, OperationId: "op", Statements: []string{"DROP TABLE t"}}
	op := must(admin.UpdateDatabaseDdl(t.Context(), ddl))
	if _, err := admin.UpdateDatabaseDdl(t.Context(), ddl); status.Code(err) != codes.AlreadyExists {
		t.Errorf("second UpdateDatabaseDdl = %v", err)
	}
	got := must(longrunningpb.NewOperationsClient(conn).GetOperation(t.Context(), &longrunningpb.GetOperationRequest{Name: fake.Database + "/operations/op"}))
	if !got.GetDone() || !proto.Equal(got, op) {
		t.Errorf("operation = %v, want %v", got, op)
	}
}
