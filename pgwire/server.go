package pgwire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// ErrServerClosed is what [Server.Serve] returns after [Server.Shutdown].
var ErrServerClosed = errors.New("pgwire: server closed")

// spareConnections may be open beyond MaxConnections, so that a full server
// still takes cancel requests and tells new clients why it refuses them.
const spareConnections = 256

// A Server serves one database. It is safe for concurrent use.
type Server struct {
	config   Config
	db       *engine.Database
	verifier *verifier // nil without a password

	// ctx ends when the time to drain is over.
	ctx   context.Context
	abort context.CancelFunc

	running sync.WaitGroup // the sessions' goroutines
	closeDB func() error

	mu        sync.Mutex
	draining  bool
	listeners map[net.Listener]struct{}
	sessions  map[uint32]*session // by process id
	admitted  int                 // how many of them have logged in
	lastPID   uint32
}

// NewServer connects to the database and checks its dialect. The context bounds
// only that. Call [Server.Shutdown] to release the server.
func NewServer(ctx context.Context, config Config) (*Server, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, listeners: map[net.Listener]struct{}{}, sessions: map[uint32]*session{}}
	if config.Password != "" {
		if s.verifier, err = newVerifier(config.Password, config.TLS); err != nil {
			return nil, err
		}
	}
	if config.Database.Dialect == 0 {
		config.Database.Dialect = dsn.PostgreSQL // for a database that auto_config_emulator creates
	}
	s.db, err = engine.Open(config.Database, engine.Options{
		Logger: config.Logger, ClientOptions: config.ClientOptions,
		MeterProvider: config.MeterProvider, TracerProvider: config.TracerProvider,
	})
	if err != nil {
		return nil, err
	}
	dialect, err := s.db.Dialect(ctx)
	if err == nil && dialect != dsn.PostgreSQL {
		err = fmt.Errorf("database %s uses GoogleSQL, and PostgreSQL clients need the PostgreSQL dialect, "+
			"which is chosen when a database is created: reach this one through the database/sql driver", config.Database.Database)
	}
	if err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	s.ctx, s.abort = context.WithCancel(context.Background())
	s.closeDB = sync.OnceValue(s.db.Close)
	return s, nil
}

// Serve takes clients from l until [Server.Shutdown], and closes l. It may be
// called for several listeners. It refuses one that [Config.Allows] does not.
func (s *Server) Serve(l net.Listener) error {
	defer l.Close()
	if err := s.config.Allows(l.Addr()); err != nil {
		return fmt.Errorf("pgwire: %w", err)
	}
	s.mu.Lock()
	s.listeners[l] = struct{}{}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, l)
	}()
	for !s.isDraining() {
		conn, err := l.Accept()
		if err == nil {
			if refusal := s.start(conn, !isLocal(l.Addr())); refusal != nil {
				turnAway(conn, refusal)
			}
			continue
		}
		// Running out of file descriptors passes as clients leave.
		if e, ok := errors.AsType[temporary](err); ok && e.Temporary() {
			s.config.Logger.Warn("pgwire: cannot accept a client", "error", err)
			time.Sleep(100 * time.Millisecond)
		} else if !s.isDraining() {
			return fmt.Errorf("pgwire: %w", err)
		}
	}
	return ErrServerClosed
}

type temporary interface {
	error
	Temporary() bool
}

// Ping runs a small query, to learn whether Spanner answers.
func (s *Server) Ping(ctx context.Context) error { return s.db.Ping(ctx) }

func (s *Server) isDraining() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.draining
}

func (s *Server) start(conn net.Conn, remote bool) *pgerr.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return errShutdown()
	} else if len(s.sessions)-spareConnections >= s.config.MaxConnections {
		return s.errFull()
	}
	// Clients read a process id as a positive int32.
	for taken := true; taken; taken = s.sessions[s.lastPID] != nil {
		s.lastPID = s.lastPID%(1<<31-1) + 1
	}
	c := newSession(s, conn, s.lastPID, remote)
	s.sessions[c.pid] = c
	s.running.Go(func() {
		defer s.remove(c)
		c.serve()
	})
	return nil
}

// turnAway answers without reading, so it costs no goroutine. Clients show less
// of such an answer than of one to their start-up message.
func turnAway(conn net.Conn, refusal *pgerr.Error) {
	defer conn.Close()
	if message, err := refusal.Response("FATAL").Encode(nil); err == nil && conn.SetDeadline(time.Now().Add(farewellTime)) == nil {
		_, _ = conn.Write(message)
	}
}

func (s *Server) errFull() *pgerr.Error {
	return pgerr.New(pgerr.TooManyConnections, "sorry, too many clients already: the limit is %d", s.config.MaxConnections)
}

func errShutdown() *pgerr.Error {
	return pgerr.New(pgerr.Shutdown, "terminating connection because the server is shutting down")
}

// admit gives a session one of the MaxConnections places.
func (s *Server) admit(c *session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.admitted >= s.config.MaxConnections {
		return s.errFull()
	}
	s.admitted++
	c.admitted = true
	return nil
}

// remove frees the place before it closes the connection, so a client that has
// seen the end of one connection can open another.
func (s *Server) remove(c *session) {
	s.mu.Lock()
	if delete(s.sessions, c.pid); c.admitted {
		s.admitted--
	}
	s.mu.Unlock()
	c.link.conn.Close()
}

func (s *Server) session(pid uint32) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[pid]
}

// Shutdown stops taking clients, and disconnects each one as soon as it is idle
// and outside a transaction. If ctx ends first, it cancels and rolls back what
// remains, and returns the context's error. Then it closes the database.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.draining = true
	for l := range s.listeners {
		l.Close()
	}
	for _, c := range s.sessions {
		c.control.drain()
	}
	s.mu.Unlock()

	stop := context.AfterFunc(ctx, s.abort)
	s.running.Wait()
	var err error
	if !stop() {
		err = ctx.Err()
	}
	s.abort()
	return errors.Join(err, s.closeDB())
}
