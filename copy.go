package spandrel

import (
	"context"
	"iter"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// CopyOptions say how [CopyFrom] loads rows.
type CopyOptions struct {
	// Upsert changes rows that exist, instead of failing.
	Upsert bool
	// Parallelism is the most commits in flight. Zero means 4.
	Parallelism int
	// Progress, if set, is told the number of rows stored so far after each
	// commit, on the caller's goroutine.
	Progress func(stored int64)
}

// CopyFrom loads any number of rows into a table in constant memory, and
// returns how many it stored. The source may reuse its slice, and ends the load
// by yielding an error. Options may be nil.
//
// The rows are committed in parallel batches, so the load is not atomic. Once
// it has begun reading, a failure is an [*errmap.CopyError], which says exactly
// which rows were stored. In a transaction, the rows are kept for its commit
// as [Apply] keeps them, and must fit in one: 80,000 values.
func CopyFrom(ctx context.Context, db Execer, table string, columns []string, rows iter.Seq2[[]any, error], options *CopyOptions) (stored int64, err error) {
	load := engine.Load{Op: wire.Insert, Table: table, Columns: columns}
	if options != nil {
		if load.Parallelism, load.Progress = options.Parallelism, options.Progress; options.Upsert {
			load.Op = wire.Upsert
		}
	}
	var copier *engine.Copier
	err = perform(ctx, db, "CopyFrom", func(ctx context.Context, c *engine.Conn, dialect dsn.Dialect) error {
		load.Rows = bindRows(rows, columns, dialect)
		copier, err = c.PrepareCopy(ctx, &load)
		return err
	})
	if err != nil {
		return 0, err
	}
	// The source runs outside Exec, which holds a lock that it may need, and
	// which database/sql would repeat if the source's error were ErrBadConn.
	return copier.Run(ctx, func(finish func(*engine.Conn) error) error {
		return perform(ctx, db, "CopyFrom", func(_ context.Context, c *engine.Conn, _ dsn.Dialect) error { return finish(c) })
	})
}

func bindRows(rows iter.Seq2[[]any, error], columns []string, dialect dsn.Dialect) iter.Seq2[[]value.Arg, error] {
	return func(yield func([]value.Arg, error) bool) {
		var args []value.Arg
		n := 0
		for row, err := range rows {
			if n++; err == nil {
				if args, err = bindRow(args[:0], row, columns, dialect); err != nil {
					err = errmap.From(err).Explain("row %d", n)
				}
			}
			if !yield(args, err) {
				return
			}
		}
	}
}
