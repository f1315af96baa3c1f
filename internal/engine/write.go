package engine

import (
	"context"
	"slices"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/pooladapter"
)

// A write is one DML statement that Spanner runs.
type write struct {
	binding
	// index says which of the caller's statements it is, or is a piece of.
	index int

	// One of these is set once it has been sent or dropped.
	outcome *txn.Outcome
	err     error
	// waiting is the connection whose batch holds it, until then.
	waiting *Conn
}

var errNotRunYet = errmap.New(errmap.ErrPrecondition, "the statement waits in a batch: its row count is known after RUN BATCH")

func (w *write) count() (int64, error) {
	if c := w.waiting; c != nil {
		if !c.batch.automatic {
			return 0, errNotRunYet
		}
		_ = c.flush(c.tx.ctx) // each write gets its own part of the error
	}
	if w.outcome == nil {
		return 0, w.err
	}
	return w.outcome.Count(), nil
}

// expand appends the writes of a call.
func (c *Conn) expand(writes []*write, call Call, index int) []*write {
	for _, part := range call.Statement.parts() {
		call.Statement = part
		writes = append(writes, &write{binding: c.bind(call), index: index})
	}
	return writes
}

var errNoPlan = errmap.New(errmap.ErrInvalid, "only a query or DML has a plan: this would have run, so it was refused")

// mayWrite returns why a write must not run, if it must not.
func (c *Conn) mayWrite(s *Settings, hasPlan bool) error {
	switch {
	case c.tx != nil && c.readOnly(), c.tx == nil && s.ReadOnly:
		return errReadOnly
	case s.Mode == spannerpb.ExecuteSqlRequest_PLAN && !hasPlan:
		return errNoPlan
	}
	return nil
}

// write runs one DML statement, or holds it back for a batch.
func (c *Conn) write(ctx context.Context, call Call) (result Result, err error) {
	s, err := c.enter(ctx, call.Statement.Verb, call.Statement.SQL)
	if err != nil {
		return result, err
	}
	defer func() { _ = s.leave(err) }()
	if err := c.mayWrite(s.Settings, true); err != nil {
		return result, err
	}
	if c.holdsBack(s.Settings, call.Statement) {
		return c.holdBack(&s, call)
	}
	if err := c.flush(s.ctx); err != nil {
		return result, err
	}
	partitioned := c.tx == nil && s.PartitionedDML
	s.limitStatement(partitioned)
	if partitioned {
		return c.writePartitioned(&s, call)
	}

	writes, alone := c.expand(nil, call, 0), c.tx == nil
	// A plan ends no transaction.
	last := alone && s.Mode != spannerpb.ExecuteSqlRequest_PLAN
	work := func() (err error) {
		if call.Statement.Returning {
			result.Rows, err = c.returning(&s, writes, last)
		} else {
			_, err = c.update(&s, writes, last)
		}
		return err
	}
	if alone || len(writes) > 1 {
		err = c.atomically(&s, !call.Statement.Returning, work)
	} else {
		err = work()
	}
	if err != nil {
		return Result{}, err
	}
	s.reportStats(writes[len(writes)-1].outcome.Stats())
	result.writes = writes
	return result, nil
}

// update sends writes that return no rows, in as few calls as fit, and returns
// how many succeeded. Last promises that Commit follows.
func (c *Conn) update(s *scope, writes []*write, last bool) (done int, err error) {
	t, template := c.started(), s.template(true)
	template.DML = true
	rejections := 0
	// After a rejection the window shrinks, so that many of them do not each
	// resend all that follows.
	for window := len(writes); done < len(writes); window *= 2 {
		rest := writes[done:min(done+window, len(writes))]
		statements := make([]txn.Statement, 0, len(rest))
		var unsendable error
		for _, w := range rest {
			statements = append(statements, template)
			if unsendable = w.prepare(s.ctx, t, &statements[len(statements)-1]); unsendable != nil {
				statements = statements[:len(statements)-1]
				break
			}
		}
		if done+len(statements) == len(writes) {
			statements[len(statements)-1].Last = last
		}

		outcomes, err := t.Update(s.ctx, statements)
		for i, outcome := range outcomes {
			rest[i].settle(outcome, nil)
		}
		done += len(outcomes)
		if err != nil {
			if window = max(len(outcomes), 1); rejections == 0 {
				window = len(writes) // one plan often serves them all
			}
			rejections++
			unsendable = writes[done].rejected(s.ctx, t, &statements[len(outcomes)], err)
		}
		if unsendable != nil {
			return done, unsendable
		}
	}
	return done, nil
}

// settle records how w ended.
func (w *write) settle(outcome *txn.Outcome, err error) {
	w.outcome, w.err, w.waiting = outcome, err, nil
}

// returning sends writes that return rows, each in a call of its own.
func (c *Conn) returning(s *scope, writes []*write, last bool) (*Rows, error) {
	t := c.started()
	var all []byte
	for i, w := range writes {
		request := s.template(true)
		request.DML, request.Last = true, last && i == len(writes)-1
		var rows []byte
		err := w.send(s.ctx, t, &request, func() (err error) {
			w.outcome, rows, err = t.Returning(s.ctx, &request)
			return err
		})
		if err != nil {
			return nil, err
		}
		if c.tx.kind != implicit {
			w.pin(rows)
		}
		if all == nil {
			all = slices.Clip(rows)
		} else {
			all = append(all, rows...)
		}
	}
	return gathered(writes[0].outcome.Columns(), all), nil
}

var errNotPartitionable = errmap.New(errmap.ErrInvalid,
	"partitioned DML is an UPDATE or DELETE that returns no rows: set autocommit_dml_mode to transactional for this statement")

func (c *Conn) writePartitioned(s *scope, call Call) (result Result, err error) {
	if call.Statement.Returning || call.Statement.Verb == "INSERT" || s.Mode == spannerpb.ExecuteSqlRequest_PLAN {
		return result, errNotPartitionable
	}
	request, b := s.template(true), c.bind(call)
	request.DML = true
	err = b.send(s.ctx, apart{c.db, txn.ReadWrite}, &request, func() (err error) {
		result.count, err = txn.New(&c.db.env, txn.Options{
			Mode:                     txn.PartitionedDML,
			Use:                      pooladapter.Partitioned,
			ExcludeFromChangeStreams: s.ExcludeFromChangeStreams,
			Replay:                   true,
		}).UpdatePartitioned(s.ctx, &request)
		return err
	})
	return result, err
}
