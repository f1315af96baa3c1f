package pgwire

import (
	"errors"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// A deferred statement waits to travel with those after it. Meanwhile the
// answers to later messages gather in the output, which is not flushed.
type deferred struct {
	*portal
	// offset is where in the output its CommandComplete belongs.
	offset int
	// total is the size of the arguments up to and including its own.
	total int
	// unnamed is the unnamed statement that the client has if this one fails.
	unnamed *statement
}

// canWait reports whether p may join a batch: DDL, or DML that returns no rows.
func (s *session) canWait(p *portal) bool {
	if p.command != nil || s.conn.InBatch() {
		return false
	}
	return p.Kind == sqltext.DDL || p.Batchable() && !s.nonAtomic()
}

// nonAtomic reports whether the client has asked for writes to be partitioned.
func (s *session) nonAtomic() bool { return s.tx.block == none && s.conn.Settings().PartitionedDML }

// batchLimit bounds, in bytes, the arguments that wait.
const batchLimit = 16 << 20

func (s *session) wait(p *portal) error {
	size := p.size
	if n := len(s.batch); n > 0 {
		if size += s.batch[n-1].total; s.batch[0].Kind != p.Kind || size > batchLimit {
			if err := s.settle(false); err != nil {
				return err
			}
			size = p.size
		}
	}
	if p.Kind == sqltext.DDL {
		if err := s.leaveForSchema(); err != nil {
			return err
		}
	}
	s.batch = append(s.batch, deferred{p, len(s.link.out), size, s.statements[""]})
	if s.last() {
		return s.settle(true)
	}
	return nil
}

// settle runs the statements that wait, and puts their tags in their places.
// After an error it takes back the answers to everything that followed. Last
// says that the request ends here.
func (s *session) settle(last bool) error {
	batch := s.batch
	if len(batch) == 0 {
		return nil
	} else if s.link.broken != nil {
		return s.link.broken // A COMMIT must not go on without them.
	}
	defer clear(batch)
	s.batch = batch[:0]
	counts, err := s.runBatch(batch, last)
	done := len(batch)
	if err != nil {
		done = min(len(counts), done-1)
	}

	first := batch[0].offset
	held := append(s.link.scratch[:0], s.link.out[first:]...)
	s.link.scratch, s.link.out = held, s.link.out[:first]
	for i, d := range batch[:done] {
		tag, counted := d.tag()
		s.link.out = appendComplete(s.link.out, tag, counted, counts[i])
		end := len(held)
		if i+1 < len(batch) {
			end = batch[i+1].offset - first
		}
		s.link.out = append(s.link.out, held[d.offset-first:end]...)
	}
	if err != nil {
		if s.forget(""); batch[done].unnamed != nil {
			s.statements[""] = batch[done].unnamed
		}
	}
	return err
}

// settleSchema runs the DDL that waits, so that a plan sees it.
func (s *session) settleSchema() error {
	if len(s.batch) > 0 && s.batch[0].Kind == sqltext.DDL {
		return s.settle(false)
	}
	return nil
}

// runBatch returns a count for each statement that succeeded.
func (s *session) runBatch(batch []deferred, last bool) (counts []int64, err error) {
	ddl := batch[0].Kind == sqltext.DDL
	if !ddl && !last {
		if err := s.beginImplicit(false); err != nil {
			return nil, err
		}
	}
	calls := make([]engine.Call, len(batch))
	for i, d := range batch {
		calls[i] = d.call()
	}
	if s.tx.wrote = s.tx.wrote || !ddl; len(calls) > 1 {
		counts, err = s.conn.ExecuteBatch(s.ctx, calls)
	} else if result, failure := s.conn.Execute(s.ctx, calls[0]); failure != nil {
		err = failure
	} else {
		counts = make([]int64, 1)
		counts[0], err = result.Count()
	}

	failure, partly := errors.AsType[*errmap.BatchError](err)
	switch {
	case ddl && err == nil:
		counts = make([]int64, len(batch))
	case ddl && partly:
		counts, err = make([]int64, failure.Applied), failure.Err
	case partly:
		counts, err = failure.Counts, failure.Err
	case err == nil && last && s.tx.block == implicit:
		err = s.endTransaction(true)
	}
	if partly && len(counts) < failure.Index {
		err = pgerr.From(err).At("statement %d of a batch of %d", failure.Index+1, len(batch))
	}
	if ddl && len(counts) > 0 {
		s.tx.kept = keptSchema
	}
	return counts, err
}
