package pgwire

import (
	"errors"
	"os"
	"time"
)

// watchDelay is how long a request runs unwatched, so that most cost no goroutine.
const watchDelay = 250 * time.Millisecond

// A watch cancels the request of a client that has gone. Between startWatch and
// stopWatch the link's reader is not the session's to use.
type watch struct {
	timer   *time.Timer
	running bool
	done    chan error
	// gone is why the client can send no more.
	gone error
}

func (s *session) startWatch() {
	w := &s.watch
	if w.running = true; w.timer != nil {
		w.timer.Reset(watchDelay)
		return
	}
	w.done = make(chan error, 1)
	w.timer = time.AfterFunc(watchDelay, func() { w.done <- s.awaitHangUp() })
}

// awaitHangUp reads ahead without consuming, as far as the reader has room.
func (s *session) awaitHangUp() error {
	for r := s.link.reader; r.Buffered() < r.Size(); {
		if _, err := r.Peek(r.Buffered() + 1); errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			s.control.interrupt(s.control.secret[:])
			return err
		}
	}
	return nil
}

func (s *session) stopWatch() {
	w := &s.watch
	if w.running && !w.timer.Stop() {
		_ = s.control.raw.SetReadDeadline(longAgo) // It fails only on a closed connection.
		if err := <-w.done; err != nil {
			w.gone = err
		}
		s.control.setDeadline(time.Time{})
	}
	w.running = false
}
