package pooladapter

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/task"
)

// maxDetached bounds the sessions that are kept for unknown commits.
const maxDetached = 1000

// A regularPool lends out sessions that run one transaction at a time.
type regularPool struct {
	pool *Pool
	// min is zero when only the server's refusal to multiplex brought the pool
	// into use.
	min int

	mu sync.Mutex
	// open holds every session that counts towards max_sessions.
	open map[*session]struct{}
	// idle is a stack, so that a light load leaves most sessions unused and
	// the pool can shrink.
	idle     []*session
	pinging  int
	creating int
	waiters  list.List // of *waiter, oldest first
	detached []*session
	started  bool // min is to be kept
	closed   bool
}

// A waiter is a caller in line for a session.
type waiter struct {
	since   moment
	place   *list.Element
	done    chan struct{} // closed under mu, when session or err is set
	session *session
	err     error
}

// get takes a session. After a loss it prefers a new one, because sessions are
// often lost together.
func (r *regularPool) get(ctx context.Context, w *wait, afterLoss bool) (*session, error) {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil, rpc.ErrClosed
	}
	r.started = true
	if !afterLoss {
		if s := r.pop(); s != nil {
			r.mu.Unlock()
			return s, nil
		}
	}
	me := &waiter{since: now(), done: make(chan struct{})}
	me.place = r.waiters.PushBack(me)
	r.fill()
	r.mu.Unlock()
	task.Signal(r.pool.crowded)

	err := w.until(ctx, me.done)
	if err == nil {
		return me.session, me.err
	}
	r.mu.Lock()
	r.waiters.Remove(me.place)
	s, inUse, creating := me.session, r.inUse(), r.creating
	r.mu.Unlock()
	if errors.Is(err, errWaitedOut) {
		if s != nil {
			return s, nil
		}
		return nil, r.pool.noSession(inUse, creating)
	}
	if s != nil {
		r.put(s)
	}
	return nil, err
}

// inUse counts the sessions that are lent out. It needs r.mu. After close, open
// lacks those that are still being pinged.
func (r *regularPool) inUse() int { return max(len(r.open)-len(r.idle)-r.pinging, 0) }

// pop takes the idle session that was used last, if any. It needs r.mu.
func (r *regularPool) pop() *session {
	at := now()
	for len(r.idle) > 0 {
		last := len(r.idle) - 1
		s := r.idle[last]
		r.idle = slices.Delete(r.idle, last, last+1)
		if s.spent(at) {
			r.retire(s)
			continue
		}
		r.rehome(s)
		if r.inUse()*100 >= r.pool.cfg.MaxSessions*95 {
			task.Signal(r.pool.crowded)
		}
		return s
	}
	return nil
}

func (r *regularPool) rehome(s *session) {
	if s.home.Draining() {
		s.home.Unsettle()
		s.home = r.pool.channels.Settle()
	}
}

// put takes back a session that get returned.
func (r *regularPool) put(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.returned = now()
	r.offer(s, len(r.idle))
}

// offer gives s to the first waiter, or else puts it at the given depth of the
// idle stack, unless it is of no more use. It needs r.mu.
func (r *regularPool) offer(s *session, index int) {
	switch {
	case r.closed: // close has dealt with it
	case s.gone.Load() || s.condemned.Load() || s.spent(now()):
		r.retire(s)
		r.fill()
	case r.waiters.Len() > 0:
		r.rehome(s)
		r.answer(s, nil)
	default:
		r.idle = slices.Insert(r.idle, index, s)
	}
}

// answer ends the wait of the first waiter. It needs r.mu.
func (r *regularPool) answer(s *session, err error) {
	w := r.waiters.Remove(r.waiters.Front()).(*waiter)
	w.session, w.err = s, err
	close(w.done)
}

// forget stops counting s, which is not idle. It needs r.mu.
func (r *regularPool) forget(s *session) {
	delete(r.open, s)
	s.home.Unsettle()
}

// retire forgets s and deletes it on the server. It needs r.mu.
func (r *regularPool) retire(s *session) {
	r.forget(s)
	r.pool.delete(s)
}

// detach replaces a session in the pool, but leaves it on the server, where a
// new transaction on it would erase the outcome of its last commit.
func (r *regularPool) detach(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	r.forget(s)
	r.detached = append(r.detached, s)
	if len(r.detached) > maxDetached {
		r.pool.delete(r.detached[0])
		r.detached = slices.Delete(r.detached, 0, 1)
	}
	r.fill()
}

// close deletes every session, also those in use.
func (r *regularPool) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if len(r.open)+len(r.detached) > 0 {
		r.pool.channels.MakeRoom()
	}
	for s := range r.open {
		r.retire(s)
	}
	for _, s := range r.detached {
		r.pool.delete(s)
	}
	r.idle, r.detached = nil, nil
}
