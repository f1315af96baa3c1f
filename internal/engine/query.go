package engine

import (
	"cmp"
	"context"
	"runtime"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pooladapter"
)

var (
	errPartitionedInWrite = errmap.New(errmap.ErrTransactionState, "a partitioned query cannot run in a read/write transaction")
	errOtherStaleness     = errmap.New(errmap.ErrTransactionState,
		"a query cannot read at another time than its transaction: give the staleness to BeginTx, with ReadOnly")
)

func (c *Conn) query(ctx context.Context, call Call) (*Rows, error) {
	statement := call.Statement
	// A migration looks at the schema while it collects DDL.
	if c.batch == nil || !c.batch.ddl {
		if err := c.flush(ctx); err != nil {
			return nil, err
		}
	}
	if statement.Locking && c.tx == nil {
		return c.lockingQuery(ctx, call)
	}
	r := new(Rows)
	var err error
	if r.scope, err = c.enter(ctx, statement.Verb, statement.SQL); err != nil {
		return nil, err
	}
	if err := c.openRows(r, call); err != nil {
		r.finish(err)
		return nil, err
	}
	return r, nil
}

func (c *Conn) openRows(r *Rows, call Call) error {
	s, statement := &r.scope, call.Statement
	writes := c.tx != nil && !c.readOnly()
	partitioned := statement.Partitioned || s.AutoPartition && !writes
	s.limitStatement(partitioned || statement.ChangeStream)

	var t *txn.Txn
	switch {
	case partitioned && writes:
		return errPartitionedInWrite
	case c.tx != nil:
		if t = c.started(); !c.satisfies(s.Staleness) {
			return errOtherStaleness
		}
	default:
		t = txn.New(&c.db.env, c.db.readOptions(s.Settings, statement, partitioned))
		t.Watch()
		r.own = t
	}

	request := s.template(writes)
	request.Eager = statement.ChangeStream
	b := c.bind(call)
	err := b.send(s.ctx, t, &request, func() (err error) {
		if partitioned {
			r.source, err = t.QueryPartitioned(s.ctx, &request, s.partitionOptions())
		} else {
			r.source, err = t.Query(s.ctx, &request)
		}
		return err
	})
	if err == nil && !writes {
		if c.last.read = t.ReadTimestamp(); s.Report != nil {
			s.Report.ReadTimestamp = c.last.read
		}
	}
	return err
}

// satisfies reports whether the reads of the open transaction are within a bound.
func (c *Conn) satisfies(bound dsn.Staleness) bool {
	// The connection's own staleness is for read-only work.
	own, strong := c.session.Staleness, true
	if c.readOnly() {
		own = c.tx.settings.Staleness
		strong = c.db.transactionOptions(c.tx.settings).Staleness.Bound == dsn.Strong
	}
	return bound == own || strong && bound.Bound != dsn.ExactStaleness && bound.Bound != dsn.ReadTimestamp
}

// readOptions are those of the transaction of one query.
func (d *Database) readOptions(s *Settings, statement *Statement, partitioned bool) txn.Options {
	switch {
	case partitioned:
		readOnly := *s
		readOnly.ReadOnly = true
		options := d.transactionOptions(&readOnly)
		options.Use = pooladapter.Partitioned
		return options
	case statement.ChangeStream:
		// Spanner reads a change stream only in a strong single-use transaction.
		return txn.Options{Use: pooladapter.Stream, Replay: true}
	}
	return txn.Options{Staleness: s.Staleness, Replay: true}
}

func (s *Settings) partitionOptions() txn.PartitionOptions {
	const minParallelism = 4
	return txn.PartitionOptions{
		MaxPartitions: s.MaxPartitions,
		Parallelism:   cmp.Or(s.MaxPartitionedParallelism, max(runtime.GOMAXPROCS(0), minParallelism)),
		DataBoost:     s.DataBoost,
	}
}

// lockingQuery runs a query that Spanner takes only in a read/write transaction.
func (c *Conn) lockingQuery(ctx context.Context, call Call) (rows *Rows, err error) {
	s, err := c.enter(ctx, "TRANSACTION", "")
	if err != nil {
		return nil, err
	}
	s.limitStatement(false)
	err = c.autocommit(&s, false, func() (err error) {
		if rows, err = c.query(s.ctx, call); err == nil {
			rows, err = rows.buffered()
		}
		return err
	})
	if s.leave(err) != nil {
		return nil, err
	}
	return rows, nil
}

// Aside runs a small query outside the open transaction, with its arguments in
// their natural types. A read/write transaction cannot read the information schema.
func (c *Conn) Aside(ctx context.Context, call Call) (*Rows, error) {
	s := c.scope(ctx, c.current, call.Statement.Verb, call.Statement.SQL)
	s.limitStatement(false)
	b := c.bind(call)
	params, err := b.encode()
	if err != nil {
		return nil, s.leave(err)
	}
	t, done := c.db.host(s.ctx, c.inHand())
	defer done()
	reader, err := t.Aside(s.ctx, wire.Statement{SQL: call.Statement.SQL, Params: params})
	if s.leave(err) != nil {
		return nil, err
	}
	return &Rows{source: reader}, nil
}
