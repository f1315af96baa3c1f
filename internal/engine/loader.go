package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/txn"
)

// A loader commits chunks in parallel. Only rowLimit is shared with its workers.
type loader struct {
	*Copier
	ctx context.Context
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

func (l *loader) run() (int64, error) {
	// No commit goes on after Copy, even if the source panics.
	defer l.collect(0)
	l.rowLimit.Store(int64(max(chunkCells/len(l.Columns), 1)))
	var next chunk
	for row, err := range l.Rows {
		if err == nil {
			l.account.Read++
			err = next.add(row, l.columns)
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
	if err := cmp.Or(l.account.Err, rpc.Ended(l.ctx, nil)); err != nil {
		return err
	}
	full := *next
	*next = chunk{Start: full.End, End: full.End, encoded: make([]byte, 0, len(full.encoded)*9/8)}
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
	s := scope{ctx: l.ctx, Settings: l.settings}
	s.limitStatement(false)
	s.limit(time.Now(), s.TransactionTimeout, errTransactionTimeout)
	mutations := l.mutations(k)
	_, err := l.db.transact(s.ctx, s.Settings, true, func(t *txn.Txn) error { return t.Buffer(mutations) })
	return s.leave(err)
}
