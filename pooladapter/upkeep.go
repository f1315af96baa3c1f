package pooladapter

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
)

// Spanner may drop a regular session after an hour without a call, or at the
// age of 28 days.
const (
	pingAfter    = 45 * time.Minute
	expireAfter  = 59 * time.Minute
	replaceAfter = 27 * 24 * time.Hour
	// shrinkAfter is how long a session above the minimum may go unused.
	shrinkAfter = 10 * time.Minute

	pingers       = 16
	upkeepTimeout = 10 * time.Second
)

func (s *session) quiet(at moment) time.Duration { return at.since(moment(s.contact.Load())) }

// spent reports whether the server may drop s at any time.
func (s *session) spent(at moment) bool {
	return s.quiet(at) >= expireAfter || at.since(s.created) >= replaceAfter
}

// upkeep shrinks the pool, replaces old sessions and keeps the rest alive.
func (r *regularPool) upkeep() {
	r.mu.Lock()
	at, due := now(), 0
	r.idle = slices.DeleteFunc(r.idle, func(s *session) bool {
		if s.spent(at) || len(r.open) > r.min && at.since(s.returned) >= shrinkAfter {
			r.retire(s)
			return true
		}
		if r.rehome(s); s.quiet(at) >= pingAfter {
			due++
		}
		return false
	})
	r.fill()
	r.mu.Unlock()

	var group sync.WaitGroup
	for range min(due, pingers) {
		group.Go(func() {
			for r.pingOne() {
			}
		})
	}
	group.Wait()
}

// pingOne keeps one session alive, and reports whether to go on to another.
func (r *regularPool) pingOne() bool {
	r.mu.Lock()
	at := now()
	i := slices.IndexFunc(r.idle, func(s *session) bool { return s.quiet(at) >= pingAfter })
	if i < 0 {
		r.mu.Unlock()
		return false
	}
	s := r.idle[i]
	r.idle = slices.Delete(r.idle, i, i+1)
	r.pinging++
	r.mu.Unlock()

	p := r.pool
	ctx, cancel := context.WithTimeout(p.life, upkeepTimeout)
	defer cancel()
	err := p.client.Invoke(ctx, &router{pool: p, headers: s.headers, home: s.home},
		rpc.Method{Name: spannerpb.Spanner_ExecuteSql_FullMethodName},
		&spannerpb.ExecuteSqlRequest{
			Session: s.name, Sql: "SELECT 1",
			RequestOptions: &spannerpb.RequestOptions{Priority: spannerpb.RequestOptions_PRIORITY_LOW},
		}, &spannerpb.ResultSet{})
	if err == nil {
		s.contact.Store(int64(now()))
	} else if errors.Is(err, errmap.ErrSessionLost) {
		p.lose(s)
		err = nil
	} else if p.life.Err() == nil {
		p.log.Debug("spandrel: cannot keep a session alive", "session", s.name, "error", err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.pinging--
	if err != nil {
		// On top, so that it does not keep the others from their turn.
		r.offer(s, len(r.idle))
		return false
	}
	r.offer(s, 0)
	return true
}

// lose records that the server no longer has s.
func (p *Pool) lose(s *session) {
	// First, so that nobody who has reported the loss is given s again.
	p.multiplexed.current.CompareAndSwap(s, nil)
	if s.gone.Swap(true) {
		return
	}
	p.lost.Add(1)
	p.log.Debug("spandrel: the server lost a session", "session", s.name)
}

// delete deletes a regular session in the background. If that fails, the
// server drops it within an hour.
func (p *Pool) delete(s *session) {
	if s.gone.Load() {
		return
	}
	r := &router{pool: p, headers: rpc.NewHeaders(p.database, "name", s.name), home: s.home, closing: true}
	p.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(p.tasks.Context(), upkeepTimeout)
		defer cancel()
		err := p.client.Invoke(ctx, r, rpc.Method{Name: spannerpb.Spanner_DeleteSession_FullMethodName},
			&spannerpb.DeleteSessionRequest{Name: s.name}, &emptypb.Empty{})
		if err != nil {
			p.log.Debug("spandrel: cannot delete a session", "session", s.name, "error", err)
		}
	})
}
