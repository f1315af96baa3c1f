package txn

import (
	"context"
	"errors"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/wire"
)

// errChanged says that a replay saw something else than the caller did.
var errChanged = errors.New("result changed")

// replay runs the journal in the current attempt.
func (t *Txn) replay(ctx context.Context) error {
	journal := t.journal
	if t.options.Mode != ReadWrite {
		// Reads that have ended cannot matter to a transaction that only reads.
		for _, rows := range t.open {
			journal = append(journal, &rows.outcome)
		}
	}
	for len(journal) > 0 {
		var err error
		n := 1
		switch o := journal[0]; {
		case o.batchable():
			n = batchLength(journal)
			err = t.replayUpdates(ctx, journal[:n])
		case o.statement.DML && o.columns == nil:
			err = t.replayUpdates(ctx, journal[:1])
		case o.statement.DML:
			err = t.replayReturning(ctx, o)
		default:
			err = t.replayQuery(ctx, o)
		}
		switch {
		case errors.Is(err, errChanged), Verdict(err):
			return t.conflict(ctx, errmap.New(errmap.ErrSerialization,
				"the transaction was interrupted, and data that it had read has changed since; nothing was stored, so run it again (spandrel.RunTransaction does)"))
		case err != nil:
			if !endsAttempt(err) {
				t.abandon()
			}
			return err
		}
		journal = journal[n:]
	}
	t.stale = false
	return nil
}

// compare checks how a statement ended this time. It passes on an error that
// is no verdict.
func (o *Outcome) compare(err error) error {
	switch {
	case err != nil && !Verdict(err):
		return err
	case err == nil && o.failure == nil:
		return nil
	case err == nil || o.failure == nil:
		return errChanged
	}
	if e := errmap.From(err); e.Code != o.failure.Code || e.Message != o.failure.Message {
		return errChanged
	}
	return nil
}

func (t *Txn) replayUpdates(ctx context.Context, outcomes []*Outcome) error {
	counts := make([]int64, len(outcomes))
	for i, o := range outcomes {
		counts[i] = o.count
	}
	_, err := t.update(ctx, outcomes)
	for i, o := range outcomes {
		if o.counted && o.count != counts[i] {
			o.count, err = counts[i], errChanged
		}
	}
	return outcomes[0].compare(err)
}

func (t *Txn) replayReturning(ctx context.Context, o *Outcome) error {
	var rejected error
	for {
		var pinned []wire.Statement
		if o.Pin != nil {
			pinned = o.Pin(rejected)
		}
		statements := pinned
		if pinned == nil {
			statements = []wire.Statement{o.statement.Statement}
		}
		var rows []byte
		var err error
		for i, s := range statements {
			again := Outcome{statement: o.statement}
			again.statement.Statement = s
			if rows, err = t.returning(ctx, &again, rows); err != nil {
				if i > 0 || pinned == nil || !Verdict(err) {
					return err
				}
				break
			}
		}
		if rejected = err; rejected != nil {
			continue
		}
		if xxh3.Hash128(rows) != o.sum {
			return errChanged
		}
		return nil
	}
}

// replayQuery reads as far as the caller has. If the caller is still reading,
// it hands over the new stream at that point.
func (t *Txn) replayQuery(ctx context.Context, o *Outcome) error {
	open, sum, life := o.open, o.sum, ctx
	if open != nil {
		sum = open.hash.Sum128()
	}
	own := open != nil && open.ctx.Err() == nil
	if own {
		life = open.ctx
	}
	// The stream lives as long as its reader's context, but whoever waits for
	// the replay can interrupt it.
	life, cancel := context.WithCancel(life)
	stop := context.AfterFunc(ctx, cancel)
	c := new(cursor)
	err := t.execute(ctx, &o.statement, func() error { return c.open(life, t, &o.statement) })
	if err == nil {
		err = o.reread(c, sum)
	} else if o.rows == 0 {
		err = o.compare(err)
	}
	if !stop() {
		err = rpc.Ended(ctx, nil)
	}
	if err != nil || open == nil {
		c.Close()
		cancel()
		if err != nil && own && open.ctx.Err() != nil && ctx.Err() == nil {
			return t.replayQuery(ctx, o) // only the reader ran out of time
		}
		return err
	}
	// The old reader is left to the collector: the caller may hold its row.
	if open.cancel != nil {
		open.cancel()
	}
	open.reader, open.cancel = c, cancel
	return nil
}

func (o *Outcome) reread(c *cursor, sum xxh3.Uint128) error {
	hash := xxh3.New()
	for range o.rows {
		if _, err := c.Next(); errors.Is(err, io.EOF) {
			return errChanged
		} else if err != nil {
			return err
		}
		_, _ = hash.Write(c.Raw()) // it cannot fail
	}
	if o.columns != nil && (hash.Sum128() != sum || !o.columns.Equal(c.Columns())) {
		return errChanged
	}
	for o.complete || o.failure != nil {
		// How many rows come before an error depends on the resume tokens.
		switch _, err := c.Next(); {
		case errors.Is(err, io.EOF):
			return o.compare(nil)
		case err != nil:
			return o.compare(err)
		case o.complete:
			return errChanged
		}
	}
	return nil
}
