package txn

import (
	"context"
	"errors"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/zeebo/xxh3"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/wire"
)

// Update runs DML statements that return no rows, in order and in as few calls
// as fit. It stops at the first failure, and returns the outcomes of the
// statements before it. Several statements share the options of the first.
func (t *Txn) Update(ctx context.Context, statements []Statement) ([]*Outcome, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	outcomes := make([]*Outcome, len(statements))
	for i := range statements {
		outcomes[i] = &Outcome{statement: statements[i]}
	}
	done := 0
	for done < len(outcomes) {
		var n int
		err := t.run(ctx, func() (err error) {
			n, err = t.update(ctx, outcomes[done:done+batchLength(outcomes[done:])])
			return err
		})
		if err != nil && !Verdict(err) {
			n = 0 // the attempt that ran them is gone
		}
		for _, o := range outcomes[done : done+n] {
			o.statement.Last = false
			t.journal = append(t.journal, o)
		}
		if done += n; err != nil {
			t.recordFailure(&outcomes[done].statement, err)
			return outcomes[:done], err
		}
	}
	return outcomes, nil
}

// maxBatchBytes keeps a batch under Spanner's limit of 10 MiB for a request,
// and maxBatchLength its reply too.
const (
	maxBatchBytes  = 8 << 20
	maxBatchLength = 10_000
)

// batchLength returns how many of the leading outcomes fit in one call.
func batchLength(outcomes []*Outcome) int {
	size := 0
	for i, o := range outcomes {
		size += o.statement.Size()
		if i > 0 && (size > maxBatchBytes || i == maxBatchLength || !o.batchable() || !outcomes[0].batchable()) {
			return i
		}
	}
	return len(outcomes)
}

// update makes one call and stores the counts of the n statements that succeeded.
func (t *Txn) update(ctx context.Context, outcomes []*Outcome) (n int, err error) {
	first := &outcomes[0].statement
	err = t.execute(ctx, first, func() (err error) {
		if n = 0; len(outcomes) > 1 {
			n, err = t.batch(ctx, outcomes)
			return err
		}
		h, err := t.unary(ctx, first)
		if err == nil {
			if err = outcomes[0].setStats(h.Stats); err == nil {
				n = 1
			}
		}
		return err
	})
	return n, err
}

func (t *Txn) batch(ctx context.Context, outcomes []*Outcome) (int, error) {
	last := &outcomes[len(outcomes)-1].statement
	request := wire.Batch{
		Session:    t.lease.Session(),
		Selector:   t.selector(),
		Statements: make([]*wire.Statement, len(outcomes)),
		Seqno:      t.number(last),
		Options:    t.requestOptions(&outcomes[0].statement),
		Last:       last.Last,
	}
	for i, o := range outcomes {
		request.Statements[i] = &o.statement.Statement
	}
	var encoded rpc.Bytes
	call := t.call(spannerpb.Spanner_ExecuteBatchDml_FullMethodName)
	if err := call.Invoke(ctx, &t.lease, &request, &encoded); err != nil {
		return 0, err
	}

	var reply wire.BatchReply
	var failure spb.Status
	if reply.Parse(encoded) != nil || proto.Unmarshal(reply.Status, &failure) != nil {
		return 0, wire.ErrMalformed
	}
	n := len(reply.Results)
	if n > len(outcomes) || n < len(outcomes) && failure.GetCode() == 0 {
		return 0, wire.ErrMalformed
	}
	for i := range reply.Results {
		if err := errors.Join(t.observe(&reply.Results[i]), t.checkBegun(), outcomes[i].setStats(reply.Results[i].Stats)); err != nil {
			return 0, err
		}
		t.succeeded = true
	}
	if err := t.observeToken(reply.Token); err != nil || failure.GetCode() == 0 {
		return n, err
	}
	// A failure, even an abort, arrives inside a reply that says OK.
	e := errmap.From(status.ErrorProto(&failure))
	e.RequestID = call.RequestID()
	return min(n, len(outcomes)-1), e
}

// Returning runs a DML statement that returns rows, and reads them all: its
// count, its token and perhaps its error come last. Spanner's limits on one
// statement bound their size.
func (t *Txn) Returning(ctx context.Context, s *Statement) (_ *Outcome, rows []byte, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := &Outcome{statement: *s, complete: true}
	err = t.run(ctx, func() (err error) {
		rows, err = t.returning(ctx, o, nil)
		return err
	})
	if err != nil {
		t.recordFailure(s, err)
		return nil, nil, err
	}
	o.sum, o.statement.Last = xxh3.Hash128(rows), false
	t.journal = append(t.journal, o)
	return o, rows, nil
}

var errRowsLost = errmap.New(errmap.ErrSerialization, "the rows that a statement returned were lost with its reply; run the transaction again")

// returning sends the statement of o, fills in o, and appends the rows to b.
func (t *Txn) returning(ctx context.Context, o *Outcome, b []byte) (rows []byte, err error) {
	s := &o.statement
	err = t.execute(ctx, s, func() (err error) {
		var c cursor
		if err := c.open(ctx, t, s); err != nil {
			return err
		}
		defer c.Close()
		if rows, o.rows, err = c.Gather(b); err != nil {
			return err
		}
		o.columns = c.Columns()
		if err := o.setStats(c.Stats()); err != nil {
			return err
		}
		if c.Call().Attempts() > 1 && o.rows < o.count {
			// A server may answer a repeated request with the count alone.
			t.abandon()
			return errRowsLost
		}
		return nil
	})
	return rows, err
}
