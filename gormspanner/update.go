package gormspanner

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
)

// Spanner refuses a key column in SET even if its value stays the same, and
// GORM puts it there whenever Updates is given a struct with its id. So the
// assignment is left out, and a keyGuard makes sure that it changed nothing.
type keyGuard struct {
	gorm.ConnPool
	db *gorm.DB
	// unproven holds the assignments that were left out, except those that
	// the WHERE clause shows to be idle.
	unproven clause.Set
}

func guardKeys(update func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		guard := &keyGuard{ConnPool: db.Statement.ConnPool, db: db}
		db.Statement.ConnPool = guard
		defer func() { db.Statement.ConnPool = guard.ConnPool }()
		update(db)
	}
}

// withoutKeys hands the assignments to key columns over to the statement's guard.
func withoutKeys(stmt *gorm.Statement, set clause.Set) clause.Set {
	guard, ok := stmt.ConnPool.(*keyGuard)
	if !ok {
		return set
	}
	where, _ := stmt.Clauses["WHERE"].Expression.(clause.Where)
	var kept, unproven clause.Set
	for _, a := range set {
		if field := fieldOf(stmt.Schema, a.Column.Name); field == nil || !field.PrimaryKey {
			kept = append(kept, a)
		} else if !requires(where, a) {
			unproven = append(unproven, a)
		}
	}
	if len(kept) == 0 {
		return set // for Spanner to refuse
	}
	guard.unproven = unproven
	return kept
}

// requires reports whether only rows that already have the assigned value can match.
func requires(where clause.Where, a clause.Assignment) bool {
	found := false
	for _, e := range where.Exprs {
		switch e := e.(type) {
		case clause.OrConditions:
			return false
		case clause.Eq:
			found = found || e.Column == a.Column.Name && reflect.DeepEqual(e.Value, a.Value)
		}
	}
	return found
}

func (g *keyGuard) check(ctx context.Context) error {
	for _, a := range g.unproven {
		stmt := scratch(g.db)
		write(stmt, keyword("SELECT 1 FROM "), currentTable, keyword(" WHERE NOT COALESCE("),
			a.Column, keyword(" = "), a.Value, keyword(", false)"))
		if where, ok := g.db.Statement.Clauses["WHERE"].Expression.(clause.Where); ok {
			write(stmt, keyword(" AND ("))
			stmt.ClauseBuilders["WHERE"](clause.Clause{Expression: clause.Where{Exprs: slices.Clone(where.Exprs)}}, stmt)
			write(stmt, keyword(")"))
		}
		err := g.ConnPool.QueryRowContext(ctx, stmt.SQL.String()+" LIMIT 1", stmt.Vars...).Scan(new(int64))
		if err == nil {
			return errmap.New(errmap.ErrUnsupported,
				"the update would change %s.%s, and Spanner cannot change a primary key: omit that column, or create a new row and delete the old",
				stmt.Table, a.Column.Name)
		}
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	return nil
}

func (g *keyGuard) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := g.check(ctx); err != nil {
		return nil, err
	}
	return g.ConnPool.ExecContext(ctx, query, args...)
}

func (g *keyGuard) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := g.check(ctx); err != nil {
		return nil, err
	}
	return g.ConnPool.QueryContext(ctx, query, args...)
}
