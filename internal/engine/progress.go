package engine

import (
	"context"
	"errors"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// progress follows a script, to tell what remains of it after a failure.
type progress struct {
	conn *Conn
	// These were open before the script.
	tx    *transaction
	batch *batch

	// These describe the moment before the current stretch.
	inOuter, ownTx, ownBatch bool
	// durable is the number of leading statements that its failure leaves in effect.
	durable int
	// held has the index of each statement in the script's own batch.
	held []int
}

// reach notes that the stretch at start comes next.
func (p *progress) reach(start int, first *Statement) {
	c := p.conn
	p.inOuter = c.tx != nil && c.tx == p.tx
	p.ownTx, p.ownBatch = c.tx != nil && !p.inOuter, c.InBatch() && c.batch != p.batch
	if !p.ownTx && !p.ownBatch {
		p.durable = start
	}
	if !p.ownBatch {
		p.held = nil
	} else if first.Batchable() || first.ChangesSchema() {
		p.held = append(p.held, start)
	}
}

// fail ends what the script opened, and gives the account of the stretch from
// start to end.
func (p *progress) fail(ctx context.Context, err error, calls []Call, start, end int) error {
	c, op := p.conn, calls[start].Statement.Command.Op
	lost := p.ownTx || p.inOuter && (c.tx == nil || c.tx.txn.Ended())
	if p.ownTx && c.tx != nil {
		c.end(ctx, false)
	} else if p.ownBatch {
		c.dropBatch(errBatchDropped)
	}
	if p.inOuter && lost {
		p.durable = 0
	}

	inner, indexed := errors.AsType[*errmap.BatchError](err)
	failure := locate(err, start, end)
	switch {
	case !indexed && (op == sqltext.OpCommit || op == sqltext.OpRunBatch):
		failure = locate(err, p.durable, end)
	case op == sqltext.OpRunBatch && inner.Index < len(p.held):
		failure.Index, failure.Applied = p.held[inner.Index], p.held[inner.Applied]
	case op == sqltext.OpRunBatch:
		// The batch holds statements from before the script.
		failure = locate(errmap.From(err).Explain("statement %d of the batch failed, and %d of them remain applied", inner.Index+1, inner.Applied), start, end)
	}
	if lost || !indexed || inner.Applied == 0 {
		failure.Applied = p.durable
	}
	if failure.Others+1 == len(calls) && errors.Is(err, errmap.ErrOutcomeUnknown) {
		return err
	}
	return failure
}

// locate places the error of the statements from start to end among others.
func locate(err error, start, end int) *errmap.BatchError {
	if inner, ok := errors.AsType[*errmap.BatchError](err); ok {
		return &errmap.BatchError{Index: start + inner.Index, Others: inner.Others, Applied: start + inner.Applied, Err: inner.Err}
	}
	return &errmap.BatchError{Index: start, Others: end - start - 1, Applied: start, Err: err}
}
