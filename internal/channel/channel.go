package channel

import (
	"container/list"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/task"
)

// Streams is the number of calls that Spanner lets one connection carry.
const Streams = 100

// A Channel is one connection to Spanner, through all its redials.
type Channel struct {
	// ID numbers the channel from 1. No two channels of a pool share one.
	ID int

	pool *Pool
	ctx  context.Context // ends when the channel has drained or the pool closes
	stop context.CancelFunc

	link     atomic.Pointer[link]
	load     atomic.Int32
	draining atomic.Bool

	// What calls have shown of its health.
	used     atomic.Int64 // Unix time at which it was last known to be in use
	asked    atomic.Bool  // a call began since the last check
	heard    atomic.Bool  // the server answered one since then
	refused  atomic.Bool  // the latest call since then was UNAVAILABLE
	refusals atomic.Int32 // UNAVAILABLE calls in a row
	wake     chan struct{}
	doubt    chan struct{}

	// These are guarded by pool.mu.
	queue    list.List // of *waiter that need this channel
	sessions int
}

// NewStream implements grpc.ClientConnInterface.
func (c *Channel) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	conn, err := c.link.Load().wait(ctx)
	if err != nil {
		return nil, err
	}
	return conn.NewStream(ctx, desc, method, opts...)
}

// Invoke implements grpc.ClientConnInterface.
func (c *Channel) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	conn, err := c.link.Load().wait(ctx)
	if err != nil {
		return err
	}
	return conn.Invoke(ctx, method, request, reply, opts...)
}

// Draining reports whether the pool has given up c.
func (c *Channel) Draining() bool { return c.draining.Load() }

func (c *Channel) state() state { return state(c.link.Load().state.Load()) }

// keeps reports whether work that belongs to c should use it, or wait for it.
func (c *Channel) keeps() bool {
	s := c.state()
	return (s == ready || s == connecting) && !c.draining.Load()
}

// take claims a slot if there is one.
func (c *Channel) take() bool {
	for {
		n := c.load.Load()
		if n >= Streams {
			return false
		}
		if c.load.CompareAndSwap(n, n+1) {
			break
		}
	}
	// Either drain sees this slot, or this sees the drain.
	if c.draining.Load() {
		c.free()
		return false
	}
	return true
}

func (c *Channel) free() {
	if c.load.Add(-1) == 0 && c.draining.Load() {
		c.stop()
	}
}

// drain closes c when its last call has left.
func (c *Channel) drain() {
	c.draining.Store(true)
	if c.load.Load() == 0 {
		c.stop()
	}
}

// staleAfter is less than the time for which common NATs and firewalls remember
// an idle connection.
const staleAfter = 230 * time.Second

// fresh notes that c is in use. If it had not been for long, its connection may
// be dead without having been closed, and fresh replaces it and returns false.
// It goes by the wall clock, which runs on while a process is frozen.
func (c *Channel) fresh() bool {
	link, last, now := c.link.Load(), c.used.Load(), time.Now().Unix()
	if now == last {
		return true
	}
	stale := now-last > int64(staleAfter/time.Second)
	if stale {
		c.redial(link)
	}
	c.used.Store(now)
	return !stale
}

// Leave gives back the slot of a call that ended with err, and reports whether
// the next attempt had better use another channel.
func (c *Channel) Leave(err error) (move bool) {
	code := codes.OK
	if err != nil {
		code = errmap.From(err).Code
	}
	switch {
	case code == codes.DeadlineExceeded:
		c.heard.Store(false)
		task.Signal(c.doubt)
	case errors.Is(err, errmap.ErrUnavailable) || code == codes.Unavailable:
		c.refusals.Add(1)
		c.refused.Store(true)
		move = true
	case code != codes.Canceled:
		// Loads are cheaper than stores when many cores share the channel.
		if !c.heard.Load() {
			c.heard.Store(true)
		}
		if c.refusals.Load() != 0 {
			c.refusals.Store(0)
			c.refused.Store(false)
		}
	}
	c.release()
	return move
}

func (c *Channel) release() {
	c.free()
	if c.pool.waiting.Load() > 0 {
		c.pool.changed()
	}
}
