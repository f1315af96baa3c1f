package stream

import (
	"sync"

	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/wire"
)

// A message is a receive buffer and the view of what it holds.
type message struct {
	buffer rpc.Bytes
	wire.Partial
	next *message
}

var messages = sync.Pool{New: func() any { return new(message) }}

func newMessage() *message { return messages.Get().(*message) }

// A queue is a list of messages, oldest first.
type queue struct{ first, last *message }

func (q *queue) push(m *message) { q.take(&queue{m, m}) }

// take moves the messages of other to the end of q.
func (q *queue) take(other *queue) {
	switch {
	case other.first == nil:
		return
	case q.first == nil:
		q.first = other.first
	default:
		q.last.next = other.first
	}
	q.last, *other = other.last, queue{}
}

func (q *queue) pop() *message {
	m := q.first
	if m != nil {
		q.first, m.next = m.next, nil
	}
	return m
}

// recycle empties q. No view of its messages may be used afterwards.
func (q *queue) recycle() {
	for m := q.pop(); m != nil; m = q.pop() {
		m.Partial = wire.Partial{}
		messages.Put(m)
	}
}
