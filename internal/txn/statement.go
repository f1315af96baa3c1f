package txn

import (
	"context"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/wire"
)

// A Statement is one encoded statement and how to run it.
type Statement struct {
	wire.Statement
	Mode     spannerpb.ExecuteSqlRequest_QueryMode
	Priority spannerpb.RequestOptions_Priority
	Tag      string
	// Rare holds further encoded fields of an ExecuteSqlRequest.
	Rare []byte

	DML bool
	// Last promises that only Commit follows. It is for autocommit.
	Last bool
	// Eager hands out rows as they arrive, not when a resume token covers them.
	Eager bool
	// Mistyped, if set, picks out errors that the caller answers by sending the
	// statement again with other parameter types. They leave no trace in the
	// transaction.
	Mistyped func(error) bool
}

// counts reports whether err is an answer that the transaction depends on.
func (s *Statement) counts(err error) bool {
	return Verdict(err) && (s.Mistyped == nil || !s.Mistyped(err))
}

func (t *Txn) requestOptions(s *Statement) wire.RequestOptions {
	return wire.RequestOptions{Priority: s.Priority, RequestTag: s.Tag, TransactionTag: t.options.Tag}
}

// number returns the seqno of a new request for s. Resends keep it.
func (t *Txn) number(s *Statement) int64 {
	if !t.options.writes() {
		return 0
	}
	t.sealed = s.Last
	t.seqno++
	return t.seqno
}

func (t *Txn) request(s *Statement, seqno int64) wire.Execute {
	return wire.Execute{
		Session:   t.lease.Session(),
		Selector:  t.selector(),
		Statement: s.Statement,
		Mode:      s.Mode,
		Seqno:     seqno,
		Options:   t.requestOptions(s),
		Last:      s.Last,
		Rare:      s.Rare,
	}
}

// execute calls send, which sends s, inside the attempt.
func (t *Txn) execute(ctx context.Context, s *Statement, send func() error) error {
	if t.id == nil && t.options.ExplicitBegin && t.options.Mode != SingleUse {
		if err := t.begin(ctx, nil); err != nil {
			return err
		}
	}
	err := send()
	if err != nil && t.id == nil && t.options.Mode == ReadWrite && !t.options.Autocommit && s.counts(err) {
		// A failed statement begins nothing, yet its error may reveal data, such
		// as that a key exists. So it must fail inside the transaction.
		if err = t.begin(ctx, nil); err == nil {
			err = send()
		}
	}
	switch {
	case err == nil:
		t.succeeded = t.succeeded || s.DML && s.Mode != spannerpb.ExecuteSqlRequest_PLAN
	case s.DML && !Verdict(err) && !endsAttempt(err):
		// The statement may have run, or may yet. Only a rollback makes its
		// failure true.
		t.abandon()
	}
	return err
}

// unary sends s in a call with one reply.
func (t *Txn) unary(ctx context.Context, s *Statement) (h wire.Header, err error) {
	request := t.request(s, t.number(s))
	if h, err = t.invoke(ctx, t.call(spannerpb.Spanner_ExecuteSql_FullMethodName), &request); err != nil {
		return h, err
	}
	if err := t.observe(&h); err != nil {
		return h, err
	}
	return h, t.checkBegun()
}

func (t *Txn) invoke(ctx context.Context, call rpc.Call, request *wire.Execute) (h wire.Header, err error) {
	var reply rpc.Bytes
	if err = call.Invoke(ctx, &t.lease, request, &reply); err == nil {
		err = h.ParseResultSet(reply)
	}
	return h, err
}

// A cursor is one streaming call of a statement.
type cursor struct {
	stream.Reader
	txn       *Txn
	statement *Statement
	seqno     int64
	bound     []byte
}

func (c *cursor) open(ctx context.Context, t *Txn, s *Statement) error {
	c.txn, c.statement, c.seqno = t, s, t.number(s)
	err := c.Open(ctx, stream.Options{
		Call:               t.call(spannerpb.Spanner_ExecuteStreamingSql_FullMethodName),
		Router:             &t.lease,
		Source:             c,
		Eager:              s.Eager,
		NoResumeAfterReset: t.options.Mode == PartitionedDML,
	})
	if err == nil {
		if err = t.checkBegun(); err != nil {
			c.Close()
		}
	}
	return err
}

// Request implements stream.Source.
func (c *cursor) Request(token []byte) rpc.Request {
	request := c.txn.request(c.statement, c.seqno)
	request.ResumeToken = token
	if c.txn.options.Mode == SingleUse {
		// A resume repeats the bound that it began with.
		if c.bound == nil {
			c.bound = request.Selector.SingleUse
		}
		request.Selector.SingleUse = c.bound
	}
	return &request
}

// Observe implements stream.Source.
func (c *cursor) Observe(h *wire.Header) error { return c.txn.observe(h) }

// Waiting implements stream.Source.
func (c *cursor) Waiting(start bool) { c.txn.waiting(start) }

// A Description is what Spanner says of a statement without running it.
type Description struct {
	Columns *stream.Columns
	// Params holds the parameters whose types the request left open.
	Params *stream.Columns
}

// Describe plans s. It leaves no trace in the journal, even if it fails.
func (t *Txn) Describe(ctx context.Context, s wire.Statement) (d Description, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	plan := &Statement{Statement: s, Mode: spannerpb.ExecuteSqlRequest_PLAN}
	var h wire.Header
	err = t.run(ctx, func() (err error) {
		h, err = t.unary(ctx, plan)
		return err
	})
	if err != nil {
		return d, err
	}
	return description(&h)
}

func description(h *wire.Header) (d Description, err error) {
	if d.Columns, err = stream.ColumnsOf(h.RowType); err == nil {
		d.Params, err = stream.ColumnsOf(h.Parameters)
	}
	return d, err
}
