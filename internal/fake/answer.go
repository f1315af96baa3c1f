package fake

import (
	"bytes"
	"cmp"
	"fmt"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// A transaction's id starts with its kind, so the server keeps no table of them.
const (
	readWritePrefix   = "rw"
	readOnlyPrefix    = "ro"
	partitionedPrefix = "partitioned"
)

// Answer carries out the call and returns the reply that Default would send,
// for a handler that changes or delays it. A stream's reply is one message.
func (c *Call) Answer() (proto.Message, error) {
	s := c.server
	if reply, err := s.sessions.Answer(c.Call); reply != nil || err != nil {
		return reply, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, data := c.Request.(interface{ GetSession() string }); !data {
		return s.admin(c)
	}
	multiplexed, err := s.sessions.Use(c.Session())
	if err != nil {
		return nil, err
	}

	t := transaction{server: s, id: c.Selector().GetId(), multiplexed: multiplexed}
	switch r := c.Request.(type) {
	case *spannerpb.BeginTransactionRequest:
		begun := t.begin(r.GetOptions())
		if r.GetMutationKey() != nil {
			begun.PrecommitToken = t.token()
		}
		return begun, nil
	case *spannerpb.ExecuteSqlRequest:
		return t.statement(c, r.GetSql(), r.GetQueryMode() == spannerpb.ExecuteSqlRequest_PLAN)
	case *spannerpb.ReadRequest:
		return t.statement(c, r.GetTable(), false)
	case *spannerpb.ExecuteBatchDmlRequest:
		return t.batch(r), nil
	case *spannerpb.CommitRequest:
		return s.commit(r), nil
	case *spannerpb.RollbackRequest:
		return &emptypb.Empty{}, nil
	case *spannerpb.PartitionQueryRequest, *spannerpb.PartitionReadRequest:
		return &spannerpb.PartitionResponse{
			Partitions:  []*spannerpb.Partition{{PartitionToken: []byte("all")}},
			Transaction: t.selected(c.Selector()),
		}, nil
	case *spannerpb.BatchWriteRequest:
		reply := &spannerpb.BatchWriteResponse{Status: status.New(codes.OK, "").Proto(), CommitTimestamp: timestamppb.Now()}
		for i := range r.GetMutationGroups() {
			reply.Indexes = append(reply.Indexes, int32(i))
		}
		return reply, nil
	}
	return nil, unscripted(c)
}

func unscripted(c *Call) error {
	return status.Errorf(codes.Unimplemented, "fake: %s has no default answer; script one", c.Method)
}

// A transaction is what one call knows of its transaction.
type transaction struct {
	server      *Server
	id          []byte
	multiplexed bool
}

func (t *transaction) is(prefix string) bool { return bytes.HasPrefix(t.id, []byte(prefix)) }

func (t *transaction) begin(options *spannerpb.TransactionOptions) *spannerpb.Transaction {
	prefix := readOnlyPrefix
	switch {
	case options.GetReadWrite() != nil:
		prefix = readWritePrefix
	case options.GetPartitionedDml() != nil:
		prefix = partitionedPrefix
	}
	t.server.serial++
	t.id = fmt.Appendf(nil, "%s-%d", prefix, t.server.serial)
	begun := &spannerpb.Transaction{Id: t.id}
	if options.GetReadOnly().GetReturnReadTimestamp() {
		begun.ReadTimestamp = timestamppb.Now()
	}
	return begun
}

// selected returns what a reply says of the transaction that a selector starts.
func (t *transaction) selected(selector *spannerpb.TransactionSelector) *spannerpb.Transaction {
	switch {
	case selector.GetBegin() != nil:
		return t.begin(selector.GetBegin())
	case selector.GetSingleUse().GetReadOnly().GetReturnReadTimestamp():
		return &spannerpb.Transaction{ReadTimestamp: timestamppb.Now()}
	}
	return nil
}

func (t *transaction) token() *spannerpb.MultiplexedSessionPrecommitToken {
	if !t.multiplexed || !t.is(readWritePrefix) {
		return nil
	}
	t.server.serial++
	return &spannerpb.MultiplexedSessionPrecommitToken{
		PrecommitToken: fmt.Appendf(nil, "token-%d", t.server.serial),
		SeqNum:         t.server.serial,
	}
}

func (t *transaction) statement(c *Call, sql string, plan bool) (proto.Message, error) {
	set, err := t.server.lookUp(sql)
	if err != nil {
		return nil, err
	}
	set.Metadata.Transaction = t.selected(c.Selector())
	set.PrecommitToken = t.token()
	if plan {
		set.Rows, set.Stats = nil, nil
	}
	if t.is(partitionedPrefix) {
		set.Stats = &spannerpb.ResultSetStats{RowCount: &spannerpb.ResultSetStats_RowCountLowerBound{
			RowCountLowerBound: cmp.Or(set.GetStats().GetRowCountExact(), set.GetStats().GetRowCountLowerBound()),
		}}
	}
	part, streaming := c.NewReply().(*spannerpb.PartialResultSet)
	if !streaming {
		return set, nil
	}
	part.Metadata, part.Stats, part.PrecommitToken, part.Last = set.Metadata, set.Stats, set.PrecommitToken, true
	for _, row := range set.Rows {
		part.Values = append(part.Values, row.GetValues()...)
	}
	return part, nil
}

func (t *transaction) batch(r *spannerpb.ExecuteBatchDmlRequest) *spannerpb.ExecuteBatchDmlResponse {
	reply := &spannerpb.ExecuteBatchDmlResponse{Status: status.New(codes.OK, "").Proto()}
	for i, statement := range r.GetStatements() {
		set, err := t.server.lookUp(statement.GetSql())
		if err != nil {
			reply.Status = status.Convert(err).Proto()
			break
		}
		if i == 0 {
			set.Metadata.Transaction = t.selected(r.GetTransaction())
		}
		set.Rows = nil
		reply.ResultSets = append(reply.ResultSets, set)
	}
	reply.PrecommitToken = t.token()
	return reply
}

// commit gives a repeated Commit the timestamp of the first.
func (s *Server) commit(r *spannerpb.CommitRequest) *spannerpb.CommitResponse {
	id := string(r.GetTransactionId())
	reply := &spannerpb.CommitResponse{CommitTimestamp: cmp.Or(s.commits[id], timestamppb.Now())}
	if id != "" && !s.unrecorded {
		s.commits[id] = reply.CommitTimestamp
	}
	if r.GetReturnCommitStats() {
		reply.CommitStats = &spannerpb.CommitResponse_CommitStats{MutationCount: int64(len(r.GetMutations()))}
	}
	return reply
}

func (s *Server) admin(c *Call) (proto.Message, error) {
	switch r := c.Request.(type) {
	case *databasepb.UpdateDatabaseDdlRequest:
		progress := &databasepb.UpdateDatabaseDdlMetadata{Database: r.GetDatabase(), Statements: r.GetStatements()}
		for range r.GetStatements() {
			progress.CommitTimestamps = append(progress.CommitTimestamps, timestamppb.Now())
		}
		return s.finished(r.GetDatabase(), r.GetOperationId(), progress, &emptypb.Empty{})
	case *databasepb.CreateDatabaseRequest:
		return s.finished(r.GetParent(), "", &databasepb.CreateDatabaseMetadata{}, &databasepb.Database{State: databasepb.Database_READY})
	case *instancepb.CreateInstanceRequest:
		return s.finished(r.GetParent(), "", &instancepb.CreateInstanceMetadata{}, &instancepb.Instance{State: instancepb.Instance_READY})
	case *longrunningpb.GetOperationRequest:
		if op, ok := s.operations[r.GetName()]; ok {
			return proto.Clone(op), nil
		}
		return nil, status.Errorf(codes.NotFound, "Operation not found: %s", r.GetName())
	}
	return nil, unscripted(c)
}

// finished records an operation that succeeded at once.
func (s *Server) finished(parent, id string, metadata, response proto.Message) (proto.Message, error) {
	s.serial++
	name := parent + "/operations/" + cmp.Or(id, fmt.Sprint("_auto_", s.serial))
	if _, ok := s.operations[name]; ok {
		return nil, status.Errorf(codes.AlreadyExists, "Operation already exists: %s", name)
	}
	result := &longrunningpb.Operation_Response{Response: &anypb.Any{}}
	op := &longrunningpb.Operation{Name: name, Done: true, Metadata: &anypb.Any{}, Result: result}
	if err := cmp.Or(op.Metadata.MarshalFrom(metadata), result.Response.MarshalFrom(response)); err != nil {
		return nil, err
	}
	s.operations[name] = op
	return proto.Clone(op), nil
}
