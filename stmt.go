package spandrel

import (
	"context"
	"database/sql/driver"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
)

// A stmt is a parsed script on a connection.
type stmt struct {
	conn   *conn
	script *engine.Script
}

func (s stmt) QueryContext(ctx context.Context, named []driver.NamedValue) (driver.Rows, error) {
	args, err := s.conn.bind(s.script, named)
	if err != nil {
		return nil, err
	}
	defer clear(args)
	r := &rows{dialect: s.script.Dialect}
	var first engine.Result
	if len(s.script.Statements) == 1 {
		first, err = s.conn.engine.Execute(ctx, engine.Call{Statement: s.script.Statements[0], Args: args})
	} else if r.rest, err = s.conn.engine.Run(ctx, s.script, args); err == nil && r.rest.More() {
		first, err = r.rest.Next()
	}
	if err != nil {
		return nil, err
	}
	r.use(first.AsRows())
	return r, nil
}

func (s stmt) ExecContext(ctx context.Context, named []driver.NamedValue) (driver.Result, error) {
	if len(named) == 1 {
		if op, ok := named[0].Value.(operation); ok {
			return driver.ResultNoRows, op(ctx, s.conn.engine, s.script.Dialect)
		}
	}
	args, err := s.conn.bind(s.script, named)
	if err != nil {
		return nil, err
	}
	defer clear(args)
	r := new(result)
	if len(s.script.Statements) == 1 {
		if r.Result, err = s.conn.engine.Execute(ctx, engine.Call{Statement: s.script.Statements[0], Args: args}); err == nil {
			r.id, r.hasID, err = r.Discard()
		}
	} else {
		var all *engine.Results
		for all, err = s.conn.engine.Run(ctx, s.script, args); err == nil && all.More(); {
			err = r.addNext(all)
		}
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// NumInput leaves the count to bind, whose error says more.
func (stmt) NumInput() int { return -1 }

func (stmt) Close() error { return nil }

func (s stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), numbered(args))
}

func (s stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), numbered(args))
}

// A result is that of all the statements of one Exec.
type result struct {
	engine.Result
	id    int64
	hasID bool
}

func (r *result) addNext(all *engine.Results) error {
	next, err := all.Next()
	if err == nil && next.Rows != nil {
		r.id, r.hasID, err = next.Discard()
	}
	r.Add(&next)
	return err
}

func (r *result) RowsAffected() (int64, error) { return r.Count() }

var errNoID = errmap.New(errmap.ErrUnsupported, "LastInsertId needs a statement that returns one INT64: add THEN RETURN id, or RETURNING id")

func (r *result) LastInsertId() (int64, error) {
	if !r.hasID {
		return 0, errNoID
	}
	return r.id, nil
}
