package pooladapter

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/channel"
	"github.com/spandrel/spandrel/internal/rpc"
)

// A Holder is the transaction or result that a lease was taken for.
type Holder interface {
	// Reclaim ends work that inactive_transactions=close has found abandoned: it
	// rolls back, releases the lease and returns true, and the owner's later
	// calls fail with cause. It returns false if the work is in use. The pool
	// calls it from a goroutine of its own, and holds no lock meanwhile.
	Reclaim(cause error) bool
}

// A Lease is the right to use one session until Release. Its zero value is
// released, and it must not be copied or overwritten while it is held.
//
// The pool watches a lease for inactivity until Release. Watch and Spare let it
// do so for work that has no session yet, or needs one no longer.
//
// Watch, Acquire, Renew, Lost, Spare, Detach and Release must not run beside
// each other. The other methods are safe for concurrent use.
type Lease struct {
	pool    *Pool
	session atomic.Pointer[session] // nil when it has none
	channel atomic.Pointer[channel.Channel]

	watched   atomic.Bool
	active    atomic.Bool // there was activity since the last look
	busy      atomic.Int32
	streams   atomic.Int32
	abandoned atomic.Bool

	// While the lease is watched these are guarded by shard.mu.
	shard      *shard
	prev, next *Lease
	holding
}

// Watch starts to watch l, unless it is watched, and notes the caller's stack.
// The lease must be released. The holder may be nil.
func (p *Pool) Watch(l *Lease, use Use, holder Holder) { p.watch(l, use, holder, true) }

func (p *Pool) watch(l *Lease, use Use, holder Holder, trace bool) {
	if l.watched.Load() {
		return
	}
	l.pool, l.use, l.holder, l.taken = p, use, holder, now()
	l.seen, l.reported, l.origin.depth = l.taken, false, 0
	if trace && p.cfg.InactiveTransactions != dsn.InactiveOff {
		l.origin.capture()
	}
	if l.abandoned.Load() {
		l.abandoned.Store(false)
	}
	l.watched.Store(true)
	p.leases.add(l)
}

// Acquire waits at most acquire_timeout for a session, and gives it to l, which
// must have none. On success it does what Watch does. With no holder the work
// cannot be forgotten, so its stack, which is slow to get, is noted only if it
// keeps a regular session from others.
func (p *Pool) Acquire(ctx context.Context, l *Lease, use Use, holder Holder) error {
	if l.watched.Load() {
		l.Busy(true)
		defer l.Busy(false)
	}
	s, err := p.session(ctx, use, false)
	if err != nil {
		return err
	}
	p.watch(l, use, holder, holder != nil || !s.multiplexed)
	l.hold(s)
	return nil
}

func (l *Lease) hold(s *session) {
	if l.channel.Load() != s.home {
		l.channel.Store(s.home)
	}
	l.session.Store(s)
	l.shard.acquired[s.kind()].Add(1)
}

// Session returns the name of the session, or "" after Release.
func (l *Lease) Session() string {
	if s := l.session.Load(); s != nil {
		return s.name
	}
	return ""
}

// Multiplexed reports whether the session is a multiplexed one.
func (l *Lease) Multiplexed() bool {
	s := l.session.Load()
	return s != nil && s.multiplexed
}

var errReleased = errmap.New(errmap.ErrTransactionState, "the transaction has already given up its session")

// Enter implements rpc.Router. It takes a stream slot, waiting at most
// acquire_timeout. A lease keeps to one channel unless that fails or is drained.
func (l *Lease) Enter(ctx context.Context) (rpc.Route, error) {
	s, own := l.session.Load(), l.channel.Load()
	if s == nil {
		return rpc.Route{}, errReleased
	}
	route, err := l.pool.enter(ctx, own, s.headers, false)
	if err != nil {
		return route, err
	}
	if c := route.Conn.(*channel.Channel); c != own {
		l.channel.CompareAndSwap(own, c)
	}
	l.streams.Add(1)
	l.Touch()
	return route, nil
}

// Leave implements rpc.Router.
func (l *Lease) Leave(route rpc.Route, err error) {
	l.streams.Add(-1)
	if leave(route, err) {
		l.channel.Store(nil)
	}
	if s := l.session.Load(); err == nil && s != nil && !s.multiplexed {
		s.contact.Store(int64(now()))
	}
}

// Touch records activity. It is cheap enough to call for every row.
func (l *Lease) Touch() {
	if !l.active.Load() {
		l.active.Store(true)
	}
}

// Busy brackets an operation that may block on the server, during which the
// lease is not inactive. Calls nest, and may span Acquire, Renew and Release.
func (l *Lease) Busy(busy bool) {
	l.Touch()
	if busy {
		l.busy.Add(1)
	} else {
		l.busy.Add(-1)
	}
}

// Abandoned reports whether the pool has found the lease inactive, and nothing
// has happened to it since. Reclaim should check it under the holder's own
// lock, because the owner may have come back while the pool was on its way.
func (l *Lease) Abandoned() bool {
	return l.abandoned.Load() && !l.active.Load() && l.busy.Load() == 0 && l.watched.Load()
}

// Lost reports that a call failed with errmap.ErrSessionLost. If the code of
// cause is Unimplemented, the session is well but cannot serve this Use, which
// gets regular sessions from now on.
func (l *Lease) Lost(cause error) {
	s := l.session.Load()
	switch {
	case s == nil:
	case cause == nil || errmap.From(cause).Code != codes.Unimplemented:
		l.pool.lose(s)
	case s.multiplexed:
		l.pool.useRegular(l.use)
	default:
		s.condemned.Store(true)
	}
}

// Renew exchanges a lost session for another. On failure the lease is released.
func (l *Lease) Renew(ctx context.Context, cause error) error {
	if !l.watched.Load() {
		return errReleased
	}
	l.Busy(true)
	defer l.Busy(false)
	wasRegular := !l.Multiplexed()
	l.Lost(cause)
	l.Spare()
	s, err := l.pool.session(ctx, l.use, wasRegular)
	if err != nil {
		l.Release()
		return err
	}
	l.hold(s)
	return nil
}

// Detach releases the lease after a commit whose outcome is unknown, and
// returns a router for sending that Commit again. A regular session is replaced
// in the pool, and stays on the server as it is.
func (l *Lease) Detach() rpc.Router {
	defer l.Release()
	s := l.letGo()
	if s == nil {
		return new(Lease)
	}
	if !s.multiplexed {
		l.pool.regular.detach(s)
	}
	return l.pool.Router(s.headers)
}

// Spare gives the session back, if there is one. The lease is still watched.
func (l *Lease) Spare() {
	if s := l.letGo(); s != nil && !s.multiplexed {
		l.pool.regular.put(s)
	}
}

// Release ends the lease. It does nothing if the lease has ended.
func (l *Lease) Release() {
	l.Spare()
	if l.watched.Swap(false) {
		l.shard.remove(l)
	}
}

func (l *Lease) letGo() *session {
	s := l.session.Swap(nil)
	if s != nil {
		l.shard.released[s.kind()].Add(1)
	}
	return s
}
