package txn

import (
	"context"
	"sync"
	"time"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/pooladapter"
)

// Env is what the transactions of one connector share.
type Env struct {
	Pool *pooladapter.Pool
	// OnUnknown, if set, is told of each commit whose outcome is unknown.
	OnUnknown func(*errmap.OutcomeUnknownError)

	mu       sync.Mutex // guards closing, and the start of cleanups
	closing  bool
	cleanups sync.WaitGroup
}

// cleanUp runs f without holding up a caller whose context has ended.
func (e *Env) cleanUp(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closing {
		go f() // its calls fail at once, or as soon as the pool has closed
		return
	}
	e.cleanups.Go(f)
}

// closeGrace is how long Close lets rollbacks finish.
const closeGrace = time.Second

// Close lets the rollbacks in flight finish, briefly, and closes the pool.
func (e *Env) Close() error {
	e.mu.Lock()
	e.closing = true
	e.mu.Unlock()
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	go func() {
		e.cleanups.Wait()
		cancel()
	}()
	<-grace.Done()
	err := e.Pool.Close()
	e.cleanups.Wait()
	return err
}

func (e *Env) unknown(what string, cause error, resolve func(context.Context) (bool, error)) *errmap.OutcomeUnknownError {
	e.Pool.Client().CountUnknown()
	return errmap.Unknown(what, cause, resolve)
}
