package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net"
	"sync"
	"time"
)

// farewellTime is how long a last message may wait for a client to read it.
var farewellTime = 2 * time.Second

// longAgo is a deadline that ends a read at once.
var longAgo = time.Unix(1, 0)

// A control is the part of a session that other goroutines touch: those of
// cancel requests and of Shutdown.
type control struct {
	raw    net.Conn // beneath any TLS
	secret [4]byte

	mu       sync.Mutex
	ctx      context.Context // of the statements; replaced once it has been canceled
	cancel   context.CancelFunc
	busy     bool // a request is running, so a cancel request applies
	idle     bool // the client may be disconnected without loss
	draining bool
	aborted  bool
}

func (c *control) init(raw net.Conn) {
	c.raw, c.idle = raw, true
	rand.Read(c.secret[:])
}

// work marks the start of a request, and returns the context to run it in. It
// reports false if the server has already chosen to disconnect the client.
func (c *control) work(parent context.Context) (context.Context, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leavingLocked() {
		return nil, false
	}
	if c.ctx == nil || c.ctx.Err() != nil {
		c.ctx, c.cancel = context.WithCancel(parent)
	}
	c.busy, c.idle = true, false
	return c.ctx, true
}

// rest marks the end of a request. It reports false if the client must now go.
func (c *control) rest(idle bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy, c.idle = false, idle
	return !c.leavingLocked()
}

func (c *control) leavingLocked() bool { return c.aborted || c.draining && c.idle }

func (c *control) leaving() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leavingLocked()
}

// interrupt serves a cancel request.
func (c *control) interrupt(secret []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy && subtle.ConstantTimeCompare(secret, c.secret[:]) == 1 {
		c.cancel()
	}
}

// drain disconnects the client now if it is idle, or else when it becomes so.
func (c *control) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.draining = true; c.idle {
		c.wakeLocked()
	}
}

// abort ends whatever wait the session is in, but lets it say why.
func (c *control) abort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.aborted = true
	c.wakeLocked()
}

// A deadline fails only on a closed connection, which ends the session too.
func (c *control) wakeLocked() {
	_ = c.raw.SetReadDeadline(longAgo)
	_ = c.raw.SetWriteDeadline(time.Now().Add(farewellTime))
}

// setDeadline does not undo the deadlines that wake a session.
func (c *control) setDeadline(t time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _ = c.raw.SetDeadline(t); c.leavingLocked() {
		c.wakeLocked()
	}
}

func (c *control) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy = false; c.cancel != nil {
		c.cancel()
	}
}
