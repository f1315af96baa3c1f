package pooladapter

import (
	"time"

	"google.golang.org/grpc/codes"
)

// Stats describe a connector's sessions and channels. The int64 fields and the
// durations are totals since it was opened; the others are current.
type Stats struct {
	// Multiplexed and Regular describe the two kinds of session.
	Multiplexed, Regular SessionStats
	// UsesMultiplexed is false when all work runs on regular sessions, by
	// choice or because the server does not multiplex.
	UsesMultiplexed bool
	// IdleSessions are regular sessions that are ready for use.
	IdleSessions, MaxSessions     int
	SessionsCreated, SessionsLost int64

	// Channels are open, and ReadyChannels of them are connected and answering.
	// DrainingChannels are counted apart.
	Channels, ReadyChannels, DrainingChannels int
	Redials                                   int64
	// Streams are calls in flight and open results. MaxStreams is the most that
	// the channels can carry, after growing if they are dynamic.
	Streams, MaxStreams int

	// Waiting callers are in line for a regular session or a stream.
	Waiting                   int
	SessionWaits, StreamWaits WaitStats

	// LeaksDetected counts transactions and results that were found inactive,
	// and LeaksClosed those that inactive_transactions=close ended.
	LeaksDetected, LeaksClosed int64

	// Retries counts repeated calls and transactions, by cause.
	Retries map[codes.Code]int64
	// UnknownOutcomes counts writes that were reported as "outcome unknown".
	UnknownOutcomes int64
}

// SessionStats describe one kind of session.
type SessionStats struct {
	// Open is the number of sessions, and InUse the number of leases on them.
	Open, InUse        int
	Acquired, Released int64
}

// WaitStats describe the callers that could not be served at once.
type WaitStats struct {
	Count int64
	// Timeouts are the waits that acquire_timeout ended.
	Timeouts int64
	Duration time.Duration
}

// Stats returns the pool's figures.
func (p *Pool) Stats() Stats {
	c := p.channels.Stats()
	s := Stats{
		UsesMultiplexed: !p.allRegular(),
		MaxSessions:     p.cfg.MaxSessions, SessionsCreated: p.created.Load(), SessionsLost: p.lost.Load(),
		Channels: c.Channels, ReadyChannels: c.Ready, DrainingChannels: c.Draining, Redials: c.Redials,
		Streams: c.Streams, MaxStreams: c.Capacity, Waiting: c.Waiting,
		SessionWaits:  WaitStats{p.sessionWaits.Load(), p.sessionTimeouts.Load(), time.Duration(p.sessionWaited.Load())},
		StreamWaits:   WaitStats{c.Waits, p.streamTimeouts.Load(), c.Waited},
		LeaksDetected: p.leaksDetected.Load(), LeaksClosed: p.leaksReclaimed.Load(),
		Retries: p.client.Retries(), UnknownOutcomes: p.client.UnknownOutcomes(),
	}
	for i := range p.leases {
		sh := &p.leases[i]
		for kind, stats := range [...]*SessionStats{&s.Regular, &s.Multiplexed} {
			// In this order, so that Released never exceeds Acquired.
			stats.Released += sh.released[kind].Load()
			stats.Acquired += sh.acquired[kind].Load()
		}
	}
	s.Multiplexed.InUse = int(s.Multiplexed.Acquired - s.Multiplexed.Released)
	if p.multiplexed.current.Load() != nil && p.life.Err() == nil {
		s.Multiplexed.Open = 1
	}
	r := &p.regular
	r.mu.Lock()
	defer r.mu.Unlock()
	s.Regular.Open, s.Regular.InUse, s.IdleSessions = len(r.open), r.inUse(), len(r.idle)
	s.Waiting += r.waiters.Len()
	return s
}
