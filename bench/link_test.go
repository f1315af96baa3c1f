package bench

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// A slowListener gives its connections a round-trip time. It holds back every
// byte that the server writes, window updates too, so flow control limits a
// stream as it would on a long link. Bandwidth is not limited.
type slowListener struct {
	net.Listener
	latency time.Duration
}

func (l slowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &slowConn{Conn: conn, latency: l.latency, queue: make(chan packet, 4096), closed: make(chan struct{})}
	c.established = time.Now().Add(l.latency) // TCP's handshake
	go c.deliver()
	return c, nil
}

type slowConn struct {
	net.Conn
	latency     time.Duration
	established time.Time
	queue       chan packet
	closed      chan struct{}
	closing     sync.Once
}

type packet struct {
	data []byte
	due  time.Time
}

func (c *slowConn) Write(data []byte) (int, error) {
	due := time.Now().Add(max(time.Until(c.established), 0) + c.latency)
	select {
	case c.queue <- packet{bytes.Clone(data), due}:
		return len(data), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

func (c *slowConn) deliver() {
	defer c.Close()
	for {
		select {
		case p := <-c.queue:
			time.Sleep(time.Until(p.due))
			if _, err := c.Conn.Write(p.data); err != nil {
				return
			}
		case <-c.closed:
			return
		}
	}
}

func (c *slowConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
