package txn

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/wire"
)

// Rows is the result of a query. It goes on, unseen, in each new attempt.
type Rows struct {
	txn     *Txn
	ctx     context.Context
	outcome Outcome
	reader  *cursor
	first   cursor
	// hash covers the rows handed out. It is nil where no replay can follow.
	hash *xxh3.Hasher
	// cancel ends the context of a reader that a replay opened.
	cancel context.CancelFunc
	err    error
}

var hashers = sync.Pool{New: func() any { return xxh3.New() }}

// Query runs a query and waits for the start of its result. The context
// applies until the result is closed. A single-use transaction ends with it.
func (t *Txn) Query(ctx context.Context, s *Statement) (*Rows, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := &Rows{txn: t, ctx: ctx, outcome: Outcome{statement: *s}}
	r.reader = &r.first
	s = &r.outcome.statement
	err := t.run(ctx, func() error {
		return t.execute(ctx, s, func() error { return r.reader.open(ctx, t, s) })
	})
	if err != nil {
		t.recordFailure(s, err)
		return nil, err
	}
	r.outcome.columns = r.reader.Columns()
	switch {
	case t.options.Mode == ReadWrite:
		t.journal = append(t.journal, &r.outcome)
	case r.reader.Complete():
		// Nothing is left to resume, so the session may serve another.
		if t.options.Mode == SingleUse {
			t.lease.Spare()
		}
		return r, nil
	}
	r.hash, r.outcome.open = hashers.Get().(*xxh3.Hasher), r
	t.open = append(t.open, r)
	return r, nil
}

// Columns describes the rows.
func (r *Rows) Columns() *stream.Columns { return r.outcome.columns }

// Stats returns the encoded ResultSetStats, once Next has returned io.EOF.
func (r *Rows) Stats() []byte { return r.reader.Stats() }

// Next returns the next row, or io.EOF. The cells are valid until the next
// call of Next or Close.
func (r *Rows) Next() ([]wire.Cell, error) {
	t := r.txn
	t.mu.Lock()
	defer t.mu.Unlock()
	for r.err == nil {
		row, err := r.reader.Next()
		if err != nil {
			r.stumble(err)
			continue
		}
		t.lease.Touch()
		if r.hash != nil {
			_, _ = r.hash.Write(r.reader.Raw()) // it cannot fail
			r.outcome.rows++
		}
		return row, nil
	}
	return nil, r.err
}

// stumble handles an error of the reader. Unless it sets r.err, a replay has
// put a new reader in its place.
func (r *Rows) stumble(err error) {
	t := r.txn
	switch {
	case errors.Is(err, io.EOF):
		// By its end, a result has brought its precommit token.
		r.outcome.complete, t.succeeded = true, t.succeeded || !t.stale
	case r.outcome.statement.Eager && endsAttempt(err):
		// A change stream cannot be read again at the same moment.
		t.lease.Lost(err)
	case Verdict(err):
		r.outcome.failure = errmap.From(err)
	case errors.Is(err, errDropped), endsAttempt(err):
		if errors.Is(err, errDropped) {
			err = nil
		} else {
			err = t.recover(r.ctx, err)
		}
		if err == nil {
			err = t.run(r.ctx, func() error { return nil })
		}
		if err == nil {
			return
		}
	}
	r.err = err
	r.detach()
}

// detach fixes what the caller has seen, and stops depending on the transaction.
func (r *Rows) detach() {
	t := r.txn
	r.reader.Stop(errEnded)
	if r.hash != nil {
		r.outcome.sum, r.outcome.open = r.hash.Sum128(), nil
		r.hash.Reset()
		hashers.Put(r.hash)
		r.hash = nil
		t.open = slices.DeleteFunc(t.open, func(other *Rows) bool { return other == r })
	}
	if r.cancel != nil {
		r.cancel()
	}
	if t.options.Mode == SingleUse {
		t.end(r.ctx, errEnded)
	}
}

// Close ends the query.
func (r *Rows) Close() {
	r.txn.mu.Lock()
	defer r.txn.mu.Unlock()
	r.detach()
	r.reader.Close()
	r.err, r.ctx = errEnded, context.Background()
}
