package channel

import (
	"container/list"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/task"
)

// ErrFull reports that no stream came free within acquire_timeout.
var ErrFull = errors.New("no stream free")

// A waiter is a call in line for a slot.
type waiter struct {
	ticket int64
	slot   chan *Channel
	// These are guarded by Pool.mu. The queue is nil once it has been served.
	queue *list.List
	place *list.Element
}

// Enter takes a slot on own, or on the least loaded channel if own is nil,
// failing or draining. The caller must Leave the channel that it gets.
func (p *Pool) Enter(ctx context.Context, own *Channel) (*Channel, error) {
	if err := p.Open(ctx); err != nil {
		return nil, err
	}
	for {
		var c *Channel
		if p.waiting.Load() == 0 {
			c = p.choose(own)
		}
		if c == nil || !c.take() {
			var err error
			if c, err = p.wait(ctx, own); err != nil {
				return nil, err
			}
		}
		if !c.fresh() {
			c.release()
			continue
		}
		if !c.asked.Load() {
			c.asked.Store(true)
			task.Signal(c.wake)
		}
		if c.load.Load() >= Streams*95/100 {
			task.Signal(p.crowded)
		}
		p.follow()
		return c, nil
	}
}

// choose returns the channel to use now, or nil if it is better to wait.
func (p *Pool) choose(own *Channel) *Channel {
	if own != nil && own.keeps() {
		if own.state() != ready {
			return nil
		}
		return own
	}
	channels := p.list()
	var best, lastResort *Channel
	lowest, hope := int32(2*Streams), false
	// Ties are broken at random, so that idle transactions spread out too.
	first := rand.N(len(channels))
	for i := range channels {
		c := channels[(first+i)%len(channels)]
		load, state := c.load.Load(), c.state()
		hope = hope || state != failing && state != silent
		switch {
		case load >= Streams:
		case state != ready:
			lastResort = c
		default:
			if c.refused.Load() {
				load += Streams
			}
			if load < lowest {
				best, lowest = c, load
			}
		}
	}
	if !hope {
		// The call will fail there with the reason, and be retried.
		return lastResort
	}
	return best
}

func (p *Pool) wait(ctx context.Context, own *Channel) (*Channel, error) {
	start := time.Now()
	w := &waiter{slot: make(chan *Channel, 1), queue: &p.queue}
	p.mu.Lock()
	if own != nil && own.keeps() {
		w.queue = &own.queue
	}
	p.waits++
	w.ticket, w.place = p.waits, w.queue.PushBack(w)
	// From here on, whoever frees a slot will see this waiter.
	p.waiting.Add(1)
	p.serve()
	served := w.queue == nil
	p.mu.Unlock()
	if served {
		return <-w.slot, nil
	}
	p.follow()
	task.Signal(p.crowded)

	c, err := p.await(ctx, w, own)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waited += time.Since(start)
	if err != nil && w.queue == nil {
		(<-w.slot).free()
		p.serve()
	} else if err != nil {
		p.dequeue(w)
	}
	return c, err
}

func (p *Pool) await(ctx context.Context, w *waiter, own *Channel) (*Channel, error) {
	timeout := time.NewTicker(p.cfg.AcquireTimeout)
	defer timeout.Stop()
	for {
		select {
		case c := <-w.slot:
			return c, nil
		case <-ctx.Done():
			return nil, rpc.Ended(ctx, nil)
		case <-p.tasks.Context().Done():
			return nil, rpc.ErrClosed
		case <-timeout.C:
			if p.full(own) {
				return nil, ErrFull
			}
		}
	}
}

// full reports whether a waiter lacks a stream. Otherwise it lacks a
// connection, and that wait is for connect_timeout to end.
func (p *Pool) full(own *Channel) bool {
	if own != nil && own.state() == connecting {
		return false
	}
	return p.some(ready) || !slices.ContainsFunc(p.list(), func(c *Channel) bool { return c.load.Load() < Streams })
}

func (p *Pool) dequeue(w *waiter) {
	w.queue.Remove(w.place)
	w.queue = nil
	p.waiting.Add(-1)
}

// changed must follow whatever may let a waiter go.
func (p *Pool) changed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.change != nil {
		close(p.change)
		p.change = nil
	}
	p.serve()
}

// serve gives free slots to the waiters that came first. It needs p.mu.
func (p *Pool) serve() {
	for _, c := range p.list() {
		if c.queue.Len() > 0 && !c.keeps() {
			p.unpin(c)
		}
	}
	for p.waiting.Load() > 0 {
		var next *waiter
		var channel *Channel
		consider := func(queue *list.List, c *Channel) {
			if c == nil || c.load.Load() >= Streams {
				return
			}
			if w := queue.Front().Value.(*waiter); next == nil || w.ticket < next.ticket {
				next, channel = w, c
			}
		}
		if p.queue.Len() > 0 {
			consider(&p.queue, p.choose(nil))
		}
		for _, c := range p.list() {
			if c.queue.Len() > 0 && c.state() == ready {
				consider(&c.queue, c)
			}
		}
		if next == nil {
			return
		}
		if channel.take() {
			p.dequeue(next)
			next.slot <- channel
		}
	}
}

// unpin sends those who wait for c to the head of the common queue.
func (p *Pool) unpin(c *Channel) {
	for c.queue.Len() > 0 {
		w := c.queue.Remove(c.queue.Back()).(*waiter)
		w.queue, w.place = &p.queue, p.queue.PushFront(w)
	}
}
