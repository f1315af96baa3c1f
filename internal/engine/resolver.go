package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/task"
)

// A ResolvedFunc is told the late outcome of a commit, or why it stays unknown.
type ResolvedFunc func(commit *errmap.OutcomeUnknownError, committed bool, err error)

// These bound the work of resolving in the background.
const (
	maxResolving   = 1000
	resolveTimeout = 10 * time.Minute
	resolvePause   = time.Second
)

// A resolver sends the commits whose outcome is unknown again.
type resolver struct {
	db      *Database
	report  ResolvedFunc
	running atomic.Int32
}

func (r *resolver) start(commit *errmap.OutcomeUnknownError) {
	if r.running.Add(1) > maxResolving || !r.db.tasks.Go(func() { r.resolve(commit) }) {
		r.running.Add(-1)
		r.db.log().Warn("spandrel: a commit's outcome is unknown and will not be resolved in the background: too many are waiting, or the database is closed")
	}
}

func (r *resolver) resolve(commit *errmap.OutcomeUnknownError) {
	defer r.running.Add(-1)
	ctx, cancel := context.WithTimeout(r.db.tasks.Context(), resolveTimeout)
	defer cancel()
	for {
		committed, err := commit.Resolve(ctx)
		if !mayClear(err) || !task.Sleep(ctx, resolvePause) {
			r.report(commit, committed, err)
			return
		}
	}
}

// mayClear reports whether asking again later may settle an outcome.
func mayClear(err error) bool {
	unknown, ok := errors.AsType[*errmap.OutcomeUnknownError](err)
	if !ok {
		return false
	}
	cause := errmap.From(unknown.Cause)
	return cause.Action == errmap.Backoff || cause.Action == errmap.RetryIfSafe || errors.Is(cause, errmap.ErrTimeout)
}
