package txn

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pooladapter"
)

// A Txn is one transaction. It takes a session at its first statement. Its
// methods, and those of its results, are for one goroutine at a time.
type Txn struct {
	env      *Env
	options  Options
	attempts Attempts // unless options names others

	// mu keeps the pool's Reclaim from running beside the owner. It guards all
	// that follows.
	mu     sync.Mutex
	lease  pooladapter.Lease
	leased bool
	waits  int // depth of waiting calls

	attempt
	// stale says that the current attempt has not run the journal yet.
	stale bool
	// rollingBack is closed when the last abandoned attempt has been rolled back.
	rollingBack chan struct{}

	journal       []*Outcome
	mutations     []wire.Mutation
	open          []*Rows
	firstOpen     [1]*Rows
	partitioned   []*Partitions
	readTimestamp time.Time
	// err is what every call returns once the transaction has ended.
	err error
}

// New returns a transaction. It costs no round trip.
func New(env *Env, options Options) *Txn {
	t := &Txn{env: env}
	t.configure(options)
	return t
}

// Announce returns a transaction whose options are not known yet. The pool
// watches it from now on, in case its owner forgets it.
func Announce(env *Env) *Txn {
	t := New(env, Options{Use: pooladapter.ReadWrite})
	t.Watch()
	return t
}

// Watch has the pool note the caller's stack now, when it is shorter and so
// quicker to walk than at the first statement. The transaction must be ended.
func (t *Txn) Watch() { t.env.Pool.Watch(&t.lease, t.options.Use, t) }

// Configure gives an announced transaction its options, before its first statement.
func (t *Txn) Configure(options Options) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.configure(options)
}

func (t *Txn) configure(options Options) {
	if t.options = options; options.Attempts == nil {
		t.options.Attempts = &t.attempts
	}
	t.options.Attempts.client = t.env.Pool.Client()
	t.open = t.firstOpen[:0]
}

// ReadTimestamp returns the moment that a read-only transaction reads, once it
// has read.
func (t *Txn) ReadTimestamp() time.Time { return t.readTimestamp }

// Ended reports whether the transaction can no longer commit, or has.
func (t *Txn) Ended() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err != nil
}

var errEnded = errmap.New(errmap.ErrTransactionState, "the transaction has ended")

// waiting tells the pool that the owner is waiting for Spanner, not idle.
func (t *Txn) waiting(start bool) {
	if start {
		t.waits++
	} else {
		t.waits--
	}
	if start && t.waits == 1 || t.waits == 0 {
		t.lease.Busy(start)
	}
}

// run calls op in an attempt that has run the journal, and again in a new one
// for as long as attempts end and can be replayed.
func (t *Txn) run(ctx context.Context, op func() error) error {
	for {
		if err := t.acquire(ctx); err != nil {
			return err
		}
		t.waiting(true)
		err := t.catchUp(ctx)
		if err == nil {
			err = op()
		}
		t.waiting(false)
		if err == nil {
			t.options.Attempts.losses = 0
			return nil
		}
		if err := t.recover(ctx, err); err != nil {
			return err
		}
	}
}

func (t *Txn) acquire(ctx context.Context) error {
	if t.err != nil || t.leased {
		return t.err
	}
	var holder pooladapter.Holder
	if !t.options.Autocommit {
		holder = t
	}
	err := t.env.Pool.Acquire(ctx, &t.lease, t.options.Use, holder)
	t.leased = err == nil
	return err
}

// catchUp readies the current attempt for a new statement.
func (t *Txn) catchUp(ctx context.Context) error {
	if t.sealed {
		t.abandon()
	}
	if !t.rolledBack(ctx) {
		return rpc.Ended(ctx, nil)
	}
	if t.stale {
		return t.replay(ctx)
	}
	return nil
}

// recover returns nil if err ended only the attempt and another may follow.
func (t *Txn) recover(ctx context.Context, err error) error {
	cause, ok := errors.AsType[*errmap.Error](err)
	if !ok || t.err != nil {
		return err
	}
	history := t.options.Attempts
	switch cause.Action {
	case errmap.RerunTransaction:
		if t.id != nil {
			history.aborted = t.id
		}
		t.drop()
		if !t.options.Replay {
			return t.conflict(ctx, cause)
		}
		return history.pause(ctx, cause)

	case errmap.NewSession:
		t.drop()
		history.aborted = nil
		if history.losses++; history.losses > maxLosses {
			t.lease.Lost(cause)
			t.end(ctx, err)
			return err
		}
		if !t.options.Replay && len(t.journal) > 0 {
			t.lease.Lost(cause)
			return t.conflict(ctx, errmap.New(errmap.ErrSerialization, "the transaction was lost with its session; run it again: %w", cause))
		}
		// Pause first, so that the new session is as fresh as can be.
		if history.losses == 1 {
			history.client.CountRetry(cause.Code)
		} else if err := history.pause(ctx, cause); err != nil {
			t.lease.Lost(cause)
			return err
		}
		err := t.lease.Renew(ctx, cause)
		t.leased = err == nil
		return err
	}
	return err
}

// conflict ends the transaction with an error that a rerun may avoid.
func (t *Txn) conflict(ctx context.Context, cause *errmap.Error) error {
	t.options.Attempts.conflict = cause
	t.end(ctx, cause)
	return cause
}

// Verdict reports whether err is Spanner's answer to the statement itself, and
// not a failure to get one.
func Verdict(err error) bool {
	e, ok := errors.AsType[*errmap.Error](err)
	if !ok || e.Action != errmap.Fail || e.RequestID == "" || errors.Is(e, errmap.ErrClosed) {
		return false
	}
	switch e.Code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.FailedPrecondition, codes.OutOfRange, codes.Unimplemented:
		return true
	}
	return false
}

// endsAttempt reports whether err says that the server has dropped the attempt.
func endsAttempt(err error) bool {
	e, ok := errors.AsType[*errmap.Error](err)
	return ok && (e.Action == errmap.RerunTransaction || e.Action == errmap.NewSession)
}

// Rollback ends the transaction, if it has not ended. The Rollback call is
// sent even if ctx has ended; ctx only bounds the wait for its reply.
func (t *Txn) Rollback(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end(ctx, errEnded)
}

// Reclaim implements pooladapter.Holder.
func (t *Txn) Reclaim(cause error) bool {
	if !t.mu.TryLock() {
		return false
	}
	defer t.mu.Unlock()
	if t.err != nil || !t.lease.Abandoned() {
		return false
	}
	t.end(context.Background(), cause)
	return true
}

// end rolls back the attempt, if one is alive, and returns the session.
func (t *Txn) end(ctx context.Context, cause error) {
	if t.err != nil {
		return
	}
	t.err = cause
	t.abandon()
	for _, rows := range t.open {
		rows.err = cause
	}
	for _, p := range t.partitioned {
		p.stop(cause)
	}
	t.journal, t.mutations, t.partitioned = nil, nil, nil
	if t.rolledBack(ctx) {
		t.lease.Release()
		return
	}
	done := t.rollingBack
	t.env.cleanUp(func() {
		<-done
		t.lease.Release()
	})
}
