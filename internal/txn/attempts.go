package txn

import (
	"context"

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
	losses  int    // sessions lost since the last abort or success
	aborted []byte // the id of the last attempt that Spanner aborted
	// conflict is why the latest Txn ended, if running it again may succeed.
	conflict *errmap.Error
}

// maxLosses stops the retries when every new session is lost too.
const maxLosses = 20

// Again reports whether the latest Txn ended in a conflict. If so, it waits
// until the work should run again, or returns why it cannot.
func (a *Attempts) Again(ctx context.Context) (bool, error) {
	conflict := a.conflict
	if conflict == nil {
		return false, nil
	}
	a.conflict = nil
	return true, a.pause(ctx, conflict)
}

// Expired returns the error of work whose context ended after earlier
// conflicts, given that of its last run.
func (a *Attempts) Expired(ctx context.Context, last *errmap.Error) error {
	return errmap.From(rpc.Ended(ctx, last)).Explain("transaction not committed after %d attempts", a.failed+1)
}

// Conflict returns why the latest Txn ended, if running it again may succeed.
func (a *Attempts) Conflict() *errmap.Error { return a.conflict }

// pause waits before the next attempt. It takes nothing from the retry budget:
// contention on one row says nothing about the health of the server.
func (a *Attempts) pause(ctx context.Context, cause *errmap.Error) error {
	a.failed++
	if err := a.client.Sleep(ctx, a.backoff.Next(cause.RetryDelay), cause); err != nil {
		return errmap.From(err).Explain("transaction not committed after %d attempts", a.failed)
	}
	a.client.CountRetry(cause.Code)
	return nil
}
