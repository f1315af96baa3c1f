package stream

import (
	"bytes"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/wire"
)

// A Source is the transaction's side of one streaming call.
type Source interface {
	// Request returns the request, to start or to resume after token.
	Request(token []byte) rpc.Request
	// Observe sees each message on arrival. It must copy what it keeps.
	Observe(*wire.Header) error
	// Waiting brackets each wait for the server.
	Waiting(bool)
}

// Options say how to make a streaming call.
type Options struct {
	Call   rpc.Call
	Router rpc.Router
	Source Source
	// Eager releases each message on arrival, for a result that has no end.
	Eager bool
	// NoResumeAfterReset makes a reset stream final, as partitioned DML needs.
	NoResumeAfterReset bool
}

// maxHeld bounds the memory spent waiting for a resume token.
const maxHeld = 128 << 20

// A feed yields the messages of a call once each, resuming it when it breaks.
type feed struct {
	Options
	ctx context.Context

	// These are set while an attempt is open.
	stream grpc.ClientStream
	cancel context.CancelFunc
	route  rpc.Route

	released, held queue
	heldBytes      int
	token          []byte
	// pastToken says that messages after token were released, so that a resume
	// would repeat them.
	pastToken bool

	stats []byte
	err   error // why no more messages will come; io.EOF at the end
}

func (f *feed) next() (*message, error) {
	if f.released.first == nil && f.err == nil {
		f.Source.Waiting(true)
		for f.released.first == nil && f.err == nil {
			f.step()
		}
		f.Source.Waiting(false)
	}
	if m := f.released.pop(); m != nil {
		return m, nil
	}
	return nil, f.err
}

// step starts an attempt or receives one message.
func (f *feed) step() {
	if f.cancel == nil {
		f.start()
		return
	}
	m := newMessage()
	f.held.push(m)
	err := f.stream.RecvMsg(&m.buffer)
	switch {
	case errors.Is(err, io.EOF):
		f.released.take(&f.held) // m is empty, which the reader passes over
		f.stop(io.EOF)
	case err != nil:
		f.broke(err)
	default:
		if err := f.accept(m); err != nil {
			f.Call.Doubt = true
			f.stop(err)
		}
	}
}

func (f *feed) start() {
	var err error
	if f.route, err = f.Call.Enter(f.ctx, f.Router); err != nil {
		f.err = err
		return
	}
	ctx, cancel := context.WithCancel(f.ctx)
	f.cancel = cancel
	if f.stream, err = f.Call.Stream(ctx, f.route, f.Source.Request(f.token)); err != nil {
		f.broke(err)
	}
}

func (f *feed) accept(m *message) error {
	if err := m.Parse(m.buffer); err != nil {
		return err
	}
	if err := f.Source.Observe(&m.Header); err != nil {
		return err
	}
	if m.Stats != nil {
		f.stats = bytes.Clone(m.Stats)
	}
	f.heldBytes += len(m.buffer)
	switch {
	case m.Last:
		f.Call.Drain(f.stream, f.cancel)
		f.cancel = func() {}
		defer f.stop(io.EOF)
	case len(m.ResumeToken) > 0 && !bytes.Equal(m.ResumeToken, f.token):
		f.token, f.pastToken = append(f.token[:0], m.ResumeToken...), false
		f.Call.Progress()
	case f.Eager || f.pastToken || f.heldBytes >= maxHeld:
		f.pastToken = true
	default:
		return nil
	}
	f.released.take(&f.held)
	f.heldBytes = 0
	return nil
}

// broke ends a failed attempt, and the feed too unless it can resume.
func (f *feed) broke(err error) {
	failure := f.Call.Failed(f.ctx, f.stream, err)
	f.leave(failure)
	switch {
	case f.pastToken && failure.Action == errmap.Backoff:
		f.err = failure.Explain("the result broke off where it cannot be resumed")
	case f.pastToken, f.NoResumeAfterReset && failure.Code == codes.Internal:
		f.err = failure
	default:
		f.err = f.Call.Retry(f.ctx, failure)
	}
}

// stop ends the feed with err, unless it has ended. Released messages remain.
func (f *feed) stop(err error) {
	if f.err != nil {
		return
	}
	if errors.Is(err, io.EOF) {
		f.Call.Progress()
	}
	f.err = err
	f.leave(nil)
}

func (f *feed) leave(failure error) {
	if f.cancel != nil {
		f.cancel()
		f.Router.Leave(f.route, failure)
		f.stream, f.cancel = nil, nil
	}
	f.held.recycle()
	f.heldBytes = 0
}
