package engine

import (
	"cmp"
	"context"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/pooladapter"
)

// A transaction is a connection's open transaction.
type transaction struct {
	txn *txn.Txn
	// started is false until the first statement, so that SET TRANSACTION can shape it.
	started  bool
	settings *Settings // those that it began, and later started, with
	before   state
	began    time.Time
	// ctx bounds work that has no context of its own.
	ctx        context.Context
	kind       transactionKind
	savepoints []savepoint
	// failed is why only a rollback may follow: a statement that was reported
	// as done has not run.
	failed error
}

type transactionKind uint8

const (
	bySQL    transactionKind = iota // BEGIN
	byAPI                           // only the API may end it
	implicit                        // it lasts for one call
)

// A Rerun links the runs of a function that is run again after a conflict.
type Rerun struct {
	txn.Attempts
	began time.Time
	// Finished says that Commit was called in the latest run, and Outcome what it returned.
	Finished bool
	Outcome  error
}

var (
	errNested        = errmap.New(errmap.ErrTransactionState, "a transaction is already open; use a savepoint to nest one").WithState("25001")
	errNoTransaction = errmap.New(errmap.ErrTransactionState,
		"no transaction is open: one that BEGIN started ends when its connection returns to the pool, so use BeginTx or db.Conn").WithState("25P01")
	errReadOnly = errmap.New(errmap.ErrTransactionState, "cannot write in a read-only transaction").WithState("25006")
)

// InTransaction reports whether a transaction is open.
func (c *Conn) InTransaction() bool { return c.tx != nil }

// Begin opens a transaction, at no cost. The options of ctx, and then the
// given ones, last as SET LOCAL does.
func (c *Conn) Begin(ctx context.Context, options ...Option) error {
	return c.begin(ctx, bySQL, options)
}

// BeginOwned is Begin for a transaction that the statements COMMIT and
// ROLLBACK cannot end, and that ctx bounds.
func (c *Conn) BeginOwned(ctx context.Context, options ...Option) error {
	return c.begin(ctx, byAPI, options)
}

func (c *Conn) begin(ctx context.Context, kind transactionKind, options []Option) error {
	if c.tx != nil {
		return errNested
	}
	if c.batch != nil {
		return errBatchOpen
	}
	statementTag := c.next.statement
	c.next.statement = ""
	settings, err := c.settingsFor(ctx)
	c.next.statement = statementTag
	if err == nil {
		settings, err = settings.with(options...)
	}
	if err != nil {
		return err
	}
	if kind != byAPI {
		ctx = context.WithoutCancel(ctx)
	}
	c.open(&transaction{txn: txn.Announce(&c.db.env), ctx: ctx, kind: kind, began: time.Now()}, settings)
	if r := settings.Rerun; r != nil {
		r.began = cmp.Or(r.began, c.tx.began)
		c.tx.began = r.began
	}
	return nil
}

func (c *Conn) open(tx *transaction, settings *Settings) {
	tx.before, tx.settings = c.state, settings
	c.tx, c.current, c.next.transaction = tx, settings, ""
}

// readOnly reports whether the open transaction is read-only.
func (c *Conn) readOnly() bool {
	if c.tx.started {
		return c.tx.settings.ReadOnly
	}
	return c.current.ReadOnly
}

// started returns the open transaction, whose nature is fixed from here on.
func (c *Conn) started() *txn.Txn {
	if tx := c.tx; !tx.started {
		options := c.db.transactionOptions(c.current)
		if r := c.current.Rerun; r != nil {
			options.Attempts, options.Replay = &r.Attempts, false
		}
		tx.txn.Configure(options)
		tx.started, tx.settings = true, c.current
	}
	return c.tx.txn
}

// transactionOptions are those of a transaction of several statements.
func (d *Database) transactionOptions(s *Settings) txn.Options {
	if !s.ReadOnly {
		return d.writeOptions(s)
	}
	staleness := s.Staleness
	switch {
	case staleness.Bound == dsn.MinReadTimestamp && staleness.Time.After(time.Now()):
		staleness.Bound = dsn.ReadTimestamp
	case staleness.Bound == dsn.MinReadTimestamp, staleness.Bound == dsn.MaxStaleness:
		// Spanner takes these bounds for one query only. A strong read is within them.
		staleness = dsn.Staleness{}
	}
	return txn.Options{Mode: txn.ReadOnly, Staleness: staleness, ExplicitBegin: s.ExplicitBegin, Replay: true}
}

func (d *Database) writeOptions(s *Settings) txn.Options {
	return txn.Options{
		Mode:                     txn.ReadWrite,
		Use:                      pooladapter.ReadWrite,
		Isolation:                cmp.Or(s.IsolationLevel, d.traits().isolation),
		LockMode:                 s.ReadLockMode,
		Tag:                      s.TransactionTag,
		ExcludeFromChangeStreams: s.ExcludeFromChangeStreams,
		ExplicitBegin:            s.ExplicitBegin,
		Replay:                   !s.DisableAbortRetry,
	}
}

func (s *Settings) commitOptions() txn.CommitOptions {
	return txn.CommitOptions{Priority: cmp.Or(s.CommitPriority, s.Priority), MaxDelay: s.MaxCommitDelay, Stats: s.ReturnCommitStats}
}

// Commit runs the batch that is open, if one is, and ends the transaction.
func (c *Conn) Commit(ctx context.Context) error {
	if c.tx == nil {
		return errNoTransaction
	}
	s := c.scope(ctx, c.current, "COMMIT", "")
	err := c.tx.failed
	if err == nil && c.batch != nil {
		if _, err = c.runBatch(s.ctx); err != nil {
			err = errmap.From(err).Explain("the transaction was rolled back, because a batched statement failed")
		}
	}
	if err == nil {
		var reply *spannerpb.CommitResponse
		reply, err = c.tx.txn.Commit(s.ctx, s.commitOptions())
		c.committed(s.Settings, reply)
	}
	if r := s.Rerun; r != nil {
		r.Finished, r.Outcome = true, err
	}
	c.end(s.ctx, err == nil)
	return s.leave(err)
}

func (c *Conn) committed(s *Settings, reply *spannerpb.CommitResponse) {
	if c.last.commit = reply; reply != nil && s.Report != nil {
		s.Report.CommitTimestamp = reply.GetCommitTimestamp().AsTime()
		s.Report.MutationCount = reply.GetCommitStats().GetMutationCount()
	}
}

// Rollback ends the transaction. Spanner is told even if ctx has ended.
func (c *Conn) Rollback(ctx context.Context) error {
	if c.tx == nil {
		return errNoTransaction
	}
	ctx, span := c.db.tracer.Start(ctx, "ROLLBACK", "")
	c.end(ctx, false)
	span.End(nil)
	return nil
}

func (c *Conn) end(ctx context.Context, committed bool) {
	if !committed {
		c.tx.txn.Rollback(ctx)
		if c.batch != nil && !c.batch.ddl {
			c.dropBatch(errBatchDropped)
		}
		c.restore(c.tx.before)
	}
	c.tx, c.current = nil, c.session
}
