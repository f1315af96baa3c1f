package pgwire

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

const (
	headerSize = 5 // a type and a length
	readSize   = 4 << 10
	// flushSize is how much output gathers before a write.
	flushSize = 64 << 10
)

// buffers lends out what only a busy session needs.
var buffers = sync.Pool{New: func() any { return new(buffer) }}

type buffer struct{ in, out, scratch []byte }

// A link frames messages. It is not pgproto3.Backend, because messages must stay
// valid while later ones are read, a stated length must cost no memory until its
// bytes arrive, and rows are appended straight to the output.
type link struct {
	conn   net.Conn
	reader *bufio.Reader
	limit  int // of a message's body
	*buffer
	// broken is the first failure to read or write, or a breach of the protocol.
	// The session cannot go on after it.
	broken error
	// cut says that a write failed, perhaps inside a message, so nothing more can be said.
	cut bool
	// unread is the size of a message that was refused for its length.
	unread int64
}

func (l *link) attach(conn net.Conn) {
	l.conn, l.reader = conn, bufio.NewReaderSize(conn, readSize)
}

// wait gives back the buffers until the client sends something.
func (l *link) wait() error {
	if l.reader.Buffered() == 0 && len(l.out) == 0 {
		if cap(l.in)+cap(l.out)+cap(l.scratch) <= 16*flushSize {
			buffers.Put(l.buffer)
		}
		l.buffer = nil
		_, err := l.reader.Peek(1)
		l.buffer = buffers.Get().(*buffer)
		l.broken = cmp.Or(l.broken, err)
	}
	l.in = l.in[:0]
	return l.broken
}

// fail records err, if it is the first, and returns the first.
func (l *link) fail(err error) error {
	if l.broken == nil {
		l.broken = err
	}
	return l.broken
}

func (l *link) breach(format string, args ...any) error {
	return l.fail(pgerr.New(pgerr.ProtocolViolation, format, args...))
}

// peek returns the type of the next message.
func (l *link) peek() (byte, error) {
	kind, err := l.reader.Peek(1)
	if err != nil {
		return 0, l.fail(err)
	}
	return kind[0], nil
}

// readBody reads a length and then that many bytes, which it appends to l.in.
func (l *link) readBody() ([]byte, error) {
	word, err := l.reader.Peek(4)
	if err != nil {
		return nil, l.fail(err)
	}
	size := int64(binary.BigEndian.Uint32(word)) - 4
	_, _ = l.reader.Discard(4) // They are in the buffer.
	if size < 0 {
		return nil, l.breach("invalid message length")
	} else if size > int64(l.limit) {
		l.unread = size
		return nil, l.fail(pgerr.New(pgerr.Limit, "a message of %d bytes is over the limit of %d", size, l.limit))
	}
	start := len(l.in)
	for end := start + int(size); len(l.in) < end; {
		from := len(l.in)
		step := min(end-from, max(from, flushSize))
		l.in = slices.Grow(l.in, step)[:from+step]
		if _, err := io.ReadFull(l.reader, l.in[from:]); err != nil {
			return nil, l.fail(err)
		}
	}
	return l.in[start:], nil
}

// read returns the next message, which is valid until l.in is reset.
func (l *link) read() (kind byte, body []byte, err error) {
	if kind, err = l.reader.ReadByte(); err != nil {
		return 0, nil, l.fail(err)
	}
	body, err = l.readBody()
	return kind, body, err
}

// receive reads and decodes a message of a client that has logged in.
func (l *link) receive() (pgproto3.FrontendMessage, error) {
	kind, body, err := l.read()
	if err != nil {
		return nil, err
	}
	var m pgproto3.FrontendMessage
	switch kind {
	case 'B':
		m = new(pgproto3.Bind)
	case 'C':
		m = new(pgproto3.Close)
	case 'D':
		m = new(pgproto3.Describe)
	case 'E':
		m = new(pgproto3.Execute)
	case 'F':
		return new(pgproto3.FunctionCall), nil // It is refused whatever it holds.
	case 'H':
		m = new(pgproto3.Flush)
	case 'P':
		m = new(pgproto3.Parse)
	case 'Q':
		m = new(pgproto3.Query)
	case 'S':
		m = new(pgproto3.Sync)
	case 'X':
		return nil, l.fail(io.EOF)
	case 'c':
		m = new(pgproto3.CopyDone)
	case 'd':
		m = new(pgproto3.CopyData)
	case 'f':
		m = new(pgproto3.CopyFail)
	default:
		return nil, l.breach("invalid frontend message type %d", kind)
	}
	if err := m.Decode(body); err != nil {
		return nil, l.breach("invalid message of type %q: %v", kind, err)
	}
	return m, nil
}

func (l *link) send(m pgproto3.BackendMessage) {
	out, err := m.Encode(l.out)
	if err != nil {
		_ = l.fail(fmt.Errorf("encoding %T: %w", m, err))
		return
	}
	l.out = out
}

// beginMessage starts a message whose body the caller appends. See endMessage.
func beginMessage(b []byte, kind byte) []byte { return append(b, kind, 0, 0, 0, 0) }

// endMessage fills in the length of the message that starts at b[start].
func endMessage(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start+1:], uint32(len(b)-start-1))
	return b
}

func (l *link) flush() error {
	if len(l.out) > 0 && l.broken == nil {
		_, l.broken = l.conn.Write(l.out)
		l.out, l.cut = l.out[:0], l.broken != nil
	}
	return l.broken
}

// flushIfFull is where a slow client holds back a result.
func (l *link) flushIfFull() error {
	if len(l.out) < flushSize {
		return nil
	}
	return l.flush()
}
