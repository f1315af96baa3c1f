package rpc

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
)

const (
	// drainDelay lets the trailers arrive, and lets many streams share one
	// goroutine: waking one for each would cost a tenth of a small query.
	drainDelay = 5 * time.Millisecond
	// drainTimeout bounds the wait for trailers that do not come.
	drainTimeout = 5 * time.Second
)

// A drainer reads the trailers of streams whose last message has come, so that
// the server sees calls that ended well and no caller waits for them.
type drainer struct {
	mu      sync.Mutex
	pending []finished
}

type finished struct {
	stream grpc.ClientStream
	cancel context.CancelFunc
}

// Drain ends the call's stream in the background, and then calls cancel.
func (c *Call) Drain(stream grpc.ClientStream, cancel context.CancelFunc) {
	d := &c.client.drainer
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending = append(d.pending, finished{stream, cancel}); len(d.pending) == 1 {
		time.AfterFunc(drainDelay, d.run)
	}
}

func (d *drainer) run() {
	d.mu.Lock()
	batch := d.pending
	d.pending = nil
	d.mu.Unlock()
	defer time.AfterFunc(drainTimeout, func() {
		for _, f := range batch {
			f.cancel()
		}
	}).Stop()
	var unexpected Bytes
	for _, f := range batch {
		_ = f.stream.RecvMsg(&unexpected) // the result is complete, whatever this says
		f.cancel()
	}
}
