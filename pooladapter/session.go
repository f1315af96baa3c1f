package pooladapter

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/channel"
	"github.com/spandrel/spandrel/internal/rpc"
)

type session struct {
	name        string
	headers     rpc.Headers
	multiplexed bool
	created     moment

	// The rest is for regular sessions.
	contact   atomic.Int64 // the moment of the last call that succeeded
	gone      atomic.Bool  // the server has lost it
	condemned atomic.Bool  // it is to be deleted when it comes back
	// These are written under regularPool.mu, while no lease has the session.
	home     *channel.Channel
	returned moment
}

// A moment is a reading of the wall clock. The server's timers run on while
// this machine sleeps, and Go's monotonic clock does not.
type moment int64

func now() moment { return moment(time.Now().UnixNano()) }

func (m moment) since(earlier moment) time.Duration { return time.Duration(m - earlier) }

func (p *Pool) newSession(s *spannerpb.Session) *session {
	at := now()
	created := &session{
		name: s.GetName(), headers: rpc.NewHeaders(p.database, "session", s.GetName()),
		created: at, returned: at,
	}
	created.contact.Store(int64(at))
	p.created.Add(1)
	return created
}

// session waits at most acquire_timeout for a session that can serve use.
func (p *Pool) session(ctx context.Context, use Use, afterLoss bool) (*session, error) {
	if err := p.requireDatabase(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, rpc.Ended(ctx, nil)
	}
	w := wait{pool: p}
	defer w.finish()
	for !p.needsRegular[use].Load() {
		if s := p.multiplexed.current.Load(); s != nil {
			return s, nil
		}
		if err := p.awaitMultiplexed(ctx, &w); err != nil {
			return nil, err
		}
	}
	return p.regular.get(ctx, &w, afterLoss)
}

// A wait is one caller's share of acquire_timeout. It costs nothing until the
// caller has to block.
type wait struct {
	pool    *Pool
	start   time.Time
	timeout *time.Timer
}

var errWaitedOut = errors.New("acquire_timeout has passed")

// until blocks until done is closed.
func (w *wait) until(ctx context.Context, done <-chan struct{}) error {
	p := w.pool
	if w.timeout == nil {
		w.start, w.timeout = time.Now(), time.NewTimer(p.cfg.AcquireTimeout)
		p.sessionWaits.Add(1)
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return rpc.Ended(ctx, p.lastTrouble())
	case <-p.life.Done():
		return rpc.ErrClosed
	case <-w.timeout.C:
		p.sessionTimeouts.Add(1)
		return errWaitedOut
	}
}

func (w *wait) finish() {
	if w.timeout != nil {
		w.timeout.Stop()
		w.pool.sessionWaited.Add(int64(time.Since(w.start)))
	}
}

// lastTrouble returns what keeps sessions from being created, if that is known.
func (p *Pool) lastTrouble() error {
	if err := p.trouble.Load(); err != nil {
		return err
	}
	return p.channels.Obstacle()
}

// create makes a call that creates sessions. It has connect_timeout to itself,
// whatever the deadlines of those who wait for it.
func (p *Pool) create(ctx context.Context, home *channel.Channel, method string, request, reply proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, p.cfg.ConnectTimeout)
	defer cancel()
	r := &creationRouter{router{pool: p, headers: rpc.NewHeaders(p.database, "database", p.database), home: home}}
	err := p.client.Invoke(ctx, r, rpc.Method{Name: method, Leader: true}, request, reply)
	switch {
	case err == nil:
		return nil
	case p.life.Err() != nil:
		return rpc.ErrClosed
	case errors.Is(err, errmap.ErrTimeout):
		if trouble := p.lastTrouble(); trouble != nil {
			err = errmap.New(errmap.ErrTimeout, "%w", trouble)
		}
		return errmap.From(err).Explain("no session on %s after %v (connect_timeout)", p.database, p.cfg.ConnectTimeout)
	}
	return errmap.From(err).Explain("cannot create a session on %s", p.database)
}

// creationRouter remembers why attempts fail, for callers who stop waiting
// before the retries end.
type creationRouter struct{ router }

func (r *creationRouter) Leave(route rpc.Route, err error) {
	if err == nil {
		r.pool.trouble.Store(nil)
	} else if !errors.Is(err, errmap.ErrTimeout) {
		r.pool.trouble.Store(errmap.From(err))
	}
	r.router.Leave(route, err)
}
