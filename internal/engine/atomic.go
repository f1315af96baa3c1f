package engine

import (
	"context"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/internal/txn"
)

// transact runs work in a read/write transaction of its own and commits it.
// After a conflict it starts over, unless replay lets the transaction do that.
func (d *Database) transact(ctx context.Context, s *Settings, replay bool, work func(*txn.Txn) error) (reply *spannerpb.CommitResponse, err error) {
	options := d.writeOptions(s)
	options.Autocommit, options.Replay, options.Attempts = true, replay, new(txn.Attempts)
	for again := true; again; again, err = options.Attempts.Again(ctx, err) {
		t := txn.New(&d.env, options)
		switch err = work(t); {
		case err != nil:
			t.Rollback(ctx)
		case s.AtLeastOnce && t.OnlyMutates():
			reply, err = t.CommitAtLeastOnce(ctx, s.commitOptions())
		default:
			reply, err = t.Commit(ctx, s.commitOptions())
		}
	}
	return reply, err
}

// autocommit runs work inside an implicit transaction. Work may run several
// times, and nothing that it yields may be handed out before autocommit returns.
func (c *Conn) autocommit(s *scope, replay bool, work func() error) error {
	if s.ReadOnly {
		return errReadOnly
	}
	tx := &transaction{ctx: s.ctx, kind: implicit, started: true, began: time.Now()}
	s.limit(tx.began, s.TransactionTimeout, errTransactionTimeout)
	c.open(tx, s.Settings)
	opened := c.state
	reply, err := c.db.transact(s.ctx, s.Settings, replay, func(t *txn.Txn) error {
		tx.txn, c.state = t, opened
		return work()
	})
	c.committed(s.Settings, reply)
	c.end(s.ctx, err == nil)
	return err
}

// atomically runs work, which makes several writes, so that it leaves all or none.
func (c *Conn) atomically(s *scope, replay bool, work func() error) error {
	if c.tx == nil {
		return c.autocommit(s, replay, work)
	}
	if c.tx.kind == implicit {
		return work() // a failure ends the transaction
	}
	if err := c.flush(s.ctx); err != nil {
		return err
	}
	before := c.savepoint("")
	err := work()
	if err == nil {
		err = c.flush(s.ctx)
	}
	if err != nil {
		_ = c.undo(before) // it fails only if the transaction has ended
	}
	return err
}
