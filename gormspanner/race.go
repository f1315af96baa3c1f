package gormspanner

import (
	"context"
	"database/sql"
	"errors"
	"maps"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
)

// mostAttempts bounds the runs of one upsert. Each lost race means that a rival
// has committed, and the driver has paused before it found that out.
const mostAttempts = 50

// An ownTx is the transaction that GORM begins around an upsert.
//
// An upsert that loses a race to create a row fails its replay, as it sees
// other rows or counts. It can be run again in a new transaction, provided
// that nothing else has used this one: a hook must not be called twice.
type ownTx struct {
	gorm.Tx
	// outside begins the next transaction.
	outside *gorm.DB
	// shared says that a hook, a plugin or an association has used the transaction.
	shared bool
	upsert *insertion
}

// beginOwn replaces GORM's callback that begins the transaction of a Create.
func beginOwn(db *gorm.DB) {
	stmt := db.Statement
	_, upsert := stmt.Clauses["ON CONFLICT"].Expression.(clause.OnConflict)
	// These hooks would have acted on the ids of an attempt that then fails to commit.
	seen := stmt.Schema != nil && !stmt.SkipHooks && (stmt.Schema.AfterCreate || stmt.Schema.AfterSave)
	if !upsert || seen || inTransaction(stmt.ConnPool) {
		callbacks.BeginTransaction(db)
		return
	}
	outside := db.Session(&gorm.Session{NewDB: true, Context: stmt.Context})
	callbacks.BeginTransaction(db)
	if tx, ok := stmt.ConnPool.(gorm.Tx); ok {
		stmt.ConnPool = &ownTx{Tx: tx, outside: outside}
	}
}

func inTransaction(pool gorm.ConnPool) bool {
	_, ok := pool.(gorm.TxCommitter)
	return ok
}

// ownsTransaction reports whether GORM began the transaction for this very call.
func ownsTransaction(db *gorm.DB) bool {
	_, own := db.InstanceGet("gorm:started_transaction")
	return own
}

// upsertThroughRaces runs the upsert, and again while that is safe and it loses.
func (in *insertion) upsertThroughRaces() error {
	stmt := in.db.Statement
	in.clauses = maps.Clone(stmt.Clauses)
	if t, ok := stmt.ConnPool.(*ownTx); ok && ownsTransaction(in.db) {
		t.upsert = in
		return t.retry(in.attempt(t.Tx))
	}
	err := in.attempt(stmt.ConnPool)
	for !inTransaction(stmt.ConnPool) && in.lost(err) {
		err = in.attempt(stmt.ConnPool)
	}
	return err
}

func (in *insertion) lost(err error) bool {
	return errors.Is(err, errmap.ErrSerialization) && in.attempts < mostAttempts
}

// attempt runs the upsert from its start.
func (in *insertion) attempt(pool gorm.ConnPool) error {
	stmt := in.db.Statement
	if !stmt.DryRun {
		defer func(clauses map[string]clause.Clause, pool gorm.ConnPool) {
			stmt.Clauses, stmt.ConnPool = clauses, pool
		}(stmt.Clauses, stmt.ConnPool)
		stmt.Clauses, stmt.ConnPool, stmt.Vars = maps.Clone(in.clauses), pool, nil
		stmt.SQL.Reset()
	}
	in.attempts++
	err := in.upsert()
	if err != nil && !errors.Is(err, errmap.ErrOutcomeUnknown) {
		in.forget()
	}
	in.report()
	return err
}

// retry answers a lost race with a new transaction that holds the upsert.
func (t *ownTx) retry(err error) error {
	for !t.shared && t.upsert.lost(err) {
		t.upsert.forget()
		_ = t.Tx.Rollback() // frees the connection, unless Commit has
		next := t.outside.Begin()
		tx, ok := next.Statement.ConnPool.(gorm.Tx)
		if next.Error != nil || !ok {
			return errors.Join(next.Error, err)
		}
		t.Tx = tx
		err = t.upsert.attempt(tx)
	}
	return err
}

func (t *ownTx) Commit() error {
	for {
		err := t.Tx.Commit()
		if t.shared || t.upsert == nil || !t.upsert.lost(err) {
			return err
		}
		if err := t.retry(err); err != nil {
			_ = t.Rollback()
			return err
		}
	}
}

// Rollback is silent about a transaction that retry ended, since GORM would
// put that error in the place of the true one.
func (t *ownTx) Rollback() error {
	if err := t.Tx.Rollback(); !errors.Is(err, sql.ErrTxDone) {
		return err
	}
	return nil
}

func (t *ownTx) GetDBConn() (*sql.DB, error) { return t.outside.DB() }

func (t *ownTx) share() gorm.Tx {
	t.shared = true
	return t.Tx
}

func (t *ownTx) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	return t.share().PrepareContext(ctx, query)
}

func (t *ownTx) StmtContext(ctx context.Context, stmt *sql.Stmt) *sql.Stmt {
	return t.share().StmtContext(ctx, stmt)
}

func (t *ownTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return t.share().ExecContext(ctx, query, args...)
}

func (t *ownTx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.share().QueryContext(ctx, query, args...)
}

func (t *ownTx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return t.share().QueryRowContext(ctx, query, args...)
}
