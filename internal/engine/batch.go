package engine

import (
	"context"
	"slices"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/errmap"
)

// A batch holds statements back, to send them together.
type batch struct {
	ddl bool
	// automatic says that auto_batch_dml opened it, not START BATCH.
	automatic bool
	settings  *Settings // of its first statement

	length int
	writes []*write
	schema []*Statement
}

var (
	errBatchOpen = errmap.New(errmap.ErrPrecondition, "a batch is open, and cannot take this statement: end it with RUN BATCH or ABORT BATCH first")
	errNoBatch   = errmap.New(errmap.ErrPrecondition,
		"no batch is open: one that START BATCH opened ends when its connection returns to the pool, so use BeginTx or db.Conn")
	errBatchDropped = errmap.New(errmap.ErrPrecondition, "the statement did not run: its batch was dropped, or failed before it")
)

// InBatch reports whether START BATCH has opened a batch.
func (c *Conn) InBatch() bool { return c.batch != nil && !c.batch.automatic }

func (c *Conn) startBatch(ctx context.Context, ddl bool) error {
	switch {
	case ddl && c.tx != nil:
		return errSchemaInTransaction
	case c.tx != nil && c.readOnly():
		return errReadOnly
	}
	err := c.flush(ctx)
	if err == nil {
		c.batch = &batch{ddl: ddl}
	}
	return err
}

// holdsBack reports whether a DML statement joins a batch.
func (c *Conn) holdsBack(s *Settings, statement *Statement) bool {
	if statement.Returning || s.Mode != spannerpb.ExecuteSqlRequest_NORMAL {
		return false
	}
	if c.InBatch() {
		return !c.batch.ddl
	}
	return s.AutoBatchDML && c.tx != nil && c.tx.kind != implicit && c.tx.failed == nil
}

func (c *Conn) holdBack(s *scope, call Call) (Result, error) {
	if b := c.batch; b != nil && b.automatic && (b.settings.StatementTag != s.StatementTag || b.settings.Priority != s.Priority) {
		if err := c.flush(s.ctx); err != nil {
			return Result{}, err
		}
	}
	if c.batch == nil {
		c.started()
		c.batch = &batch{automatic: true}
	}
	b := c.batch
	if b.length == 0 {
		b.settings = s.Settings
	}
	first := len(b.writes)
	b.writes = c.expand(b.writes, call, b.length)
	b.length++
	for _, w := range b.writes[first:] {
		w.detach()
		w.waiting = c
	}
	return Result{writes: slices.Clone(b.writes[first:])}, nil
}

// flush readies the connection for a statement that joins no batch.
func (c *Conn) flush(ctx context.Context) error {
	switch {
	case c.tx != nil && c.tx.failed != nil:
		return c.tx.failed
	case c.batch == nil:
		return nil
	case !c.batch.automatic:
		return errBatchOpen
	}
	_, err := c.runBatch(ctx)
	if err != nil {
		c.tx.failed = errmap.From(err).Explain("an earlier statement failed in its automatic batch, so the transaction can only be rolled back")
	}
	return c.tx.failed
}

func (c *Conn) dropBatch(cause error) {
	if c.batch != nil {
		for _, w := range c.batch.writes {
			w.settle(nil, cause)
		}
		c.batch = nil
	}
}

// runBatch sends the open batch, and closes it whatever comes of that.
func (c *Conn) runBatch(ctx context.Context) (Result, error) {
	b := c.batch
	c.batch = nil
	switch {
	case len(b.schema) > 0:
		return c.changeSchema(ctx, b.schema)
	case len(b.writes) == 0:
		return Result{}, nil
	}
	if b.automatic {
		// The call that sends it is another statement, with settings of its own.
		return c.runWrites(ctx, b.settings, b.writes)
	}
	settings, err := b.settings.with(optionsOf(ctx)...)
	if err != nil {
		return Result{}, batchFailure(b.writes, len(b.writes), true, err)
	}
	return c.runWrites(ctx, settings, b.writes)
}

// ExecuteBatch sends DML that returns no rows as one batch, or DDL as one
// operation, and returns the DML's row counts. Outside a transaction the DML
// is all or nothing. An *errmap.BatchError says which statement failed.
func (c *Conn) ExecuteBatch(ctx context.Context, calls []Call) ([]int64, error) {
	if calls[0].Statement.ChangesSchema() {
		_, err := c.schemaStatements(ctx, calls)
		return nil, err
	}
	result, err := c.writeAll(ctx, calls)
	if err != nil {
		return nil, err
	}
	return counts(result.writes, len(calls)), nil
}

func (c *Conn) writeAll(ctx context.Context, calls []Call) (Result, error) {
	if err := c.flush(ctx); err != nil {
		return Result{}, err
	}
	settings, err := c.takeSettings(ctx)
	if err != nil {
		return Result{}, err
	}
	var writes []*write
	for i, call := range calls {
		writes = c.expand(writes, call, i)
	}
	return c.runWrites(ctx, settings, writes)
}

func (c *Conn) runWrites(ctx context.Context, settings *Settings, writes []*write) (_ Result, err error) {
	s := c.scope(ctx, settings, "BATCH", "")
	s.limitStatement(false)
	done, alone := 0, c.tx == nil
	switch {
	case alone:
		err = c.autocommit(&s, true, func() (err error) {
			done, err = c.update(&s, writes, true)
			return err
		})
	case c.readOnly():
		err = errReadOnly
	default:
		done, err = c.updateWhole(&s, writes)
	}
	if s.leave(err) != nil {
		return Result{}, batchFailure(writes, done, alone || c.tx.kind == implicit || c.tx.txn.Ended(), err)
	}
	if s.Report != nil {
		s.Report.Counts = counts(writes, writes[len(writes)-1].index+1)
	}
	return Result{writes: writes}, nil
}

// updateWhole is update that leaves no part of a split statement behind.
func (c *Conn) updateWhole(s *scope, writes []*write) (done int, err error) {
	t := c.started()
	before := t.Mark()
	if done, err = c.update(s, writes, false); err == nil || done == len(writes) {
		return done, err
	}
	whole := slices.IndexFunc(writes, func(w *write) bool { return w.index == writes[done].index })
	if whole < done {
		_ = t.RollbackTo(before.After(whole)) // it fails only if the transaction has ended
	}
	return whole, err
}

// batchFailure settles the writes of a batch that failed after done of them.
func batchFailure(writes []*write, done int, atomic bool, err error) error {
	if done == len(writes) {
		for _, w := range writes {
			w.settle(nil, err)
		}
		return err // it is the commit's
	}
	index := writes[done].index
	failure := &errmap.BatchError{Index: index, Applied: index, Counts: counts(writes[:done], index+1)[:index], Err: err}
	undone := writes[done:]
	if atomic {
		failure.Applied, undone = 0, writes
	}
	for _, w := range undone {
		w.settle(nil, errBatchDropped)
	}
	writes[done].err = err
	return failure
}

// counts returns the row counts of n statements, whose writes have succeeded.
func counts(writes []*write, n int) []int64 {
	counts := make([]int64, n)
	for _, w := range writes {
		counts[w.index] += w.outcome.Count()
	}
	return counts
}
