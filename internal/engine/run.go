package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/value"
)

// Results are those of a script, one for each statement.
type Results struct {
	ready []Result

	// A script of queries runs each when its result is asked for.
	conn    *Conn
	ctx     context.Context
	pending []*Statement
	args    []value.Arg
}

// More reports whether a result is left.
func (r *Results) More() bool { return len(r.ready)+len(r.pending) > 0 }

// Next returns the next result. Close its rows before asking for another.
func (r *Results) Next() (result Result, err error) {
	if len(r.ready) > 0 {
		result, r.ready = r.ready[0], r.ready[1:]
		return result, nil
	}
	call := Call{Statement: r.pending[0], Args: r.args}
	r.pending = r.pending[1:]
	if result, err = r.conn.Execute(r.ctx, call); err != nil {
		r.pending = nil
	}
	return result, err
}

// Run runs a script. One of nothing but queries is streamed. In any other,
// each run of DML and queries is all or nothing, each run of DDL is one
// operation, and rows are held in memory until the end. An *errmap.BatchError
// says which statement failed, and how many remain in effect.
func (c *Conn) Run(ctx context.Context, script *Script, args []value.Arg) (*Results, error) {
	if !slices.ContainsFunc(script.Statements, func(s *Statement) bool { return s.Kind != sqltext.Query }) {
		return &Results{conn: c, ctx: ctx, pending: script.Statements, args: cloneArgs(args)}, nil
	}
	calls := make([]Call, len(script.Statements))
	for i, statement := range script.Statements {
		calls[i] = Call{Statement: statement, Args: args}
	}
	results := make([]Result, len(calls))
	tx, batch, durable := c.tx, c.batch, 0
	for start := 0; start < len(calls); {
		// The script may have opened a transaction or a batch of its own.
		ownTx, ownBatch := c.tx != nil && c.tx != tx, c.InBatch() && c.batch != batch
		if !ownTx && !ownBatch {
			durable = start
		}
		end := start + c.stretch(calls[start:])
		if err := c.runStretch(ctx, calls[start:end], results[start:end]); err != nil {
			if ownTx && c.tx != nil {
				c.end(ctx, false)
			} else if ownBatch {
				c.dropBatch(errBatchDropped)
			}
			return nil, scriptFailure(err, start, durable)
		}
		start = end
	}
	return &Results{ready: results}, nil
}

// scriptFailure places the error of the stretch at start in its script.
func scriptFailure(err error, start, durable int) error {
	if errors.Is(err, errmap.ErrOutcomeUnknown) {
		return err
	}
	failure := errmap.BatchError{Index: start, Applied: durable, Err: err}
	if inner, ok := errors.AsType[*errmap.BatchError](err); ok {
		failure.Index, failure.Err = start+inner.Index, inner.Err
		if durable == start {
			failure.Applied += inner.Applied
		}
	}
	return &failure
}

// stretch returns how many of the leading calls succeed or fail together.
func (c *Conn) stretch(calls []Call) int {
	belongs := func(s *Statement) bool {
		switch s.Command.Op {
		case sqltext.OpSet, sqltext.OpReset, sqltext.OpShow:
			return true
		}
		return s.Kind == sqltext.DML || s.Kind == sqltext.Query
	}
	switch first := calls[0].Statement; {
	case c.InBatch():
		return 1
	case first.ChangesSchema():
		belongs = func(s *Statement) bool { return s.Kind == sqltext.DDL }
	case first.Kind == sqltext.Client:
		// It may be a setting of the transaction that follows.
		return 1
	}
	return 1 + leading(calls[1:], belongs)
}

func leading(calls []Call, belongs func(*Statement) bool) int {
	n := 0
	for n < len(calls) && belongs(calls[n].Statement) {
		n++
	}
	return n
}

func (c *Conn) runStretch(ctx context.Context, calls []Call, results []Result) (err error) {
	if calls[0].Statement.ChangesSchema() {
		results[0], err = c.schemaStatements(ctx, calls)
		for i := range results {
			results[i] = results[0]
		}
		return err
	}
	settings, err := c.settingsFor(ctx)
	if err != nil {
		return err
	}
	writes := slices.ContainsFunc(calls, func(call Call) bool { return call.Statement.Kind == sqltext.DML })
	if partitioned := c.tx == nil && settings.PartitionedDML; len(calls) == 1 || !writes || partitioned {
		return c.runEach(ctx, calls, results, false)
	}
	s := c.scope(ctx, settings, "TRANSACTION", "")
	err = c.atomically(&s, false, func() error { return c.runEach(s.ctx, calls, results, true) })
	if failure, ok := errors.AsType[*errmap.BatchError](err); ok {
		failure.Applied = 0
	}
	return s.leave(err)
}

// runEach runs calls in turn. If batched, consecutive DML is one call.
func (c *Conn) runEach(ctx context.Context, calls []Call, results []Result, batched bool) (err error) {
	for i, n := 0, 0; i < len(calls); i += n {
		if n = leading(calls[i:], func(s *Statement) bool { return batched && s.Batchable() }); n > 1 {
			var all Result
			all, err = c.writeAll(ctx, calls[i:i+n])
			clear(results[i : i+n])
			for _, w := range all.writes {
				results[i+w.index].writes = append(results[i+w.index].writes, w)
			}
		} else {
			n = 1
			if results[i], err = c.Execute(ctx, calls[i]); err == nil && results[i].Rows != nil {
				results[i].Rows, err = results[i].Rows.buffered()
			}
		}
		if err != nil {
			if calls[i].Statement.Kind == sqltext.Client {
				err = withoutIndex(err)
			}
			return scriptFailure(err, i, i)
		}
	}
	return nil
}

// withoutIndex keeps the account of RUN BATCH from being taken for that of the
// script around it.
func withoutIndex(err error) error {
	if batch, ok := errors.AsType[*errmap.BatchError](err); ok {
		return errmap.From(batch.Err).Explain("statement %d of the batch failed, and %d of them remain applied", batch.Index+1, batch.Applied)
	}
	return err
}
