package pgwire

import (
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// A block is the kind of transaction that is open.
type block uint8

const (
	none     block = iota
	implicit       // it ends with the request
	explicit       // BEGIN
)

// A transaction is what PostgreSQL adds to the engine's.
type transaction struct {
	block block
	// failed says that only a rollback may follow. The engine's transaction has
	// then ended already, unless a savepoint may bring it back.
	failed bool
	wrote  bool
	// kept tells what has taken effect in this request, and cannot be rolled back.
	kept string
	// stored says that a write has committed, and its rows are on their way.
	stored     bool
	savepoints []savepoint
}

const (
	keptSchema = "The schema changes before this statement remain in effect, because Spanner cannot roll them back."
	keptWrites = "The changes before this statement remain in effect, because they ran outside a transaction."
)

type savepoint struct {
	name   string
	values values
}

func (t *transaction) status() byte {
	switch {
	case t.failed:
		return 'E'
	case t.block == explicit:
		return 'T'
	}
	return 'I'
}

// checkUsable refuses a statement that a failed transaction cannot take.
func (s *session) checkUsable(a *action) error {
	op := a.op()
	if !s.tx.failed || a.Statement == nil || op == sqltext.OpCommit || op == sqltext.OpRollback || op == sqltext.OpRollbackTo {
		return nil
	}
	return pgerr.New(pgerr.FailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
}

func (s *session) beginImplicit(readOnly bool) error {
	if s.tx.block != none {
		return nil
	}
	err := s.conn.Begin(s.ctx, func(settings *engine.Settings) error {
		settings.ReadOnly = settings.ReadOnly || readOnly
		return nil
	})
	if err == nil {
		s.tx.block = implicit
	}
	return err
}

// leaveForSchema ends an implicit transaction before DDL, which Spanner runs
// outside any. Committing a write here would break the promise that a failed
// request stores nothing.
func (s *session) leaveForSchema() error {
	switch {
	case s.tx.block != implicit:
		return nil
	case s.tx.wrote:
		return pgerr.New(pgerr.ActiveTransaction, "Spanner cannot change the schema in a transaction that has written").
			WithHint("Put COMMIT before the DDL, or send the DDL on its own.")
	}
	return s.endTransaction(true)
}

// endTransaction ends the transaction of any kind. It is over even after an error.
func (s *session) endTransaction(commit bool) (err error) {
	s.closePortals(0)
	switch {
	case !s.conn.InTransaction():
	case commit && s.tx.block == implicit && s.conn.InBatch():
		// The commit would run a batch that the client may yet want to abort.
		_ = s.conn.Rollback(s.ctx) // It fails only outside a transaction.
		err = pgerr.New(pgerr.ActiveTransaction, "the request's transaction ended with a batch open, and was rolled back").
			WithHint("Put BEGIN first, or send START BATCH on its own.")
	case commit:
		err = s.conn.Commit(s.ctx)
	default:
		err = s.conn.Rollback(s.ctx)
	}
	s.endSettings(commit && err == nil)
	s.tx = transaction{kept: s.tx.kept}
	return err
}

// abortTransaction follows an error.
func (s *session) abortTransaction() {
	if s.tx.block != explicit {
		_ = s.endTransaction(false) // Only a commit can fail.
		return
	}
	// Nothing can save the transaction, so free its locks now.
	if s.tx.failed = true; len(s.tx.savepoints) == 0 && s.conn.InTransaction() {
		s.closePortals(0)
		_ = s.conn.Rollback(s.ctx) // It fails only outside a transaction.
	}
}

// begin runs BEGIN, which adopts the statements of an implicit transaction.
func (s *session) begin(statement *engine.Statement) error {
	if s.tx.block == explicit {
		s.warn(pgerr.ActiveTransaction, "there is already a transaction in progress")
	}
	if err := s.beginImplicit(false); err != nil {
		return err
	}
	s.tx.block = explicit
	for _, mode := range statement.Command.Modes {
		if err := s.conn.Set(mode.Name, mode.Value, true); err != nil {
			return err
		}
	}
	return nil
}

// end runs COMMIT or ROLLBACK, and returns what it did.
func (s *session) end(commit bool) (tag string, err error) {
	if s.tx.block != explicit {
		s.warn(pgerr.NoTransaction, "there is no transaction in progress")
	}
	if commit && !s.tx.failed {
		return "COMMIT", s.endTransaction(true)
	}
	return "ROLLBACK", s.endTransaction(false)
}

// savepoint runs SAVEPOINT, RELEASE or ROLLBACK TO.
func (s *session) savepoint(statement *engine.Statement) error {
	command, points := &statement.Command, s.tx.savepoints
	if s.tx.block != explicit {
		return pgerr.New(pgerr.NoTransaction, "savepoints can only be used in transaction blocks")
	}
	i := len(points)
	if command.Op != sqltext.OpSavepoint {
		// A name that is used again hides the earlier savepoint.
		for i--; i >= 0 && points[i].name != command.Name; {
			i--
		}
	}
	if i < 0 {
		return pgerr.New(pgerr.NoSavepoint, "savepoint %s does not exist", pgerr.Quote(command.Name))
	}
	if command.Op == sqltext.OpRollbackTo {
		s.closePortals(i + 1)
	}
	if _, err := s.conn.Execute(s.ctx, engine.Call{Statement: statement}); err != nil {
		return err
	}
	switch command.Op {
	case sqltext.OpSavepoint:
		s.tx.savepoints = append(points, savepoint{command.Name, s.settings.values})
	case sqltext.OpRelease:
		s.tx.savepoints = points[:i]
		for _, p := range s.portals {
			p.depth = min(p.depth, i)
		}
	default:
		s.tx.savepoints, s.tx.failed, s.settings.values = points[:i+1], false, points[i].values
	}
	return nil
}
