package spandrel

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/spandrel/spandrel/internal/engine"
)

// A tx keeps the context of BeginTx, because Commit and Rollback get none.
type tx struct {
	conn *engine.Conn
	ctx  context.Context
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	var changes []engine.Option
	if level := sql.IsolationLevel(options.Isolation); level != sql.LevelDefault {
		changes = append(changes, Isolation(level).apply)
	}
	if options.ReadOnly {
		changes = append(changes, readOnly)
	}
	if err := c.engine.BeginOwned(ctx, changes...); err != nil {
		return nil, err
	}
	return tx{c.engine, ctx}, nil
}

func readOnly(s *engine.Settings) error {
	s.ReadOnly = true
	return nil
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (t tx) Commit() error   { return t.conn.Commit(t.ctx) }
func (t tx) Rollback() error { return t.conn.Rollback(t.ctx) }

// A Beginner begins transactions. It is a *sql.DB or a *sql.Conn, or a wrapper of one.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// RunTransaction calls work in a transaction, and commits it if work returns
// nil. If Spanner aborts the transaction it calls work again, until ctx ends or
// transaction_timeout has passed, so work must have no effect outside tx. What
// decides is what Spanner said, not how work passed the error on.
//
// A commit whose outcome is unknown is never run again.
func RunTransaction(ctx context.Context, db Beginner, options *sql.TxOptions, work func(ctx context.Context, tx *sql.Tx) error) (err error) {
	rerun := new(engine.Rerun)
	linked := engine.With(ctx, func(s *engine.Settings) error {
		s.Rerun = rerun
		return nil
	})
	attempt := func() error {
		tx, err := db.BeginTx(linked, options)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		rerun.Finished = false
		if err = work(ctx, tx); err == nil {
			err = tx.Commit()
		}
		if rerun.Finished {
			return rerun.Outcome // even if work itself committed
		}
		if errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil {
			return ctx.Err() // database/sql has rolled it back
		}
		return err
	}
	for again := true; again; {
		again, err = rerun.Again(ctx, attempt())
	}
	return err
}
