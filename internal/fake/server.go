package fake

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/fake/endpoint"
)

// Database is the database that [Server.DSN] names. The server accepts any.
const Database = "projects/p/instances/i/databases/d"

// A Server is a scripted Spanner. Its methods are safe for concurrent use.
type Server struct {
	// Addr is its host:port.
	Addr string

	config
	endpoint *endpoint.Server
	memory   *bufconn.Listener
	sessions endpoint.Sessions

	mu         sync.Mutex
	calls      []*Call
	next       map[string][]Handler
	handlers   map[string]Handler
	results    map[string]result
	commits    map[string]*timestamppb.Timestamp // by transaction id
	operations map[string]*longrunningpb.Operation
	serial     int32 // numbers transactions, precommit tokens and operations
}

type config struct {
	dialect                           dsn.Dialect
	inMemory, regularOnly, unrecorded bool
	serverOptions                     []grpc.ServerOption
}

// An Option configures a [Server].
type Option func(*config)

// InMemory serves without a socket.
func InMemory() Option { return func(c *config) { c.inMemory = true } }

// Dialect sets the answer to the dialect query. The default is GoogleSQL.
func Dialect(d dsn.Dialect) Option { return func(c *config) { c.dialect = d } }

// NoMultiplexing answers a request for a multiplexed session with a regular one.
func NoMultiplexing() Option { return func(c *config) { c.regularOnly = true } }

// NoRecording keeps no calls, for tests that make very many or measure memory.
func NoRecording() Option { return func(c *config) { c.unrecorded = true } }

// ServerOptions adds gRPC options, such as TLS or a limit on streams.
func ServerOptions(options ...grpc.ServerOption) Option {
	return func(c *config) { c.serverOptions = append(c.serverOptions, options...) }
}

// New starts a server on a loopback port and stops it when the test ends.
func New(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := &Server{
		next: map[string][]Handler{}, handlers: map[string]Handler{}, results: map[string]result{},
		commits: map[string]*timestamppb.Timestamp{}, operations: map[string]*longrunningpb.Operation{},
	}
	for _, option := range options {
		option(&s.config)
	}
	s.sessions.RegularOnly = s.regularOnly

	var l net.Listener
	if s.inMemory {
		// A client that forgets DialOptions is refused: nothing can listen on port 0.
		s.memory, s.Addr = bufconn.Listen(256<<10), "127.0.0.1:0"
		l = s.memory
	} else {
		var err error
		if l, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatalf("fake: %v", err)
		}
		s.Addr = l.Addr().String()
	}
	s.endpoint = endpoint.Serve(l, s.serve, s.serverOptions...)
	t.Cleanup(s.Stop)
	return s
}

// Stop ends every call and connection, and accepts no more.
func (s *Server) Stop() { s.endpoint.Stop() }

// DSN returns a plain-text DSN for the server, to which "&key=value" may be appended.
func (s *Server) DSN() string { return "spanner://" + s.Addr + "/" + Database + "?use_plain_text=true" }

// Dial opens a connection to the server, whatever the address.
func (s *Server) Dial(ctx context.Context, _ string) (net.Conn, error) {
	if s.memory != nil {
		return s.memory.DialContext(ctx)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", s.Addr)
}

// DialOptions lead a client to the server, in memory or not. They set no credentials.
func (s *Server) DialOptions() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithContextDialer(s.Dial)}
}

// ClientConn returns a plain-text channel that is closed when the test ends.
func (s *Server) ClientConn(t testing.TB) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+s.Addr, grpc.WithContextDialer(s.Dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatalf("fake: %v", err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Next scripts the coming calls of a method such as "Commit", one handler a
// call. The method "" stands for any that has no handler of its own.
func (s *Server) Next(method string, handlers ...Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next[method] = append(s.next[method], handlers...)
}

// Handle sets the handler of a method's calls that Next does not cover; nil
// removes it. The method "" stands for any that has no handler of its own.
func (s *Server) Handle(method string, h Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[method] = h
}

func (s *Server) serve(raw *endpoint.Call) error {
	c := &Call{Call: raw, server: s}
	return s.route(c)(c)
}

func (s *Server) route(c *Call) Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unrecorded {
		s.calls = append(s.calls, c)
	}
	for _, method := range []string{c.Method, ""} {
		if queue := s.next[method]; len(queue) > 0 {
			s.next[method] = queue[1:]
			return queue[0]
		}
		if h := s.handlers[method]; h != nil {
			return h
		}
	}
	return Default
}

// Calls returns the calls of the given methods, or all, in order of arrival.
func (s *Server) Calls(methods ...string) []*Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c *Call) bool {
		return len(methods) > 0 && !slices.Contains(methods, c.Method)
	})
}

// ResetCalls forgets the calls so far.
func (s *Server) ResetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}

// Requests returns the requests of one type, in order of arrival.
func Requests[R proto.Message](s *Server) (requests []R) {
	for _, c := range s.Calls() {
		if r, ok := c.Request.(R); ok {
			requests = append(requests, r)
		}
	}
	return requests
}

// Sessions returns the live sessions of both kinds.
func (s *Server) Sessions() []*spannerpb.Session { return s.sessions.Live() }

// DeleteSessions deletes the named sessions, or all of them.
func (s *Server) DeleteSessions(names ...string) { s.sessions.Delete(names...) }

// Conns returns how many connections are open, and how many there have been.
func (s *Server) Conns() (open, accepted int) { return s.endpoint.Conns() }

// CutConns closes every open connection. New ones are still accepted.
func (s *Server) CutConns() { s.endpoint.CutConns() }
