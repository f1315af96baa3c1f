package channel

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/spandrel/spandrel/internal/task"
)

const (
	// checkEvery is how often a channel in use must show a sign of life.
	checkEvery   = 5 * time.Second
	probeTimeout = 10 * time.Second
	// maxRefusals UNAVAILABLE calls in a row suggest a bad front end, which a
	// new connection may escape.
	maxRefusals = 3
)

// watch looks after the health of c while calls use it.
func (c *Channel) watch() {
	for {
		if c.load.Load() == 0 && !c.asked.Load() {
			select {
			case <-c.wake:
			case <-c.ctx.Done():
				return
			}
		}
		timedOut := false
		select {
		case <-time.After(checkEvery):
		case <-c.doubt:
			timedOut = true
		case <-c.ctx.Done():
			return
		}
		c.check(timedOut)
		if timedOut {
			task.Sleep(c.ctx, patience)
		}
	}
}

func (c *Channel) check(timedOut bool) {
	l, busy := c.link.Load(), c.load.Load() > 0
	asked, heard, refused := c.asked.Swap(false), c.heard.Swap(false), c.refused.Swap(false)
	switch {
	case busy && !c.fresh(), heard, state(l.state.Load()) != ready:
	case refused && !busy:
		if c.refusals.Load() >= maxRefusals {
			c.pool.log.Info("spandrel: redialling a channel whose calls are all unavailable", "channel", c.ID)
			c.redial(l)
		}
	case (asked || busy || timedOut) && c.unanswered(l):
		c.pool.log.Warn("spandrel: redialling a channel that has gone silent", "channel", c.ID)
		c.redial(l)
	}
}

// unanswered tells a dead connection from a slow query. HTTP/2 pings would, but
// are allowed only every two minutes. So it makes a call, and any reply will
// do, also the UNIMPLEMENTED of a server that has no health service.
func (c *Channel) unanswered(l *link) bool {
	ctx, cancel := context.WithTimeout(l.ctx, probeTimeout)
	defer cancel()
	stream, err := l.conn.NewStream(ctx, &grpc.StreamDesc{}, "/grpc.health.v1.Health/Check")
	if err != nil {
		// There was no stream or no token to send it with, which proves nothing.
		return false
	}
	reply := make(chan error, 1)
	if !c.pool.tasks.Go(func() {
		_ = stream.SendMsg(&emptypb.Empty{}) // RecvMsg has the error
		reply <- stream.RecvMsg(&emptypb.Empty{})
	}) {
		return false
	}
	select {
	case err = <-reply:
	case <-time.After(patience):
		l.state.CompareAndSwap(int32(ready), int32(silent))
		c.pool.changed()
		err = <-reply
	}
	if status.Code(err) == codes.DeadlineExceeded && !c.heard.Load() {
		return true
	}
	c.heard.Store(true)
	if l.state.CompareAndSwap(int32(silent), int32(ready)) {
		c.pool.changed()
	}
	return false
}
