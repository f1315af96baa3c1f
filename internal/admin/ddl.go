package admin

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync/atomic"
	"uuid"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
)

// A Change is one schema operation. The client chooses its id, so that sending
// it again cannot run it twice.
type Change struct {
	ID string

	client     *Client
	statements []string
	sent       atomic.Bool // the server may have it
	// accepted is the server's first word on the operation.
	accepted atomic.Pointer[longrunningpb.Operation]
}

// Change returns an operation of the given statements, not yet sent.
func (c *Client) Change(statements []string) *Change {
	return &Change{ID: "spandrel_" + strings.ReplaceAll(uuid.New().String(), "-", ""), client: c, statements: statements}
}

// Running returns the operation that has the given id or full name.
func (c *Client) Running(id string) *Change {
	change := &Change{ID: path.Base(id), client: c}
	change.accepted.Store(&longrunningpb.Operation{Name: change.name()})
	return change
}

func (c *Change) name() string { return c.client.config.DatabasePath() + "/operations/" + c.ID }

// Start returns once the server has accepted the operation.
func (c *Change) Start(ctx context.Context) error {
	if c.accepted.Load() != nil {
		return nil
	}
	database := c.client.config.DatabasePath()
	request := &databasepb.UpdateDatabaseDdlRequest{Database: database, Statements: c.statements, OperationId: c.ID}
	op := new(longrunningpb.Operation)
	call := c.client.pool.Client().Call(rpc.Method{Name: databasepb.DatabaseAdmin_UpdateDatabaseDdl_FullMethodName, Admin: true})
	err := call.Invoke(ctx, c.client.router("database", database), request, op)
	if call.Doubt {
		c.sent.Store(true)
	}
	if err != nil {
		if !c.sent.Load() {
			return err
		}
		// An earlier send may be why this one failed. The operation knows.
		if op, err = c.find(ctx, errmap.From(err)); err != nil {
			return err
		}
	}
	c.accepted.Store(op)
	return nil
}

func (c *Change) find(ctx context.Context, refusal *errmap.Error) (*longrunningpb.Operation, error) {
	op := &longrunningpb.Operation{Name: c.name()}
	if refusal.Code == codes.AlreadyExists {
		return op, nil
	}
	if refusal.Code == codes.InvalidArgument || refusal.Code == codes.FailedPrecondition || refusal.Code == codes.NotFound {
		op, err := c.client.await(ctx, op)
		if err == nil {
			return op, nil
		}
		if errors.Is(err, errmap.ErrNotFound) {
			return nil, refusal
		}
	}
	return nil, c.unknown("DDL", refusal)
}

// Wait starts the operation if need be, and waits for its end. If one of
// several statements failed, the error is an *errmap.BatchError.
func (c *Change) Wait(ctx context.Context) error {
	if err := c.Start(ctx); err != nil {
		return err
	}
	op, err := c.client.await(ctx, c.accepted.Load())
	if err != nil {
		if c.statements == nil && errors.Is(err, errmap.ErrNotFound) {
			return err
		}
		return c.unknown("DDL operation "+c.ID+" is still running (spandrel.WaitDDL waits for it again) and", err)
	}
	if err = failure(op); err == nil {
		return nil
	}
	var progress databasepb.UpdateDatabaseDdlMetadata
	_ = op.GetMetadata().UnmarshalTo(&progress) // without it, nothing is known to be applied
	if max(len(c.statements), len(progress.GetStatements())) > 1 {
		applied := len(progress.GetCommitTimestamps())
		return &errmap.BatchError{Index: applied, Applied: applied, Err: err}
	}
	return err
}

func (c *Change) unknown(what string, cause error) error {
	e := errmap.Unknown(what, cause, func(ctx context.Context) (bool, error) {
		err := c.Wait(ctx)
		return err == nil, err
	})
	e.Operation = c.ID
	return e
}
