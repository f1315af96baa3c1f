package engine

import (
	"context"
	"slices"

	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/internal/value"
)

// A Description is the types of a statement.
type Description struct {
	// Params has the type of each argument, or nil for one that is not used.
	Params []*value.Type
	// Columns is nil unless the statement returns rows.
	Columns *stream.Columns
}

// Describe returns the types of a statement without running it. Declared has
// an entry for each argument, which is nil where Spanner is to infer the type.
// If all are nil the answer may come from the cache, unless fresh is set.
func (c *Conn) Describe(ctx context.Context, statement *Statement, declared []*value.Type, fresh bool) (d Description, err error) {
	d.Params = slices.Clone(declared)
	switch {
	case statement.Command.Op == sqltext.OpShow:
		rows, err := c.show(ctx, statement.Command.Name)
		if err == nil {
			d.Columns = rows.Columns()
		}
		return d, err
	case statement.Kind != sqltext.Query && statement.Kind != sqltext.DML:
		return d, nil
	}
	s := c.scope(ctx, c.current, "DESCRIBE", statement.SQL)
	defer func() { _ = s.leave(err) }()
	s.limitStatement(false)
	p, err := c.planner(statement.Kind == sqltext.DML || statement.Locking)
	if err != nil {
		return d, err
	}
	cached := !slices.ContainsFunc(declared, func(t *value.Type) bool { return t != nil })
	for _, part := range statement.parts() {
		found := part.planned(c.db)
		if found == nil || !cached || fresh {
			if found, err = part.infer(s.ctx, c.db, p, declared); err != nil {
				return d, err
			}
			if cached {
				part.plan.Store(found)
			}
		}
		for i, param := range part.Params {
			if d.Params[param.Arg] == nil {
				d.Params[param.Arg] = found.types[i]
			}
			if d.Params[param.Arg] == nil {
				d.Params[param.Arg] = value.Int64
			}
		}
		if !statement.Batchable() {
			d.Columns = found.columns
		}
	}
	return d, nil
}

// infer plans a statement that has no arguments yet.
func (s *Statement) infer(ctx context.Context, d *Database, p planner, declared []*value.Type) (*plan, error) {
	places := s.Places()
	found, err := s.ask(ctx, d, p, func(i int) *value.Type {
		if t := declared[s.Params[i].Arg]; t != nil || places[i] != sqltext.Paired {
			return t
		}
		return value.Int64
	})
	if err == nil {
		found.places = places
	}
	return found, err
}

// inHand returns the open transaction if it may hold a session. Waiting for a
// second session while holding one could deadlock.
func (c *Conn) inHand() *txn.Txn {
	if c.tx == nil || !c.tx.started {
		return nil
	}
	return c.tx.txn
}

func (c *Conn) planner(writes bool) (planner, error) {
	switch t := c.inHand(); {
	case t != nil && writes && c.readOnly():
		return nil, errReadOnly
	case t != nil:
		return t, nil
	case writes:
		return apart{c.db, txn.ReadWrite}, nil
	}
	return apart{c.db, txn.SingleUse}, nil
}
