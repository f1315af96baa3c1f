package txn

import (
	"slices"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/zeebo/xxh3"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/wire"
)

// An Outcome is an entry of the journal: a statement, and what the caller has
// seen of its result.
type Outcome struct {
	statement Statement

	columns  *stream.Columns // nil if the statement yielded no result
	rows     int64
	sum      xxh3.Uint128 // of those rows, once open is nil
	open     *Rows
	complete bool          // the end of the rows was seen
	failure  *errmap.Error // what was seen after them

	count int64
	stats []byte
	// counted says that the caller has asked for count. Until then a replay may
	// change it.
	counted bool

	// Pin, if set on an INSERT that returned rows, gives statements that insert
	// those same rows, since a plain replay would draw new keys. If Spanner
	// rejects them, Pin is called again with the error. It returns nil when it
	// has nothing (else) to offer.
	Pin func(rejected error) []wire.Statement
}

// Count returns the number of rows that a DML statement changed. From then on
// a replay must find the same number.
func (o *Outcome) Count() int64 {
	o.counted = true
	return o.count
}

// Columns describes the rows that the statement returned.
func (o *Outcome) Columns() *stream.Columns { return o.columns }

// Stats returns the encoded ResultSetStats of a DML statement.
func (o *Outcome) Stats() []byte { return o.stats }

func (o *Outcome) setStats(stats []byte) error {
	count, ok := wire.RowCount(stats)
	if !ok && o.statement.Mode != spannerpb.ExecuteSqlRequest_PLAN {
		return wire.ErrMalformed
	}
	o.count, o.stats = count, stats
	return nil
}

// batchable reports whether batch DML can carry the statement, which has no
// room for rows, a query mode or optimizer options.
func (o *Outcome) batchable() bool {
	s := &o.statement
	return s.DML && o.columns == nil && o.failure == nil && s.Mode == spannerpb.ExecuteSqlRequest_NORMAL && s.Rare == nil
}

func (t *Txn) recordFailure(s *Statement, err error) {
	if t.options.Mode == ReadWrite && t.err == nil && s.counts(err) {
		t.journal = append(t.journal, &Outcome{statement: *s, failure: errmap.From(err)})
	}
}

// Buffer keeps mutations for the Commit.
func (t *Txn) Buffer(mutations []wire.Mutation) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		t.mutations = append(t.mutations, mutations...)
		t.lease.Touch()
	}
	return t.err
}

// A Mark is a point in a transaction. The zero value is its start.
type Mark struct{ journal, mutations int }

// After returns the point that follows m by n statements.
func (m Mark) After(n int) Mark { return Mark{m.journal + n, m.mutations} }

// Mark returns the present point.
func (t *Txn) Mark() Mark {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Mark{len(t.journal), len(t.mutations)}
}

var errUndone = errmap.New(errmap.ErrTransactionState, "the query was undone by a rollback to an earlier savepoint")

// RollbackTo undoes the writes made since mark, which makes later marks void.
// Spanner has no savepoints, so undoing DML takes a new attempt. Reads made
// before the first undone statement stay in the journal and are checked again.
func (t *Txn) RollbackTo(mark Mark) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return t.err
	}
	t.mutations = t.mutations[:mark.mutations]
	write := slices.IndexFunc(t.journal[mark.journal:], func(o *Outcome) bool { return o.statement.DML })
	if write < 0 {
		return nil
	}
	keep := mark.journal + write
	for _, o := range t.journal[keep:] {
		if rows := o.open; rows != nil {
			rows.err = errUndone
			rows.detach()
		}
	}
	t.journal = slices.Delete(t.journal, keep, len(t.journal))
	t.abandon()
	return nil
}

// OnlyMutates reports whether the transaction holds mutations and no statement.
func (t *Txn) OnlyMutates() bool { return len(t.journal) == 0 && len(t.mutations) > 0 && t.id == nil }
