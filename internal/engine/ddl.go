package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/admin"
	"github.com/spandrel/spandrel/internal/sqltext"
)

var (
	errSchemaInTransaction = errmap.New(errmap.ErrTransactionState,
		"Spanner cannot change the schema inside a transaction: run DDL outside it").WithState("25001")
	errCreateNotFirst = errmap.New(errmap.ErrInvalid, "CREATE DATABASE must be the first statement of its batch")
)

// schemaStatements runs DDL as one operation, or adds it to the open batch.
func (c *Conn) schemaStatements(ctx context.Context, calls []Call) (Result, error) {
	statements := make([]*Statement, len(calls))
	for i, call := range calls {
		statements[i] = call.Statement
	}
	if c.batch != nil && c.batch.ddl {
		c.batch.schema = append(c.batch.schema, statements...)
		return Result{}, nil
	}
	return c.changeSchema(ctx, statements)
}

// administer runs work that goes to the admin API.
func (c *Conn) administer(ctx context.Context, operation, sql string, work func(*scope) error) error {
	switch {
	case c.tx != nil:
		return errSchemaInTransaction
	case c.batch != nil:
		return errBatchOpen
	}
	s, err := c.enter(ctx, operation, sql)
	if err != nil {
		return err
	}
	if err := c.mayWrite(s.Settings, false); err != nil {
		return s.leave(err)
	}
	s.limitStatement(true)
	err = work(&s)
	c.db.schema.Add(1)
	if errors.Is(err, errmap.ErrOutcomeUnknown) {
		c.db.Pool().Client().CountUnknown()
	}
	return s.leave(err)
}

func (c *Conn) changeSchema(ctx context.Context, statements []*Statement) (result Result, err error) {
	texts := make([]string, len(statements))
	for i, statement := range statements {
		if texts[i] = statement.SQL; i > 0 && statement.Kind != sqltext.DDL {
			return result, errCreateNotFirst
		}
	}
	first := statements[0]
	err = c.administer(ctx, first.Verb, first.SQL, func(s *scope) error {
		if first.Kind != sqltext.DDL {
			return c.db.admin.CreateDatabase(s.ctx, first.Command.Name, cmp.Or(s.Dialect, c.db.traits().dialect), texts[1:])
		}
		err := c.runChange(s, c.db.admin.Change(texts))
		if err != nil && s.DefaultSequenceKind != "" && strings.Contains(err.Error(), "default_sequence_kind") {
			err = c.retryWithSequenceKind(s, texts, err)
		}
		result.Operation = c.last.operation
		return err
	})
	return result, err
}

func (c *Conn) runChange(s *scope, change *admin.Change) error {
	if c.last.operation = change.ID; s.Report != nil {
		s.Report.Operation = change.ID
	}
	if err := change.Start(s.ctx); err != nil || s.DDLMode == dsn.DDLAsync {
		return err
	}
	if s.DDLMode == dsn.DDLSync {
		return change.Wait(s.ctx)
	}
	patience, cancel := context.WithTimeout(s.ctx, s.DDLAsyncWaitTimeout)
	defer cancel()
	err := change.Wait(patience)
	if errors.Is(err, errmap.ErrOutcomeUnknown) && errors.Is(err, context.DeadlineExceeded) && s.ctx.Err() == nil {
		return nil
	}
	return err
}

// retryWithSequenceKind sets the database's default sequence kind, and runs
// the statements that failure left undone.
func (c *Conn) retryWithSequenceKind(s *scope, texts []string, failure error) error {
	applied := 0
	if batch, ok := errors.AsType[*errmap.BatchError](failure); ok {
		applied = batch.Applied
	}
	dialect := c.db.traits().dialect
	format := "ALTER DATABASE %s SET OPTIONS (default_sequence_kind = '%s')"
	if dialect == dsn.PostgreSQL {
		format = "ALTER DATABASE %s SET spanner.default_sequence_kind = '%s'"
	}
	// Package dsn takes only a word for the kind.
	alter := fmt.Sprintf(format, sqltext.QuoteName(c.db.config.Database, dialect), s.DefaultSequenceKind)
	err := c.runChange(s, c.db.admin.Change(append([]string{alter}, texts[applied:]...)))
	if batch, ok := errors.AsType[*errmap.BatchError](err); ok {
		applied, err = applied+max(batch.Applied-1, 0), batch.Err
	} else if err == nil || errors.Is(err, errmap.ErrOutcomeUnknown) {
		return err
	}
	if len(texts) == 1 {
		return err
	}
	return &errmap.BatchError{Index: applied, Applied: applied, Err: err}
}

func (c *Conn) dropDatabase(ctx context.Context, name string) error {
	if strings.Contains(name, "/") {
		return errmap.New(errmap.ErrInvalid, "%q is not the name of a database", name)
	}
	return c.administer(ctx, "DROP", "", func(s *scope) error { return c.db.admin.DropDatabase(s.ctx, name) })
}

// WaitDDL waits for the schema change that has the given id.
func (d *Database) WaitDDL(ctx context.Context, id string) error {
	defer d.schema.Add(1)
	return d.admin.Running(id).Wait(ctx)
}
