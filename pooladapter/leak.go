package pooladapter

import (
	"sync"
	"time"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
)

const (
	warnEvery = time.Minute
	minLook   = 5 * time.Millisecond
	// reclaimers bounds the rollbacks that are under way at once.
	reclaimers = 64
)

// watchLeases looks at the leases often enough to notice a leak within one and
// a half timeouts. While sessions or streams are scarce it looks more often, so
// that a caller who gives up can be told whether their holders were active.
func (p *Pool) watchLeases() {
	slow := max(p.cfg.InactiveTransactionTimeout/4, minLook)
	fast := min(max(p.cfg.AcquireTimeout/4, minLook), slow)
	timer := time.NewTimer(slow)
	defer timer.Stop()
	var warned time.Time
	for crowded := p.crowded; ; {
		alert := false
		select {
		case <-p.life.Done():
			return
		case <-crowded:
			alert = true
		case <-timer.C:
		}
		p.findLeaks()
		s := p.Stats()
		if scarce := s.scarce(); scarce != "" && time.Since(warned) >= warnEvery {
			warned = time.Now()
			p.warnScarce(scarce, s)
		}
		if alert || s.Waiting > 0 {
			crowded = nil
			timer.Reset(fast)
		} else {
			crowded = p.crowded
			timer.Reset(slow)
		}
	}
}

func (p *Pool) findLeaks() {
	policy, timeout := p.cfg.InactiveTransactions, p.cfg.InactiveTransactionTimeout
	leaks := p.leases.look(func(l *Lease, idle time.Duration) bool {
		if policy == dsn.InactiveOff || idle < timeout || l.use == Partitioned || l.use == Stream {
			return false
		}
		news := !l.reported
		l.reported = true
		l.abandoned.Store(true)
		return news || policy == dsn.InactiveClose && l.holder != nil
	})
	var group sync.WaitGroup
	turns := make(chan struct{}, reclaimers)
	for i := range leaks {
		leak := &leaks[i]
		if !leak.reported {
			p.leaksDetected.Add(1)
			p.log.Warn("spandrel: a transaction or Rows is inactive and has probably leaked: commit, roll back or close it",
				"database", p.database, "inactive", round(leak.idle), "opened_at", leak.origin.place(), "stack", leak.origin.stack())
		}
		if policy == dsn.InactiveClose && leak.holder != nil {
			turns <- struct{}{}
			group.Go(func() {
				p.reclaim(leak)
				<-turns
			})
		}
	}
	group.Wait()
}

func (p *Pool) reclaim(leak *sighting) {
	place := leak.origin.place()
	cause := errmap.New(errmap.ErrInactive, "the transaction or Rows opened at %s was closed after %v without activity "+
		"(inactive_transactions=close): finish it sooner, or raise inactive_transaction_timeout", place, round(leak.idle))
	// The server may still be running something on the session.
	reprieve := leak.session != nil && !leak.session.condemned.Swap(true)
	if !leak.holder.Reclaim(cause) {
		if reprieve {
			leak.session.condemned.Store(false)
		}
		return
	}
	p.leaksReclaimed.Add(1)
	p.log.Warn("spandrel: closed an inactive transaction or Rows", "database", p.database, "opened_at", place)
}
