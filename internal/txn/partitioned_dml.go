package txn

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/wire"
)

// UpdatePartitioned runs the one statement of a partitioned DML transaction,
// and returns a lower bound of the rows changed. Partitions commit one by one,
// so once the statement has started, a failure leaves its outcome unknown.
func (t *Txn) UpdatePartitioned(ctx context.Context, s *Statement) (count int64, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.end(ctx, errEnded)
	started := false
	err = t.run(ctx, func() error {
		if err := t.begin(ctx, nil); err != nil {
			return err
		}
		var c cursor
		err := c.open(ctx, t, s)
		if err == nil {
			started = true
			_, _, err = c.Gather(nil)
			c.Close()
		}
		if err == nil {
			var ok bool
			if count, ok = wire.RowCount(c.Stats()); !ok {
				return wire.ErrMalformed
			}
			return nil
		}
		e := errmap.From(err)
		started = started || c.Call().Doubt || c.Call().Attempts() > 0 && !refusedUpFront(e)
		if e.Code == codes.Internal && e.Action == errmap.Backoff {
			return errmap.New(errmap.ErrSerialization, "partitioned DML was interrupted: %w", e)
		}
		return err
	})
	if err != nil && started {
		return 0, t.env.unknown("partitioned DML statement, or a part of it,", err, nil)
	}
	return count, err
}

// refusedUpFront reports whether Spanner gives e before it runs any partition.
func refusedUpFront(e *errmap.Error) bool {
	switch e.Code {
	case codes.InvalidArgument, codes.NotFound, codes.PermissionDenied, codes.Unauthenticated, codes.Unimplemented:
		return !errors.Is(e, errmap.ErrLimit) && !errors.Is(e, errmap.ErrForeignKey)
	}
	return false
}
