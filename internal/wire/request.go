package wire

import (
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/encoding/protowire"
)

// overhead is room for the tags, lengths and small fields of a request.
const overhead = 96

// A Selector is a TransactionSelector. Exactly one field is set; the first and
// last hold encoded TransactionOptions.
type Selector struct{ SingleUse, ID, Begin []byte }

func (s *Selector) append(b []byte) []byte {
	b, mark := Open(b, 2)
	return Close(appendSet(appendSet(appendSet(b, 1, s.SingleUse), 2, s.ID), 3, s.Begin), mark)
}

func (s *Selector) size() int { return len(s.SingleUse) + len(s.ID) + len(s.Begin) }

// RequestOptions is the message of that name.
type RequestOptions struct {
	Priority                   spannerpb.RequestOptions_Priority
	RequestTag, TransactionTag string
}

func (o *RequestOptions) size() int { return len(o.RequestTag) + len(o.TransactionTag) }

func (o *RequestOptions) append(b []byte, number protowire.Number) []byte {
	if *o == (RequestOptions{}) {
		return b
	}
	b, mark := Open(b, number)
	b = appendVarint(b, 1, uint64(o.Priority))
	return Close(appendSet(appendSet(b, 2, o.RequestTag), 3, o.TransactionTag), mark)
}

// A Statement is SQL with its arguments.
type Statement struct {
	SQL    string
	Params Params
}

// Size returns about the number of bytes that s adds to a request.
func (s *Statement) Size() int { return len(s.SQL) + s.Params.Size() + 16 }

// Execute is an ExecuteSqlRequest. Its first three fields are also those of a
// PartitionQueryRequest.
type Execute struct {
	Session   string
	Selector  Selector
	Statement Statement

	ResumeToken, PartitionToken []byte
	Mode                        spannerpb.ExecuteSqlRequest_QueryMode
	Seqno                       int64
	Options                     RequestOptions
	Last                        bool
	// Rare holds further fields, encoded by the generated code.
	Rare []byte
}

// Room implements rpc.Request.
func (e *Execute) Room() int {
	return overhead + len(e.Session) + e.Selector.size() + e.Statement.Size() + e.Options.size() + len(e.ResumeToken) + len(e.PartitionToken) + len(e.Rare)
}

// Append implements rpc.Request.
func (e *Execute) Append(b []byte) []byte {
	b = e.Selector.append(AppendField(b, 1, e.Session))
	b = e.Statement.Params.append(AppendField(b, 3, e.Statement.SQL), 4)
	b = appendSet(b, 6, e.ResumeToken)
	b = appendVarint(b, 7, uint64(e.Mode))
	b = appendSet(b, 8, e.PartitionToken)
	b = appendVarint(b, 9, uint64(e.Seqno))
	b = e.Options.append(b, 11)
	return append(appendVarint(b, 17, protowire.EncodeBool(e.Last)), e.Rare...)
}

// Batch is an ExecuteBatchDmlRequest.
type Batch struct {
	Session    string
	Selector   Selector
	Statements []*Statement
	Seqno      int64
	Options    RequestOptions
	Last       bool
}

// Room implements rpc.Request.
func (r *Batch) Room() int {
	size := overhead + len(r.Session) + r.Selector.size() + r.Options.size()
	for _, s := range r.Statements {
		size += s.Size()
	}
	return size
}

// Append implements rpc.Request.
func (r *Batch) Append(b []byte) []byte {
	b = r.Selector.append(AppendField(b, 1, r.Session))
	for _, s := range r.Statements {
		var mark int
		b, mark = Open(b, 3)
		b = Close(s.Params.append(AppendField(b, 1, s.SQL), 2), mark)
	}
	b = r.Options.append(appendVarint(b, 4, uint64(r.Seqno)), 5)
	return appendVarint(b, 6, protowire.EncodeBool(r.Last))
}

// Begin is a BeginTransactionRequest.
type Begin struct {
	Session     string
	Transaction []byte // encoded TransactionOptions
	Options     RequestOptions
	MutationKey []byte // an encoded Mutation
}

// Room implements rpc.Request.
func (r *Begin) Room() int {
	return overhead + len(r.Session) + len(r.Transaction) + r.Options.size() + len(r.MutationKey)
}

// Append implements rpc.Request.
func (r *Begin) Append(b []byte) []byte {
	b = AppendField(AppendField(b, 1, r.Session), 2, r.Transaction)
	return appendSet(r.Options.append(b, 3), 4, r.MutationKey)
}

// Commit is a CommitRequest. Either ID or SingleUse is set.
type Commit struct {
	Session       string
	ID, SingleUse []byte
	Mutations     []Mutation
	Stats         bool
	Options       RequestOptions
	MaxDelay      time.Duration
	Token         []byte
}

// Room implements rpc.Request.
func (r *Commit) Room() int {
	size := overhead + len(r.Session) + len(r.ID) + r.Options.size() + len(r.Token)
	for _, m := range r.Mutations {
		size += len(m.Encoded) + 6
	}
	return size
}

// Append implements rpc.Request.
func (r *Commit) Append(b []byte) []byte {
	b = AppendField(b, 1, r.Session)
	b = appendSet(appendSet(b, 2, r.ID), 3, r.SingleUse)
	for _, m := range r.Mutations {
		b = AppendField(b, 4, m.Encoded)
	}
	b = r.Options.append(appendVarint(b, 5, protowire.EncodeBool(r.Stats)), 6)
	if r.MaxDelay > 0 {
		var mark int
		b, mark = Open(b, 8)
		b = Close(appendVarint(appendVarint(b, 1, uint64(r.MaxDelay/time.Second)), 2, uint64(r.MaxDelay%time.Second)), mark)
	}
	return appendSet(b, 9, r.Token)
}
