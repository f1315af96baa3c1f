package spandreltest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	pb "cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

const (
	schema    = "CREATE TABLE t (k INT64, n INT64) PRIMARY KEY (k)"
	increment = "UPDATE t SET n = n + 1 WHERE k = 1"
	selectN   = "SELECT n FROM t WHERE k = 1"
	tenValues = "SELECT x FROM UNNEST(GENERATE_ARRAY(1, 10)) x ORDER BY x"

	leader    = "x-goog-spanner-route-to-leader"
	requestID = "x-goog-spanner-request-id"
)

// A client keeps the protocol by hand, one step at a time, so that a test can
// change any step.
type client struct {
	pb.SpannerClient
	t        testing.TB
	db       *spandreltest.Database
	proxy    *spandreltest.Proxy
	session  string
	requests atomic.Int64
}

// newClient returns a client of a new proxy, whose table t has the row (1, 0).
func newClient(t testing.TB, multiplexed bool, options ...spandreltest.ProxyOption) *client {
	t.Helper()
	c := &client{t: t, db: spandreltest.NewDatabase(t, dsn.GoogleSQL, schema)}
	c.proxy = spandreltest.NewProxy(t, c.db, options...)
	c.SpannerClient = pb.NewSpannerClient(dial(t, c.proxy.Addr))
	c.open(multiplexed)
	must(c.Commit(c.write(), &pb.CommitRequest{
		Session: c.session, Mutations: insert(1),
		Transaction: &pb.CommitRequest_SingleUseTransaction{SingleUseTransaction: readWrite()},
	}))
	c.proxy.ResetCalls()
	return c
}

func onBothSessions(t *testing.T, test func(*testing.T, *client), options ...spandreltest.ProxyOption) {
	t.Run("multiplexed", func(t *testing.T) { test(t, newClient(t, true, options...)) })
	t.Run("regular", func(t *testing.T) { test(t, newClient(t, false, options...)) })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func wantCode(t testing.TB, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func (c *client) open(multiplexed bool) {
	c.session = must(c.CreateSession(c.headers("database", c.db.Path, leader, "true"),
		&pb.CreateSessionRequest{Database: c.db.Path, Session: &pb.Session{Multiplexed: multiplexed}})).GetName()
}

// headers returns a context with a call's headers, which pairs add to or replace.
func (c *client) headers(field, value string, pairs ...string) context.Context {
	md := metadata.Pairs("google-cloud-resource-prefix", c.db.Path, "x-goog-request-params", field+"="+url.QueryEscape(value),
		requestID, attemptID(c.requests.Add(1), 1))
	for pair := range slices.Chunk(pairs, 2) {
		md.Set(pair[0], pair[1])
	}
	return metadata.NewOutgoingContext(c.t.Context(), md)
}

func attemptID(request int64, attempt int) string {
	return fmt.Sprintf("1.0123456789abcdef.1.1.%d.%d", request, attempt)
}

func (c *client) read(pairs ...string) context.Context {
	return c.headers("session", c.session, pairs...)
}
func (c *client) write() context.Context { return c.read(leader, "true") }

// again returns the headers for a second attempt at the latest request.
func (c *client) again(pairs ...string) context.Context {
	return c.read(append(pairs, requestID, attemptID(c.requests.Load(), 2))...)
}

func (c *client) query(sql string) *pb.ExecuteSqlRequest {
	return &pb.ExecuteSqlRequest{Session: c.session, Sql: sql}
}

// n returns the committed counter, read straight from the emulator.
func (c *client) n() string {
	direct := pb.NewSpannerClient(dial(c.t, c.db.Addr))
	session := must(direct.CreateSession(c.t.Context(), &pb.CreateSessionRequest{Database: c.db.Path}))
	set := must(direct.ExecuteSql(c.t.Context(), &pb.ExecuteSqlRequest{Session: session.GetName(), Sql: selectN}))
	return set.GetRows()[0].GetValues()[0].GetStringValue()
}

func (c *client) wantN(want string) {
	c.t.Helper()
	if got := c.n(); got != want {
		c.t.Errorf("n = %s, want %s", got, want)
	}
}

func (c *client) stream(ctx context.Context, r *pb.ExecuteSqlRequest) (parts []*pb.PartialResultSet, _ error) {
	stream, err := c.ExecuteStreamingSql(ctx, r)
	for err == nil {
		var part *pb.PartialResultSet
		if part, err = stream.Recv(); err == nil {
			parts = append(parts, part)
		}
	}
	if errors.Is(err, io.EOF) {
		return parts, nil
	}
	return parts, err
}

func readWrite() *pb.TransactionOptions {
	return &pb.TransactionOptions{Mode: &pb.TransactionOptions_ReadWrite_{ReadWrite: &pb.TransactionOptions_ReadWrite{}}}
}

func readOnly(bound *pb.TransactionOptions_ReadOnly) *pb.TransactionOptions {
	return &pb.TransactionOptions{Mode: &pb.TransactionOptions_ReadOnly_{ReadOnly: bound}}
}

func inline(options *pb.TransactionOptions) *pb.TransactionSelector {
	return &pb.TransactionSelector{Selector: &pb.TransactionSelector_Begin{Begin: options}}
}

func insert(keys ...int) (mutations []*pb.Mutation) {
	for _, k := range keys {
		mutations = append(mutations, &pb.Mutation{Operation: &pb.Mutation_Insert{Insert: &pb.Mutation_Write{
			Table: "t", Columns: []string{"k", "n"},
			Values: []*structpb.ListValue{must(structpb.NewList([]any{fmt.Sprint(k), "0"}))},
		}}})
	}
	return mutations
}

// A tx is a transaction of a client. It is read/write, and begins with its
// first statement, unless begin says otherwise.
type tx struct {
	*client
	id    []byte
	seqno int64
	token *pb.MultiplexedSessionPrecommitToken
}

func (c *client) tx() *tx { return &tx{client: c} }

func (c *client) begin(ctx context.Context, options *pb.TransactionOptions, key *pb.Mutation) *tx {
	begun := must(c.BeginTransaction(ctx, &pb.BeginTransactionRequest{Session: c.session, Options: options, MutationKey: key}))
	return &tx{client: c, id: begun.GetId(), token: begun.GetPrecommitToken()}
}

// incremented returns an open transaction that has added one to n.
func (c *client) incremented() *tx {
	t := c.tx()
	must(t.exec(t.statement(increment)))
	return t
}

func (t *tx) selector() *pb.TransactionSelector {
	if t.id == nil {
		return inline(readWrite())
	}
	return &pb.TransactionSelector{Selector: &pb.TransactionSelector_Id{Id: t.id}}
}

func (t *tx) statement(sql string) *pb.ExecuteSqlRequest {
	t.seqno++
	return &pb.ExecuteSqlRequest{Session: t.session, Sql: sql, Seqno: t.seqno, Transaction: t.selector()}
}

func (t *tx) exec(r *pb.ExecuteSqlRequest) (*pb.ResultSet, error) {
	set, err := t.ExecuteSql(t.write(), r)
	if err == nil {
		t.token = set.GetPrecommitToken()
		if t.id == nil {
			t.id = set.GetMetadata().GetTransaction().GetId()
		}
	}
	return set, err
}

func (t *tx) commitRequest(mutations ...*pb.Mutation) *pb.CommitRequest {
	return &pb.CommitRequest{Session: t.session, PrecommitToken: t.token, Mutations: mutations, Transaction: &pb.CommitRequest_TransactionId{TransactionId: t.id}}
}

func (t *tx) commit(mutations ...*pb.Mutation) (*pb.CommitResponse, error) {
	return t.Commit(t.write(), t.commitRequest(mutations...))
}

func (t *tx) rollback() error {
	return errOf(t.Rollback(t.write(), &pb.RollbackRequest{Session: t.session, TransactionId: t.id}))
}
