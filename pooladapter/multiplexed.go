package pooladapter

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/task"
)

const (
	rotateAfter = 7 * 24 * time.Hour
	rotateRetry = 10 * time.Minute
)

// multiplexed is the one session that all leases share. It needs no keep-alive
// and cannot be deleted.
type multiplexed struct {
	current  atomic.Pointer[session] // nil at first, and after a loss
	creation task.Flight
	tried    moment // when rotate last acted
}

// awaitMultiplexed returns nil when there is a session, or it is known that the
// server does not multiplex.
func (p *Pool) awaitMultiplexed(ctx context.Context, w *wait) error {
	for late := false; ; late = true {
		run, started := p.multiplexed.creation.Join(p.tasks, func() error { return p.replaceMultiplexed(nil) })
		if err := w.until(ctx, run.Done); errors.Is(err, errWaitedOut) {
			return p.noMultiplexed()
		} else if err != nil {
			return err
		}
		// A caller who came as a creation was running out of time gets another.
		if started || late || !errors.Is(run.Err, errmap.ErrTimeout) {
			return run.Err
		}
	}
}

// replaceMultiplexed creates a session, unless old has been replaced already.
func (p *Pool) replaceMultiplexed(old *session) error {
	if current := p.multiplexed.current.Load(); current != nil && current != old || p.allRegular() {
		return nil
	}
	var reply spannerpb.Session
	err := p.create(p.life, nil, spannerpb.Spanner_CreateSession_FullMethodName, &spannerpb.CreateSessionRequest{
		Database: p.database,
		Session:  &spannerpb.Session{Multiplexed: true, CreatorRole: p.cfg.DatabaseRole},
	}, &reply)
	switch {
	case err != nil && errmap.From(err).Code == codes.Unimplemented:
	case err != nil:
		return err
	case reply.GetName() == "":
		return errNameless
	case reply.GetMultiplexed():
		s := p.newSession(&reply)
		s.multiplexed = true
		p.multiplexed.current.Store(s)
		return nil
	case len(p.cfg.SessionLabels) > 0:
		// It was asked for without them, as a multiplexed session has none.
		p.delete(p.newSession(&reply))
	default:
		p.regular.adopt(p.newSession(&reply))
	}
	p.log.Debug("spandrel: the server does not multiplex sessions, so regular ones are used", "database", p.database)
	p.useRegular(allUses...)
	p.multiplexed.current.Store(nil)
	return nil
}

var errNameless = errmap.New(errmap.ErrInternal, "the server created a session without a name")

func (p *Pool) allRegular() bool {
	for use := range uses {
		if !p.needsRegular[use].Load() {
			return false
		}
	}
	return true
}

// rotate replaces an old session. It stays in use until that succeeds, and the
// leases that have it keep it.
func (p *Pool) rotate() {
	m, at := &p.multiplexed, now()
	old := m.current.Load()
	if old == nil || at.since(old.created) < rotateAfter || at.since(m.tried) < rotateRetry {
		return
	}
	m.tried = at
	run, _ := m.creation.Join(p.tasks, func() error { return p.replaceMultiplexed(old) })
	if err := run.Wait(p.life); err != nil && p.life.Err() == nil {
		p.log.Warn("spandrel: cannot replace the multiplexed session, so the old one stays in use", "database", p.database, "error", err)
	}
}
