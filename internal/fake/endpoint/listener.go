package endpoint

import (
	"maps"
	"net"
	"slices"
	"sync"
)

// A listener numbers, counts and cuts its connections.
type listener struct {
	net.Listener

	mu       sync.Mutex
	open     map[*conn]bool
	accepted int
}

func (l *listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepted++
	c := &conn{Conn: raw, listener: l, number: l.accepted}
	l.open[c] = true
	return c, nil
}

// Conns returns how many connections are open, and how many there have been.
func (l *listener) Conns() (open, accepted int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open), l.accepted
}

// CutConns closes every open connection. New ones are still accepted.
func (l *listener) CutConns() {
	l.mu.Lock()
	open := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	for _, c := range open {
		_ = c.Close()
	}
}

type conn struct {
	net.Conn
	listener *listener
	number   int
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.open, c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// RemoteAddr is all that gRPC tells a handler about its connection, so the
// address carries the connection itself.
func (c *conn) RemoteAddr() net.Addr { return remoteAddr{c.Conn.RemoteAddr(), c} }

type remoteAddr struct {
	net.Addr
	conn *conn
}
