package spandrel

import (
	"context"
	"database/sql/driver"

	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/value"
)

// A conn adapts an engine.Conn to database/sql. It never returns
// driver.ErrBadConn, which would make database/sql run a call again.
type conn struct {
	engine *engine.Conn
	// args is reused from call to call.
	args         []value.Arg
	ownsDatabase bool
}

var _ interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
} = (*conn)(nil)

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	script, err := c.engine.Database().Parse(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt{c, script}.QueryContext(ctx, args)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	script, err := c.engine.Database().Parse(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt{c, script}.ExecContext(ctx, args)
}

// PrepareContext only parses: Spanner has no prepared statements, and caches
// plans by their text.
func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	script, err := c.engine.Database().Parse(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt{c, script}, nil
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// CheckNamedValue takes every value. Converting it needs the dialect, and so
// waits for the call.
func (c *conn) CheckNamedValue(*driver.NamedValue) error { return nil }

func (c *conn) Ping(ctx context.Context) error { return c.engine.Database().Ping(ctx) }

// IsValid is called as the connection returns to the pool. ResetSession comes
// only at the next checkout, which is too late for a transaction's locks.
func (c *conn) IsValid() bool {
	c.engine.Release()
	return true
}

// ResetSession matters behind a wrapping driver that hides IsValid. With both,
// database/sql keeps a connection whose transaction's context has ended.
func (c *conn) ResetSession(context.Context) error {
	c.engine.Release()
	return nil
}

func (c *conn) Close() error {
	c.engine.Release()
	if c.ownsDatabase {
		return c.engine.Database().Close()
	}
	return nil
}
