package gormspanner

import (
	"context"
	"database/sql"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
)

// buildLocking writes FOR UPDATE, the one locking clause that Spanner has. It
// locks at least what a weaker strength or a list of tables would.
func buildLocking(c clause.Clause, stmt *gorm.Statement) {
	if locking, ok := c.Expression.(clause.Locking); ok {
		if locking.Options != "" {
			_ = stmt.AddError(errmap.New(errmap.ErrUnsupported,
				"Spanner's locks always wait, so remove %s from clause.Locking", locking.Options))
		}
		c.Expression = clause.Locking{Strength: clause.LockingStrengthUpdate}
	}
	c.Build(stmt)
}

// locking wraps a query callback for servers that lack FOR UPDATE.
func (d *dialector) locking(query func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		if _, ok := db.Statement.Clauses["FOR"]; ok {
			pool := db.Statement.ConnPool
			hint := d.pick("@{LOCK_SCANNED_RANGES=exclusive} ", "/*@ LOCK_SCANNED_RANGES=exclusive */ ")
			db.Statement.ConnPool = lockingPool{pool, hint}
			defer func() { db.Statement.ConnPool = pool }()
		}
		query(db)
	}
}

// A lockingPool asks for the locks with a hint if FOR UPDATE is refused.
type lockingPool struct {
	gorm.ConnPool
	hint string
}

func (p lockingPool) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	rows, err := p.ConnPool.QueryContext(ctx, query, args...)
	if plain, ok := strings.CutSuffix(query, " FOR UPDATE"); ok && refused(err) {
		return p.ConnPool.QueryContext(ctx, p.hint+plain, args...)
	}
	return rows, err
}

func (p lockingPool) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	row := p.ConnPool.QueryRowContext(ctx, query, args...)
	if plain, ok := strings.CutSuffix(query, " FOR UPDATE"); ok && refused(row.Err()) {
		return p.ConnPool.QueryRowContext(ctx, p.hint+plain, args...)
	}
	return row
}
