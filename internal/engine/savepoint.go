package engine

import (
	"context"
	"slices"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/txn"
)

// A savepoint is a point in the open transaction.
type savepoint struct {
	name  string
	mark  txn.Mark
	state state
}

func (c *Conn) savepoint(name string) savepoint {
	return savepoint{name: name, mark: c.tx.txn.Mark(), state: c.state}
}

func (c *Conn) undo(to savepoint) error {
	c.dropBatch(errBatchDropped)
	c.restore(to.state)
	c.tx.failed = nil
	return c.tx.txn.RollbackTo(to.mark)
}

// savepointCommand runs SAVEPOINT, RELEASE or ROLLBACK TO.
func (c *Conn) savepointCommand(ctx context.Context, command *sqltext.Command) error {
	tx := c.tx
	if tx == nil {
		return errNoTransaction
	}
	if command.Op == sqltext.OpSavepoint {
		err := c.flush(ctx)
		if err == nil {
			tx.savepoints = append(tx.savepoints, c.savepoint(command.Name))
		}
		return err
	}
	// A name that is used again hides the earlier savepoint.
	for i, point := range slices.Backward(tx.savepoints) {
		switch {
		case point.name != command.Name:
			continue
		case command.Op == sqltext.OpRollbackTo:
			tx.savepoints = tx.savepoints[:i+1]
			return c.undo(point)
		case tx.failed == nil:
			tx.savepoints = tx.savepoints[:i]
		}
		return tx.failed
	}
	return errmap.New(errmap.ErrTransactionState, "savepoint %q does not exist", command.Name).WithState("3B001")
}
