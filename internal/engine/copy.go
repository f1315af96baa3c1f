package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// A Load is rows for one table.
type Load struct {
	Op      wire.Op
	Table   string
	Columns []string
	// Rows may reuse its slice. It and Progress run on the caller's goroutine.
	Rows iter.Seq2[[]value.Arg, error]
	// Parallelism is the most commits in flight. Zero means 4.
	Parallelism int
	// Progress, if set, is told the number of rows stored after each commit.
	Progress func(stored int64)
}

const (
	// Spanner's limits on one commit. Each index adds to the count of cells.
	maxCommitCells = 80_000
	maxCommitBytes = 100 << 20

	chunkCells         = 20_000
	chunkBytes         = 4 << 20
	defaultParallelism = 4
	// One mutation is sent twice, to begin the transaction, so keep them small.
	mutationRows = 100
)

// Copy stores rows and returns their number. Inside a transaction it keeps all
// of them for the commit, or none. Outside, it commits them in chunks, and
// after the first row any failure is an *errmap.CopyError.
func (c *Conn) Copy(ctx context.Context, load *Load) (stored int64, err error) {
	err = c.mutate(ctx, "COPY", func(s *scope) error {
		if len(load.Columns) == 0 {
			return errNoColumns
		}
		columns, err := c.ColumnTypes(s.ctx, load.Table, load.Columns)
		if err != nil {
			return err
		}
		if c.tx != nil {
			stored, err = load.buffer(c.started(), columns)
			return err
		}
		l := &loader{Load: load, db: c.db, scope: s, results: make(chan delivery)}
		stored, err = l.run(columns)
		return err
	})
	return stored, err
}

// A chunk is a run of encoded rows.
type chunk struct {
	errmap.RowRange
	encoded []byte
}

func (k *chunk) rows() int { return int(k.End - k.Start) }

func (k *chunk) add(row []value.Arg, columns *stream.Columns) (err error) {
	if k.encoded, err = appendRow(k.encoded, wire.RowField, row, columns); err != nil {
		return errmap.From(err).Explain("row %d", k.End+1)
	}
	k.End++
	return nil
}

// cut takes at most n rows off the front of k.
func (k *chunk) cut(n int) (front chunk) {
	n = min(n, k.rows())
	front.RowRange = errmap.RowRange{Start: k.Start, End: k.Start + int64(n)}
	front.encoded, k.encoded = wire.SplitRows(k.encoded, n)
	k.Start = front.End
	return front
}

func (l *Load) mutations(k chunk) (mutations []wire.Mutation) {
	for k.rows() > 0 {
		part := k.cut(mutationRows)
		mutations = append(mutations, wire.NewWrite(l.Op, l.Table, l.Columns, part.encoded, part.rows()))
	}
	return mutations
}

var errTooLargeForCommit = errmap.New(errmap.ErrLimit, "the rows exceed what one transaction can hold (80,000 values or 100 MiB): load them outside a transaction")

func (l *Load) buffer(t *txn.Txn, columns *stream.Columns) (int64, error) {
	var all chunk
	for row, err := range l.Rows {
		if err == nil {
			err = all.add(row, columns)
		}
		if err == nil && (all.rows()*len(row) > maxCommitCells || len(all.encoded) > maxCommitBytes) {
			err = errTooLargeForCommit
		}
		if err != nil {
			return 0, err
		}
	}
	if err := t.Buffer(l.mutations(all)); err != nil {
		return 0, err
	}
	return all.End, nil
}

// A loader commits chunks in parallel. Only rowLimit is shared with its workers.
type loader struct {
	*Load
	db    *Database
	scope *scope
	// rowLimit falls when Spanner finds a commit too large.
	rowLimit atomic.Int64

	results  chan delivery
	inFlight int
	account  errmap.CopyError
}

// A delivery is how a chunk ended: its rows before failed are stored, and
// those after it are not.
type delivery struct {
	errmap.RowRange
	failed errmap.RowRange
	err    error
}

func (l *loader) run(columns *stream.Columns) (int64, error) {
	// No commit goes on after Copy, even if the source panics.
	defer l.collect(0)
	l.rowLimit.Store(int64(max(chunkCells/len(l.Columns), 1)))
	var next chunk
	for row, err := range l.Rows {
		if err == nil {
			l.account.Read++
			err = next.add(row, columns)
		}
		if err == nil && (int64(next.rows()) >= l.rowLimit.Load() || len(next.encoded) >= chunkBytes) {
			err = l.dispatch(&next)
		}
		if err != nil {
			l.account.Err = cmp.Or(l.account.Err, err)
			break
		}
	}
	if l.account.Err == nil && next.rows() > 0 {
		l.account.Err = l.dispatch(&next)
	}
	l.collect(0)
	a := &l.account
	if a.Err == nil {
		return a.Stored, nil
	}
	if a.Read > next.Start {
		a.NotStored = append(a.NotStored, errmap.RowRange{Start: next.Start, End: a.Read})
	}
	slices.SortFunc(a.NotStored, func(x, y errmap.RowRange) int { return cmp.Compare(x.Start, y.Start) })
	slices.SortFunc(a.Unknown, func(x, y errmap.UnknownRange) int { return cmp.Compare(x.Start, y.Start) })
	return a.Stored, a
}

// dispatch starts committing next and empties it, unless the load must stop.
func (l *loader) dispatch(next *chunk) error {
	l.collect(max(cmp.Or(l.Parallelism, defaultParallelism), 1) - 1)
	if err := cmp.Or(l.account.Err, rpc.Ended(l.scope.ctx, nil)); err != nil {
		return err
	}
	full := *next
	*next = chunk{RowRange: errmap.RowRange{Start: full.End, End: full.End}, encoded: make([]byte, 0, len(full.encoded)*9/8)}
	l.inFlight++
	go func() { l.results <- l.deliver(full) }()
	return nil
}

// collect waits until at most n chunks are in flight. A commit in flight is
// left to finish after a failure, since cancelling it would hide its outcome.
func (l *loader) collect(n int) {
	for a := &l.account; l.inFlight > n; {
		d := <-l.results
		l.inFlight--
		a.Stored += d.failed.Start - d.Start
		a.Err = cmp.Or(a.Err, d.err)
		lost := errmap.RowRange{Start: d.failed.Start, End: d.End}
		if unknown, ok := errors.AsType[*errmap.OutcomeUnknownError](d.err); ok {
			a.Unknown = append(a.Unknown, errmap.UnknownRange{RowRange: d.failed, Outcome: unknown})
			lost.Start = d.failed.End
		}
		if lost.Start < lost.End {
			a.NotStored = append(a.NotStored, lost)
		}
		if l.Progress != nil && d.failed.Start > d.Start {
			l.Progress(a.Stored)
		}
	}
}

func (l *loader) deliver(k chunk) delivery {
	d := delivery{RowRange: k.RowRange, failed: errmap.RowRange{Start: k.End, End: k.End}}
	for k.rows() > 0 {
		rest := k
		part := rest.cut(int(l.rowLimit.Load()))
		switch err := l.commit(part); {
		case err == nil:
			k = rest
		case errors.Is(err, errmap.ErrLimit) && part.rows() > 1:
			l.rowLimit.Store(min(l.rowLimit.Load(), int64(part.rows()/2)))
		default:
			d.failed, d.err = part.RowRange, err
			return d
		}
	}
	return d
}

func (l *loader) commit(k chunk) error {
	s := scope{ctx: l.scope.ctx, Settings: l.scope.Settings}
	s.limitStatement(false)
	s.limit(time.Now(), s.TransactionTimeout, errTransactionTimeout)
	mutations := l.mutations(k)
	_, err := l.db.transact(s.ctx, s.Settings, true, func(t *txn.Txn) error { return t.Buffer(mutations) })
	return s.leave(err)
}
