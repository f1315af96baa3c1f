package pooladapter

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A registry lists the leases that are watched. It is many lists, linked through
// the leases themselves, so that adding one needs no allocation and rarely
// meets another goroutine.
type registry [32]shard

type shard struct {
	mu    sync.Mutex
	first *Lease
	// These count regular sessions, then multiplexed ones.
	acquired, released [2]atomic.Int64
	_                  [80]byte // no two shards share a cache line
}

func (s *session) kind() int {
	if s.multiplexed {
		return 1
	}
	return 0
}

func (r *registry) add(l *Lease) {
	sh := &r[rand.N(len(r))]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	l.shard, l.prev, l.next = sh, nil, sh.first
	if sh.first != nil {
		sh.first.prev = l
	}
	sh.first = l
}

func (sh *shard) remove(l *Lease) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if l.prev != nil {
		l.prev.next = l.next
	} else {
		sh.first = l.next
	}
	if l.next != nil {
		l.next.prev = l.prev
	}
	l.prev, l.next = nil, nil
}

// holding is what is known of a lease's owner.
type holding struct {
	use      Use
	reported bool // as a leak, since it was last active
	holder   Holder
	taken    moment
	seen     moment // when a look last found it active
	origin   origin
}

// A sighting is a copy of a holding, which stays valid after Release.
type sighting struct {
	holding
	session *session // nil if it has none
	streams int
	age     time.Duration
	idle    time.Duration // at least
}

// look brings the activity of every lease up to date, and returns those that
// keep selects, oldest first. It calls keep under the lock of the lease's shard.
func (r *registry) look(keep func(l *Lease, idle time.Duration) bool) []sighting {
	var found []sighting
	at := now()
	for i := range r {
		sh := &r[i]
		sh.mu.Lock()
		for l := sh.first; l != nil; l = l.next {
			if l.active.Load() || l.busy.Load() > 0 {
				// In this order, so that Abandoned is never true in between.
				l.abandoned.Store(false)
				l.active.Store(false)
				l.seen, l.reported = at, false
			}
			before := l.holding
			if keep(l, at.since(l.seen)) {
				found = append(found, sighting{before, l.session.Load(), int(l.streams.Load()), at.since(l.taken), at.since(l.seen)})
			}
		}
		sh.mu.Unlock()
	}
	slices.SortFunc(found, func(a, b sighting) int { return cmp.Compare(a.taken, b.taken) })
	return found
}
