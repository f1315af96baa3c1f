package fake

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A Relay forwards connections to a server until it is told to stop. Then it
// closes nothing and drops what it is sent, like a NAT that has forgotten them.
type Relay struct {
	server *Server

	mu      sync.Mutex
	conns   []*relayed
	swallow int
}

// NewRelay returns a relay to s. All of the server's connections must be made
// with its Dial, so that both number them alike.
func NewRelay(s *Server) *Relay { return &Relay{server: s} }

// Dial opens a connection through the relay, whatever the address.
func (r *Relay) Dial(ctx context.Context, address string) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	conn, err := r.server.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	c := &relayed{}
	if r.swallow > 0 {
		r.swallow--
		c.silent.Store(true)
	}
	r.conns = append(r.conns, c)
	go func() {
		c.forward(conn, far)
		_ = conn.Close()
	}()
	go func() {
		if c.forward(far, conn); !c.silent.Load() {
			_ = far.Close()
		}
	}()
	return near, nil
}

// Silence stops forwarding the connections with these numbers, as in
// [Call].Conn, or all that there are.
func (r *Relay) Silence(numbers ...int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range numbers {
		r.conns[n-1].silent.Store(true)
	}
	if len(numbers) == 0 {
		for _, c := range r.conns {
			c.silent.Store(true)
		}
	}
}

// Swallow makes the next n connections silent from the start, so that their
// handshake never ends.
func (r *Relay) Swallow(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.swallow = n
}

type relayed struct{ silent atomic.Bool }

// forward returns when from has closed.
func (c *relayed) forward(to io.Writer, from io.Reader) {
	for buffer := make([]byte, 8<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if !c.silent.Load() {
			_, _ = to.Write(buffer[:n]) // the other direction notices the end
		}
	}
}
