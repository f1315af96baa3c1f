package pooladapter

import (
	"fmt"
	"strings"
	"time"

	"github.com/spandrel/spandrel/errmap"
)

const (
	scarceSessions = "sessions"
	scarceStreams  = "gRPC streams"
	// holdersListed is the number of holders that a warning names.
	holdersListed = 5
)

// scarce names what is at least 95% in use, if anything is.
func (s *Stats) scarce() string {
	switch {
	case s.Regular.InUse*100 >= s.MaxSessions*95:
		return scarceSessions
	case s.Streams*100 >= s.MaxStreams*95:
		return scarceStreams
	}
	return ""
}

// holders returns the leases that hold what is scarce, oldest first.
func (p *Pool) holders(scarce string) []sighting {
	return p.leases.look(func(l *Lease, _ time.Duration) bool {
		if scarce == scarceStreams {
			return l.streams.Load() > 0
		}
		s := l.session.Load()
		return s != nil && !s.multiplexed
	})
}

func (p *Pool) warnScarce(scarce string, s Stats) {
	inUse, limit := s.Streams, s.MaxStreams
	if scarce == scarceSessions {
		inUse, limit = s.Regular.InUse, s.MaxSessions
	}
	holders := p.holders(scarce)
	var oldest []string
	for i := range min(len(holders), holdersListed) {
		oldest = append(oldest, holders[i].String())
	}
	p.log.Warn("spandrel: nearly all "+scarce+" are in use",
		"database", p.database, "in_use", inUse, "limit", limit, "oldest", strings.Join(oldest, "; "))
}

func (s *sighting) String() string {
	return fmt.Sprintf("taken %v ago at %s", round(s.age), s.origin.place())
}

func round(d time.Duration) time.Duration {
	if d >= 10*time.Second {
		return d.Round(time.Second)
	}
	return d.Round(time.Millisecond)
}

// diagnose says whether the holders of what has run out are busy or have leaked.
func (p *Pool) diagnose(scarce, remedy string) string {
	holders := p.holders(scarce)
	if len(holders) == 0 {
		return "they are busy: " + remedy
	}
	inactive, oldest := 0, 0
	for i := range holders {
		if h := &holders[i]; h.idle >= p.cfg.AcquireTimeout/2 && h.use != Partitioned && h.use != Stream {
			if inactive++; inactive == 1 {
				oldest = i
			}
		}
	}
	if inactive*2 >= len(holders) {
		return fmt.Sprintf("%d of their holders are inactive and have probably leaked, the oldest %v: close every Rows and end every transaction",
			inactive, &holders[oldest])
	}
	return fmt.Sprintf("they are busy, the oldest %v: %s", &holders[0], remedy)
}

// noSession explains a wait for a regular session that ran out.
func (p *Pool) noSession(inUse, creating int) error {
	timeout, limit := p.cfg.AcquireTimeout, p.cfg.MaxSessions
	if creating == 0 {
		return errmap.New(errmap.ErrPoolExhausted, "no session free after %v (acquire_timeout): %d of %d are in use (max_sessions); %s",
			timeout, inUse, limit, p.diagnose(scarceSessions, "raise max_sessions, or run less at once"))
	}
	const slow = "no session free after %v (acquire_timeout): Spanner is slow to create the %d asked for, and %d of %d are in use (max_sessions)"
	if trouble := p.lastTrouble(); trouble != nil {
		return errmap.New(errmap.ErrPoolExhausted, slow+": %w", timeout, creating, inUse, limit, trouble)
	}
	return errmap.New(errmap.ErrPoolExhausted, slow, timeout, creating, inUse, limit)
}

// noMultiplexed explains a wait for the multiplexed session that ran out.
func (p *Pool) noMultiplexed() error {
	const format = "no session on %s after %v (acquire_timeout)"
	if trouble := p.lastTrouble(); trouble != nil {
		return errmap.From(trouble).Explain(format, p.database, p.cfg.AcquireTimeout)
	}
	return errmap.New(errmap.ErrPoolExhausted, format+": Spanner is slow to create it", p.database, p.cfg.AcquireTimeout)
}

// noStream explains a wait for a stream that ran out.
func (p *Pool) noStream() error {
	key := "num_channels"
	if p.cfg.DynamicChannels {
		key = "max_channels"
	}
	s := p.channels.Stats()
	return errmap.New(errmap.ErrPoolExhausted, "no gRPC stream free after %v (acquire_timeout): %d of %d are in use (%s), on %d working channels; %s",
		p.cfg.AcquireTimeout, s.Streams, s.Capacity, key, s.Ready, p.diagnose(scarceStreams, "raise "+key+", or run less at once"))
}
