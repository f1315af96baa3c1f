package txn

import (
	"context"
	"errors"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
)

// Attempts is the history of one piece of work through its aborts, whether a
// Txn replays it or a caller runs it again in a new Txn. The zero value is
// ready to use.
type Attempts struct {
	client  *rpc.Client
	backoff rpc.Backoff
	failed  int
	losses  int           // sessions lost since the last abort or success
	aborted []byte        // the id of the last attempt that Spanner aborted
	last    *errmap.Error // the last conflict that was waited out
	// conflict is why the latest Txn ended, if running it again may succeed.
	conflict *errmap.Error
}

// maxLosses stops the retries when every new session is lost too.
const maxLosses = 20

// Again takes the error with which a run of the work ended. If its Txn met a
// conflict, Again waits and returns true. Otherwise, or when time has run out,
// it returns the error to report.
func (a *Attempts) Again(ctx context.Context, err error) (bool, error) {
	conflict := a.conflict
	a.conflict = nil
	switch {
	case err == nil, errors.Is(err, errmap.ErrOutcomeUnknown):
		return false, err
	case conflict != nil:
		err = a.pause(ctx, conflict)
		return err == nil, err
	case a.last == nil, errors.Is(err, a.last):
		return false, err
	case errors.Is(err, context.DeadlineExceeded):
		return false, a.expired(errmap.ErrTimeout, err)
	case errors.Is(err, context.Canceled):
		return false, a.expired(errmap.ErrCanceled, err)
	}
	return false, err
}

func (a *Attempts) expired(kind *errmap.Kind, err error) error {
	return errmap.New(kind, "transaction not committed after %d attempts: %w; the last conflict: %w", a.failed+1, err, a.last)
}

// pause waits before the next attempt. It takes nothing from the retry budget:
// contention on one row says nothing about the health of the server.
func (a *Attempts) pause(ctx context.Context, cause *errmap.Error) error {
	a.failed, a.last = a.failed+1, cause
	if err := a.client.Sleep(ctx, a.backoff.Next(cause.RetryDelay), cause); err != nil {
		return errmap.From(err).Explain("transaction not committed after %d attempts", a.failed)
	}
	a.client.CountRetry(cause.Code)
	return nil
}
