package channel

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/task"
)

type state int32

const (
	connecting state = iota // for less than patience, so worth waiting for
	stalled                 // still connecting
	ready
	silent  // connected, but a probe has gone unanswered for patience
	failing // calls fail at once, with the reason
)

// patience is how long work waits for its own channel before it uses another.
const patience = time.Second

// A link is a channel's connection from one dial until the next.
type link struct {
	state atomic.Int32
	ctx   context.Context
	stop  context.CancelFunc

	dialled chan struct{} // closed when conn or err is set
	conn    *grpc.ClientConn
	err     error
}

func (l *link) wait(ctx context.Context) (*grpc.ClientConn, error) {
	if state(l.state.Load()) != ready {
		select {
		case <-l.dialled:
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
	return l.conn, l.err
}

// redial replaces old, unless that has been done. Calls on it fail as CANCELLED
// or UNAVAILABLE, and are retried. It takes no lock, and makes no waiter
// servable at once.
func (c *Channel) redial(old *link) {
	l := &link{dialled: make(chan struct{})}
	l.ctx, l.stop = context.WithCancel(c.ctx)
	if !c.link.CompareAndSwap(old, l) {
		l.stop()
		return
	}
	if old != nil {
		old.stop()
		c.pool.redials.Add(1)
	}
	c.refusals.Store(0)
	if !c.pool.tasks.Go(func() { c.connect(l) }) {
		l.err = rpc.ErrClosed
		close(l.dialled)
	}
}

// connect keeps l connected until it ends.
func (c *Channel) connect(l *link) {
	enter := func(s state) {
		l.state.Store(int32(s))
		c.pool.changed()
	}
	conn, err := c.pool.dialer.dial(l.ctx)
	if l.ctx.Err() != nil && err != nil {
		l.err = errmap.New(errmap.ErrUnavailable, "channel %d was closed while it was being dialled", c.ID)
	} else if err != nil {
		l.err = errmap.New(errmap.ErrInvalid, "cannot dial Spanner: %w", err)
	}
	l.conn = conn
	close(l.dialled)
	if err != nil {
		enter(failing)
		if task.Sleep(l.ctx, maxRedialPause) {
			c.redial(l)
		}
		return
	}
	defer conn.Close()

	var connected time.Time
	for l.ctx.Err() == nil {
		now := conn.GetState()
		switch now {
		case connectivity.Ready:
			connected = time.Now()
			c.used.Store(connected.Unix())
			enter(ready)
		case connectivity.TransientFailure:
			c.pool.log.Debug("spandrel: channel cannot connect", "channel", c.ID)
			enter(failing)
		case connectivity.Idle:
			enter(connecting)
			// A server that hangs up at once must not cause a busy loop.
			task.Sleep(l.ctx, 50*time.Millisecond-min(time.Since(connected), time.Second))
			conn.Connect()
		default:
			enter(connecting)
			soon, cancel := context.WithTimeout(l.ctx, patience)
			if !conn.WaitForStateChange(soon, now) {
				enter(stalled)
			}
			cancel()
		}
		conn.WaitForStateChange(l.ctx, now)
	}
}
