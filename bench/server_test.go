package bench

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/internal/fake/endpoint"
)

// postgresDatabase starts the id of each database that has the PostgreSQL dialect.
const postgresDatabase = "pg"

// A server answers as Cloud Spanner does, but runs no SQL: a query returns the
// whole source that it names, and a write only adds to a count.
type server struct {
	sessions      endpoint.Sessions
	recordings    sync.Map // of func() (*recording, error), by source name
	transactions  sync.Map // of *transaction, by id
	serial        atomic.Int64
	calls, stored atomic.Int64
}

type transaction struct {
	id          string
	multiplexed bool
	written     atomic.Int64
	tokens      atomic.Int32
}

func (s *server) serve(l net.Listener, latency time.Duration) {
	if latency > 0 {
		l = slowListener{l, latency}
	}
	// Wide windows keep the server from being what limits a large request.
	endpoint.Serve(l, s.handle, grpc.MaxConcurrentStreams(100), grpc.NumStreamWorkers(128),
		grpc.StaticStreamWindowSize(4<<20), grpc.StaticConnWindowSize(16<<20))
}

func (s *server) handle(c *endpoint.Call) error {
	s.calls.Add(1)
	if reply, err := s.sessions.Answer(c); err != nil {
		return err
	} else if reply != nil {
		return c.Send(reply)
	}
	switch r := c.Request.(type) {
	case *spannerpb.BeginTransactionRequest:
		t := s.begin(c)
		begun := &spannerpb.Transaction{Id: []byte(t.id)}
		if r.GetMutationKey() != nil {
			begun.PrecommitToken = t.token()
		}
		return c.Send(begun)
	case *spannerpb.ExecuteSqlRequest:
		return s.execute(c, r)
	case *spannerpb.ExecuteBatchDmlRequest:
		return s.batch(c, r)
	case *spannerpb.CommitRequest:
		return s.commit(c, r)
	case *spannerpb.RollbackRequest:
		s.transactions.Delete(string(r.GetTransactionId()))
		return c.Send(&emptypb.Empty{})
	}
	return status.Errorf(codes.Unimplemented, "the benchmark's server has no %s", c.Method)
}

var errNoTransaction = status.Error(codes.FailedPrecondition, "no such transaction is open")

func (s *server) begin(c *endpoint.Call) *transaction {
	t := &transaction{id: fmt.Sprintf("transaction-%024d", s.serial.Add(1))}
	_, t.multiplexed = s.sessions.Kind(c.Session())
	s.transactions.Store(t.id, t)
	return t
}

// selected returns the transaction of a statement, which is nil for a single
// use, and what the reply is to say of it.
func (s *server) selected(c *endpoint.Call) (*transaction, *spannerpb.Transaction, error) {
	switch selector := c.Selector(); {
	case selector.GetBegin() != nil:
		t := s.begin(c)
		return t, &spannerpb.Transaction{Id: []byte(t.id)}, nil
	case selector.GetId() != nil:
		if t, ok := s.transactions.Load(string(selector.GetId())); ok {
			return t.(*transaction), nil, nil
		}
		return nil, nil, errNoTransaction
	case selector.GetSingleUse().GetReadOnly().GetReturnReadTimestamp():
		return nil, &spannerpb.Transaction{ReadTimestamp: timestamppb.Now()}, nil
	}
	return nil, nil, nil
}

func (t *transaction) token() *spannerpb.MultiplexedSessionPrecommitToken {
	if t == nil || !t.multiplexed {
		return nil
	}
	return &spannerpb.MultiplexedSessionPrecommitToken{PrecommitToken: []byte(t.id), SeqNum: t.tokens.Add(1)}
}

// write counts one row for an UPDATE. An INSERT has as many as its parameters fill.
func (t *transaction) write(sql string, params int) (*spannerpb.ResultSet, error) {
	if t == nil {
		return nil, errNoTransaction
	}
	rows := int64(1)
	if strings.HasPrefix(sql, "INSERT") {
		rows = int64(params / len(eventColumns))
	}
	t.written.Add(rows)
	return fake.Count(rows), nil
}

func (s *server) execute(c *endpoint.Call, r *spannerpb.ExecuteSqlRequest) error {
	t, begun, err := s.selected(c)
	if err != nil {
		return err
	}
	sql, plan := r.GetSql(), r.GetQueryMode() == spannerpb.ExecuteSqlRequest_PLAN
	set, rows := fake.Rows(nil), &recording{parts: [][]byte{nil}, repeats: 1}
	if strings.EqualFold(sql[:min(len(sql), len("SELECT"))], "SELECT") {
		if rows, err = s.lookUp(sql, c.Session()); err == nil {
			set.Metadata = with(&spannerpb.ResultSetMetadata{}, rows.rowType)
		}
	} else if !plan {
		set, err = t.write(sql, len(r.GetParams().GetFields()))
	}
	if err != nil {
		return err
	}
	if set.Metadata.Transaction = begun; plan {
		set.Metadata.UndeclaredParameters = parameters(r)
		set.Stats, rows = &spannerpb.ResultSetStats{}, &recording{parts: [][]byte{nil}, repeats: 1}
	}
	if c.Method == "ExecuteSql" {
		if rows.parts[0] != nil {
			return status.Error(codes.Unimplemented, "the benchmark's server returns rows only in a stream")
		}
		set.PrecommitToken = t.token()
		return c.Send(set)
	}
	total := len(rows.parts) * rows.repeats
	for i := range total {
		part := &spannerpb.PartialResultSet{PrecommitToken: t.token(), ResumeToken: fmt.Appendf(nil, "resume-%024d", i)}
		if i == 0 {
			part.Metadata = set.Metadata
		}
		if i == total-1 {
			part.Stats, part.Last = set.Stats, true
		}
		if err := c.Send(with(part, rows.parts[i%len(rows.parts)])); err != nil {
			return err
		}
	}
	return nil
}

var parameter = regexp.MustCompile(`(?:\$|@p)(\d+)`)

// parameters takes each one whose type was not given for an INT64.
func parameters(r *spannerpb.ExecuteSqlRequest) *spannerpb.StructType {
	all := &spannerpb.StructType{}
	for _, match := range parameter.FindAllStringSubmatch(r.GetSql(), -1) {
		name := "p" + match[1]
		all.Fields = append(all.Fields, &spannerpb.StructType_Field{
			Name: name, Type: cmp.Or(r.GetParamTypes()[name], &spannerpb.Type{Code: spannerpb.TypeCode_INT64}),
		})
	}
	return all
}

func (s *server) lookUp(sql, session string) (*recording, error) {
	_, name, ok := strings.Cut(sql, " FROM ")
	name, _, _ = strings.Cut(name, " ")
	switch name = strings.Trim(name, "`\""); {
	case !ok && !strings.Contains(sql, "database_options"): // SELECT 1
		return record(source{rows: 1, columns: []column{{"", "INT64", func(int) any { return 1 }}}}), nil
	case !ok || strings.HasSuffix(name, "database_options"):
		dialect := "GOOGLE_STANDARD_SQL"
		if strings.Contains(session, "/databases/"+postgresDatabase) {
			dialect = "POSTGRESQL"
		}
		return record(source{rows: 1, columns: []column{
			{"option_name", "STRING", func(int) any { return "database_dialect" }},
			{"option_value", "STRING", func(int) any { return dialect }},
		}}), nil
	}
	once, ok := s.recordings.Load(name)
	if !ok {
		once, _ = s.recordings.LoadOrStore(name, sync.OnceValues(func() (*recording, error) {
			source, err := parseSource(name)
			if err != nil {
				return nil, status.Error(codes.InvalidArgument, err.Error())
			}
			return record(source), nil
		}))
	}
	return once.(func() (*recording, error))()
}

func (s *server) batch(c *endpoint.Call, r *spannerpb.ExecuteBatchDmlRequest) error {
	t, begun, err := s.selected(c)
	if err != nil {
		return err
	}
	reply := &spannerpb.ExecuteBatchDmlResponse{Status: status.New(codes.OK, "").Proto(), PrecommitToken: t.token()}
	for _, statement := range r.GetStatements() {
		set, err := t.write(statement.GetSql(), len(statement.GetParams().GetFields()))
		if err != nil {
			return err
		}
		set.Metadata.Transaction, begun = begun, nil
		reply.ResultSets = append(reply.ResultSets, set)
	}
	return c.Send(reply)
}

func (s *server) commit(c *endpoint.Call, r *spannerpb.CommitRequest) error {
	found, ok := s.transactions.LoadAndDelete(string(r.GetTransactionId()))
	if !ok {
		return errNoTransaction
	}
	t := found.(*transaction)
	if t.multiplexed && r.GetPrecommitToken().GetSeqNum() != t.tokens.Load() {
		return status.Error(codes.FailedPrecondition, "the commit lacks precommit token "+strconv.Itoa(int(t.tokens.Load())))
	}
	for _, m := range r.GetMutations() {
		t.written.Add(int64(len(m.GetInsert().GetValues())))
	}
	s.stored.Add(t.written.Load())
	return c.Send(&spannerpb.CommitResponse{CommitTimestamp: timestamppb.Now()})
}
