package pgwire

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/pgwire/internal/params"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// A session is one client. Apart from control, it belongs to its own goroutine.
type session struct {
	server   *Server
	pid      uint32
	remote   bool // it came through a listener that other machines can reach
	admitted bool // it has one of the MaxConnections places
	control  control
	link     link
	watch    watch
	user     string

	conn *engine.Conn
	ctx  context.Context // of the request in hand

	settings   settings
	tx         transaction
	statements map[string]*statement
	storedText int // the size of the named statements
	portals    map[string]*portal

	// queue is the messages that have been read and not yet handled.
	queue []pgproto3.FrontendMessage
	ahead lookahead
	batch []deferred
	// skipping says that an error has voided the messages up to the next Sync.
	skipping bool
	// synced says that ReadyForQuery was the last thing sent.
	synced bool
}

func newSession(server *Server, conn net.Conn, pid uint32, remote bool) *session {
	s := &session{
		server: server, pid: pid, remote: remote,
		link:       link{limit: startupLimit, buffer: new(buffer)},
		conn:       server.db.Conn(),
		ctx:        server.ctx,
		settings:   settings{values: values{params.Defaults, params.Defaults}},
		statements: map[string]*statement{},
		portals:    map[string]*portal{},
	}
	s.control.init(conn)
	s.link.attach(conn)
	return s
}

// serve runs the session to its end, and rolls back what it leaves open.
func (s *session) serve() {
	defer context.AfterFunc(s.server.ctx, s.control.abort)()
	defer s.control.close()
	err := s.guard(func() error {
		err := s.logIn()
		for err == nil {
			err = s.serveRequest()
		}
		return err
	})
	// What caused a panic may cause another.
	_ = s.guard(func() error {
		defer s.conn.Reset()
		s.closePortals(0)
		return nil
	})
	s.farewell(err)
}

// guard keeps a fault in one session from ending the others.
func (s *session) guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.server.config.Logger.Error("pgwire: panic", "cause", cause, "stack", string(debug.Stack()))
			s.link.buffer = new(buffer) // It may end in half a message.
			err = pgerr.New(pgerr.Internal, "internal error: %v", cause)
		}
	}()
	return work()
}

// farewell tells the client why it is disconnected, unless it has gone.
func (s *session) farewell(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return
	}
	log, client := s.server.config.Logger, s.link.conn.RemoteAddr()
	refusal, refused := errors.AsType[*pgerr.Error](err)
	switch {
	case s.link.cut:
		return
	case s.control.leaving():
		refusal = errShutdown()
	case refused:
		log.Warn("pgwire: refused a client", "client", client, "error", err)
	default:
		log.Info("pgwire: lost a client", "client", client, "error", err)
		return
	}
	s.link.broken = nil
	s.control.setDeadline(time.Now().Add(farewellTime))
	s.link.send(refusal.Response("FATAL"))
	// A client that is still writing would see a reset in place of the reason.
	if s.link.flush() == nil && s.admitted {
		_, _ = io.CopyN(io.Discard, s.link.reader, s.link.unread)
	}
}

var errLeaving = errors.New("the server is shutting down")

// serveRequest reads messages for as long as the client expects no answer, and
// then handles them. It returns an error only to end the session.
func (s *session) serveRequest() error {
	if !s.control.rest(s.synced && s.tx.block == none) {
		return errLeaving
	}
	if err := s.link.wait(); err != nil {
		return err
	}
	var ok bool
	if s.ctx, ok = s.control.work(s.server.ctx); !ok {
		return errLeaving
	}
	if err := s.fillQueue(); err != nil {
		return err
	}
	s.startWatch()
	defer s.stopWatch()
	all := s.queue
	for len(s.queue) > 0 && s.link.broken == nil {
		m := s.queue[0]
		s.queue = s.queue[1:]
		s.handle(m)
	}
	s.failOn(s.settle(false))
	if clear(all); cap(all) <= 64 {
		s.queue = all[:0]
	} else {
		s.queue = nil
	}
	// A client that has only closed its own half still reads the answer.
	err := s.link.flush()
	s.stopWatch()
	return cmp.Or(err, s.watch.gone)
}

// queueLimit bounds, in bytes, how far the session reads ahead.
const queueLimit = 4 << 20

func (s *session) fillQueue() error {
	s.ahead = lookahead{}
	const overhead = 128 // about the size of a decoded message
	for len(s.link.in)+overhead*len(s.queue) < queueLimit {
		// COPY data belongs to a statement that is in the queue, and is streamed.
		if kind, err := s.link.peek(); err != nil {
			return err
		} else if len(s.queue) > 0 && (kind == 'd' || kind == 'c' || kind == 'f') {
			return nil
		}
		m, err := s.link.receive()
		if err != nil {
			return err
		}
		s.queue = append(s.queue, m)
		switch m.(type) {
		case *pgproto3.Execute:
			s.ahead.left++
		case *pgproto3.Parse, *pgproto3.Bind, *pgproto3.Describe, *pgproto3.Close:
		case *pgproto3.Sync:
			s.ahead.closed = true
			return nil
		default:
			return nil
		}
	}
	return nil
}

func (s *session) handle(m pgproto3.FrontendMessage) {
	switch m.(type) {
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail, *pgproto3.Flush:
		// The data is that of a COPY that failed. Every request ends in a flush.
		return
	case *pgproto3.Sync:
		s.sync()
		return
	}
	if s.synced = false; s.skipping {
		return
	}
	switch m := m.(type) {
	case *pgproto3.Parse:
		s.failOn(s.parse(m))
	case *pgproto3.Bind:
		s.failOn(s.bind(m))
	case *pgproto3.Describe:
		s.failOn(s.describe(m))
	case *pgproto3.Execute:
		s.failOn(s.execute(m, false))
	case *pgproto3.Close:
		s.failOn(s.close(m))
	case *pgproto3.Query:
		if s.failOn(s.settle(false)); !s.skipping {
			s.failOn(s.query(m.String))
			s.sync()
		}
	default:
		s.failOn(pgerr.New(pgerr.Unsupported, "the function-call protocol is not supported"))
		s.sync()
	}
	if len(s.link.out) > queueLimit {
		s.failOn(s.settle(false))
	}
	if len(s.batch) == 0 {
		_ = s.link.flushIfFull() // The link keeps the error.
	}
}

// failOn reports an error, if there is one, and fails the transaction.
func (s *session) failOn(err error) {
	if err == nil {
		return
	}
	// The statements that wait in the batch came first, and so would their error.
	if earlier := s.settle(false); earlier != nil {
		err = earlier
	}
	e := *pgerr.From(err)
	if s.tx.kept != "" {
		e.Detail = strings.TrimSpace(e.Detail + "\n" + s.tx.kept)
	}
	if s.tx.stored {
		// Any other state would promise that it had no effect.
		e.State, e.Detail = pgerr.OutcomeUnknown, "The statement took effect, so do not run it again. Only returning its rows failed."
	}
	if s.link.broken == nil {
		s.link.send(e.Response("ERROR"))
	}
	s.skipping = true
	s.abortTransaction()
}

// sync ends a request, and with it an implicit transaction.
func (s *session) sync() {
	if s.link.broken != nil {
		return
	}
	s.failOn(s.settle(true))
	if s.tx.block != explicit {
		s.failOn(s.endTransaction(true))
	}
	s.skipping, s.tx.kept = false, ""
	s.ready()
}

func (s *session) ready() {
	s.reportSettings()
	s.link.send(&pgproto3.ReadyForQuery{TxStatus: s.tx.status()})
	s.synced = true
}

// warn sends a warning, unless the client wants only errors.
func (s *session) warn(state pgerr.State, format string, args ...any) {
	if _, level, _ := s.settings.current.Get("client_min_messages"); level != "error" {
		s.link.send((*pgproto3.NoticeResponse)(pgerr.New(state, format, args...).Response("WARNING")))
	}
}
