package channel

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spandrel/spandrel/internal/task"
)

func divideUp(n, by int) int { return (n + by - 1) / by }

// follow grows a dynamic pool, in one step, to what its calls and waiters need.
func (p *Pool) follow() {
	if !p.cfg.DynamicChannels {
		return
	}
	channels, demand := p.list(), p.demand()
	for peak := p.peak.Load(); demand > peak && !p.peak.CompareAndSwap(peak, demand); {
		peak = p.peak.Load()
	}
	if want := min(divideUp(int(demand), min(p.cfg.MaxRPCsPerChannel, Streams)), p.cfg.MaxChannels); want > len(channels) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.grow(want)
	}
}

func (p *Pool) demand() int32 {
	demand := p.waiting.Load()
	for _, c := range p.list() {
		demand += c.load.Load()
	}
	return demand
}

// grow adds channels until there are n. It needs p.mu.
func (p *Pool) grow(n int) {
	channels := slices.Clone(p.list())
	if len(channels) >= n {
		return
	}
	for len(channels) < n {
		p.lastID++
		c := &Channel{ID: p.lastID, pool: p, wake: make(chan struct{}, 1), doubt: make(chan struct{}, 1)}
		c.ctx, c.stop = context.WithCancel(p.tasks.Context())
		c.used.Store(time.Now().Unix())
		c.redial(nil)
		p.tasks.Go(c.watch)
		channels = append(channels, c)
	}
	p.channels.Store(&channels)
}

func (p *Pool) shrinkByTheClock() {
	for task.Sleep(p.tasks.Context(), p.cfg.ChannelScaleDownInterval) {
		p.shrink()
	}
}

// shrink drains channels if even the peak of the past interval was light. It
// aims between the two thresholds, so that the pool does not swing.
func (p *Pool) shrink() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draining = slices.DeleteFunc(p.draining, func(c *Channel) bool { return c.ctx.Err() != nil })
	channels, peak := slices.Clone(p.list()), int(p.peak.Swap(p.demand()))
	loads := map[*Channel]int32{}
	for _, c := range channels {
		loads[c] = c.load.Load()
	}
	aim := min((p.cfg.MinRPCsPerChannel+p.cfg.MaxRPCsPerChannel)/2, Streams)
	keep := max(divideUp(peak, aim), divideUp(p.sessions, Streams), p.cfg.MinChannels)
	if peak/len(channels) >= p.cfg.MinRPCsPerChannel || keep >= len(channels) {
		return
	}
	slices.SortStableFunc(channels, func(a, b *Channel) int { return cmp.Compare(loads[b], loads[a]) })
	p.channels.Store(new(channels[:keep]))
	for _, c := range channels[keep:] {
		c.drain()
		p.unpin(c)
		p.draining = append(p.draining, c)
	}
	p.serve()
}

// Settle returns the home of a new regular session: the channel that has the
// fewest. The pool must be open.
func (p *Pool) Settle() *Channel {
	p.mu.Lock()
	defer p.mu.Unlock()
	emptiest := func() *Channel {
		return slices.MinFunc(p.list(), func(a, b *Channel) int { return cmp.Compare(a.sessions, b.sessions) })
	}
	if p.cfg.DynamicChannels && emptiest().sessions >= Streams {
		p.grow(min(len(p.list())+1, p.cfg.MaxChannels))
	}
	c := emptiest()
	c.sessions++
	p.sessions++
	return c
}

// Unsettle undoes one Settle that returned c.
func (c *Channel) Unsettle() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.sessions--
	c.pool.sessions--
}
