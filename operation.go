package spandrel

import (
	"context"
	"database/sql"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/pooladapter"
)

// An Execer is a *sql.DB, a *sql.Conn or a *sql.Tx, or a wrapper of one, such
// as sqlx's or GORM's ConnPool.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// An operation is work that has no SQL. It reaches the driver as the argument
// of an Exec, which is the one way into a sql.Tx and passes through any wrapper.
type operation func(context.Context, *engine.Conn, dsn.Dialect) error

// perform names the operation in a comment, for wrappers that log SQL.
func perform(ctx context.Context, db Execer, name string, op operation) error {
	_, err := db.ExecContext(ctx, "-- spandrel."+name, op)
	return err
}

// WaitDDL waits for a schema change, given the id or the full name of its
// operation. It returns the operation's error, if it failed.
func WaitDDL(ctx context.Context, db Execer, id string) error {
	return perform(ctx, db, "WaitDDL", func(ctx context.Context, c *engine.Conn, _ dsn.Dialect) error {
		return c.Database().WaitDDL(ctx, id)
	})
}

// Sessions lists the database's regular sessions, whichever client made them.
// Spanner does not list multiplexed ones.
func Sessions(ctx context.Context, db Execer) (sessions []pooladapter.SessionInfo, err error) {
	err = perform(ctx, db, "Sessions", func(ctx context.Context, c *engine.Conn, _ dsn.Dialect) error {
		sessions, err = c.Database().Pool().Sessions(ctx)
		return err
	})
	return sessions, err
}

// Stats returns the figures of the sessions and channels behind db. It never
// waits. Behind a wrapping driver it fails: use [Connector.Stats] there.
func Stats(db *sql.DB) (pooladapter.Stats, error) {
	if d, ok := db.Driver().(Driver); ok && d.connector != nil {
		return d.connector.Stats(), nil
	}
	return pooladapter.Stats{}, errmap.New(errmap.ErrInvalid, "the driver of this sql.DB is %T: use Connector.Stats", db.Driver())
}

// Stats returns the figures of the connector's sessions and channels.
func (c *Connector) Stats() pooladapter.Stats { return c.db.Pool().Stats() }
