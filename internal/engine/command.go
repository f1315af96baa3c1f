package engine

import (
	"context"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
)

var errOwned = errmap.New(errmap.ErrTransactionState, "BeginTx opened this transaction, so end it with its Commit or Rollback method")

// command runs a client statement.
func (c *Conn) command(ctx context.Context, statement *Statement) (result Result, err error) {
	switch command := &statement.Command; command.Op {
	case sqltext.OpShow:
		result.Rows, err = c.show(ctx, command.Name)
	case sqltext.OpSet, sqltext.OpReset, sqltext.OpSetTransaction, sqltext.OpSetSessionCharacteristics:
		err = c.setCommand(command)
	case sqltext.OpBegin:
		err = c.Begin(ctx, modes(command.Modes))
	case sqltext.OpCommit, sqltext.OpRollback:
		err = c.endCommand(ctx, command.Op == sqltext.OpCommit)
	case sqltext.OpSavepoint, sqltext.OpRelease, sqltext.OpRollbackTo:
		err = c.savepointCommand(ctx, command)
	case sqltext.OpStartBatchDDL, sqltext.OpStartBatchDML:
		err = c.startBatch(ctx, command.Op == sqltext.OpStartBatchDDL)
	case sqltext.OpRunBatch, sqltext.OpAbortBatch:
		result, err = c.endBatch(ctx, command.Op == sqltext.OpRunBatch)
	case sqltext.OpDropDatabase:
		err = c.dropDatabase(ctx, command.Name)
	}
	return result, err
}

func modes(modes []sqltext.Mode) Option {
	return func(s *Settings) error {
		for _, mode := range modes {
			if err := s.Set(mode.Name, mode.Value); err != nil {
				return err
			}
		}
		return nil
	}
}

func (c *Conn) setCommand(command *sqltext.Command) error {
	switch {
	case command.Op == sqltext.OpSetTransaction && c.tx == nil:
		return errNoTransaction
	case command.Modes != nil:
		return c.change("", command.Op == sqltext.OpSetTransaction, modes(command.Modes))
	case command.Name == "":
		c.resetAll()
		return nil
	case command.Op == sqltext.OpReset, command.Default:
		return c.reset(command.Name, command.Local)
	}
	return c.Set(command.Name, command.Value, command.Local)
}

func (c *Conn) endCommand(ctx context.Context, commit bool) error {
	switch {
	case c.tx != nil && c.tx.kind == byAPI:
		return errOwned
	case commit:
		return c.Commit(ctx)
	}
	return c.Rollback(ctx)
}

func (c *Conn) endBatch(ctx context.Context, run bool) (Result, error) {
	switch {
	case run && c.batch != nil && c.batch.automatic:
		writes := c.batch.writes
		return Result{writes: writes}, c.flush(ctx)
	case !c.InBatch():
		return Result{}, errNoBatch
	case run:
		return c.runBatch(ctx)
	}
	c.dropBatch(errBatchDropped)
	return Result{}, nil
}
