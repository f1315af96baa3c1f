package engine

import (
	"context"
	"slices"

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
	p := progress{conn: c, tx: c.tx, batch: c.batch}
	for start := 0; start < len(calls); {
		p.reach(start, calls[start].Statement)
		end := start + c.stretch(calls[start:])
		if err := c.runStretch(ctx, calls[start:end], results[start:end]); err != nil {
			return nil, p.fail(ctx, err, calls, start, end)
		}
		start = end
	}
	return &Results{ready: results}, nil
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
	if len(calls) == 1 {
		results[0], err = c.executeWhole(ctx, calls[0])
		return err
	}
	settings, err := c.settingsFor(ctx)
	if err != nil {
		return err
	}
	writes := slices.ContainsFunc(calls, func(call Call) bool { return call.Statement.Kind == sqltext.DML })
	if partitioned := c.tx == nil && settings.PartitionedDML; !writes || partitioned {
		return c.runEach(ctx, calls, results, false)
	}
	s := c.scope(ctx, settings, "TRANSACTION", "")
	if c.tx == nil {
		s.limitStatement(false)
	}
	return s.leave(c.atomically(&s, false, func() error { return c.runEach(s.ctx, calls, results, true) }))
}

// executeWhole is Execute that reads all the rows.
func (c *Conn) executeWhole(ctx context.Context, call Call) (Result, error) {
	result, err := c.Execute(ctx, call)
	if err == nil && result.Rows != nil {
		result.Rows, err = result.Rows.buffered()
	}
	return result, err
}

// runEach runs calls in turn. If atomic, consecutive DML is one call.
func (c *Conn) runEach(ctx context.Context, calls []Call, results []Result, atomic bool) (err error) {
	for i := 0; i < len(calls); {
		n := max(leading(calls[i:], func(s *Statement) bool { return atomic && s.Batchable() }), 1)
		if n > 1 {
			var all Result
			all, err = c.writeAll(ctx, calls[i:i+n])
			clear(results[i : i+n])
			for _, w := range all.writes {
				results[i+w.index].writes = append(results[i+w.index].writes, w)
			}
		} else {
			results[i], err = c.executeWhole(ctx, calls[i])
		}
		if err != nil {
			failure := locate(err, i, i+n)
			if failure.Applied = 0; !atomic {
				failure.Applied = i
			}
			return failure
		}
		i += n
	}
	return nil
}
