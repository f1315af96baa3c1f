package pooladapter

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/channel"
	"github.com/spandrel/spandrel/internal/task"
)

// emptyBatchPause follows a batch of no sessions, before more are asked for.
const emptyBatchPause = 250 * time.Millisecond

// start fills the pool to its minimum, in the background.
func (r *regularPool) start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started = true
	r.fill()
}

// fill starts to create what the waiters and the minimum need. It needs r.mu.
func (r *regularPool) fill() {
	if r.started {
		r.fillTo(r.min)
	}
}

func (r *regularPool) fillTo(minimum int) {
	if r.closed {
		return
	}
	room := func() int { return r.pool.cfg.MaxSessions - len(r.open) - r.creating }
	// Those who wanted a new session take an old one if there is no room.
	for r.waiters.Len() > r.creating+room() && len(r.idle) > 0 {
		if s := r.pop(); s != nil {
			r.answer(s, nil)
		}
	}
	n := min(max(minimum-len(r.open), r.waiters.Len())-r.creating, room())
	if n > 0 {
		r.creating += n
		began := now()
		r.pool.tasks.Go(func() { r.create(n, began) })
	}
}

// create spreads n new sessions over the channels.
func (r *regularPool) create(n int, began moment) {
	if err := r.pool.channels.Open(r.pool.life); err != nil {
		r.created(nil, n, began, err)
		return
	}
	shares := map[*channel.Channel]int{}
	for range n {
		shares[r.pool.channels.Settle()]++
	}
	var batches sync.WaitGroup
	for home, share := range shares {
		batches.Go(func() {
			sessions, err := r.createBatch(home, share)
			for range share - len(sessions) {
				home.Unsettle()
			}
			r.created(sessions, share, began, err)
		})
	}
	batches.Wait()
}

// createBatch may return fewer than n sessions.
func (r *regularPool) createBatch(home *channel.Channel, n int) ([]*session, error) {
	p := r.pool
	var reply spannerpb.BatchCreateSessionsResponse
	// Close lets the call finish, so as to learn which sessions to delete.
	err := p.create(p.tasks.Context(), home, spannerpb.Spanner_BatchCreateSessions_FullMethodName, &spannerpb.BatchCreateSessionsRequest{
		Database:        p.database,
		SessionTemplate: &spannerpb.Session{Labels: p.cfg.SessionLabels, CreatorRole: p.cfg.DatabaseRole},
		SessionCount:    int32(min(n, channel.Streams)),
	}, &reply)
	if err != nil {
		return nil, err
	}
	var sessions []*session
	for _, created := range reply.GetSession() {
		if created.GetName() == "" {
			return sessions, errNameless
		}
		s := p.newSession(created)
		if s.home = home; len(sessions) < n {
			sessions = append(sessions, s)
		} else {
			p.delete(s)
		}
	}
	if len(sessions) == 0 {
		task.Sleep(p.life, emptyBatchPause)
	}
	return sessions, nil
}

// created ends a creation of asked sessions.
func (r *regularPool) created(sessions []*session, asked int, began moment, err error) {
	if err != nil && r.pool.life.Err() == nil {
		r.pool.log.Debug("spandrel: cannot create sessions", "database", r.pool.database, "error", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.creating -= asked
	for _, s := range sessions {
		r.add(s)
	}
	if err == nil {
		r.fill()
		return
	}
	r.fail(asked, began, err)
	// The minimum can wait for the next upkeep. Trying for it now would spin.
	r.fillTo(0)
}

// fail passes the failure of a creation to the waiters that it concerns.
func (r *regularPool) fail(asked int, began moment, err error) {
	hopeless, timedOut := len(r.open) == 0, errors.Is(err, errmap.ErrTimeout)
	for n := 0; r.waiters.Len() > 0 && (hopeless || n < asked); n++ {
		// After a timeout, one who came late or may yet get a used session waits on.
		if timedOut && (!hopeless || r.waiters.Front().Value.(*waiter).since > began) {
			return
		}
		r.answer(nil, err)
	}
}

// add takes in a new session. It needs r.mu.
func (r *regularPool) add(s *session) {
	r.open[s] = struct{}{}
	if r.closed || len(r.open) > r.pool.cfg.MaxSessions {
		r.retire(s)
		return
	}
	// A batch is all on one channel, so it is shuffled in to spread the load.
	r.offer(s, rand.N(len(r.idle)+1))
}

// adopt takes in the regular session that a server sent for a multiplexed one.
func (r *regularPool) adopt(s *session) {
	s.home = r.pool.channels.Settle()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(s)
}
