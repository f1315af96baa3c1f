package spandreltest

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/internal/fake/endpoint"
)

// What a proxy remembers is bounded, so that it can run for hours.
const (
	maxCalls      = 10_000
	maxViolations = 100
	maxRequestIDs = 4096
)

// A Proxy stands between a client and the emulator. It answers as Cloud Spanner
// does, refuses a client that breaks the protocol, and injects faults.
// Its methods are safe for concurrent use.
type Proxy struct {
	// Addr is the proxy's host:port.
	Addr string

	proxyConfig
	t            testing.TB
	db           *Database
	server       *endpoint.Server
	backend      *backend
	sessions     endpoint.Sessions
	transactions *transactions
	results      *results
	requestIDs   *recent[string, bool]

	mu         sync.Mutex
	calls      []Call
	violations []string
	injections []*Injection
}

type proxyConfig struct {
	regularOnly, noResumeTokens, noLeaderRouting, noRecording, allowViolations bool
	chunkSize                                                                  int
}

// A ProxyOption configures a [Proxy].
type ProxyOption func(*proxyConfig)

// NoMultiplexing answers a request for a multiplexed session with a regular
// one, as the emulator does.
func NoMultiplexing() ProxyOption { return func(c *proxyConfig) { c.regularOnly = true } }

// NoResumeTokens sends no resume tokens, so a broken stream has to start again.
func NoResumeTokens() ProxyOption { return func(c *proxyConfig) { c.noResumeTokens = true } }

// Rechunk streams one value a message, and splits strings after size bytes and
// lists after size elements. Every second message has a resume token, so tokens
// fall inside rows and values.
func Rechunk(size int) ProxyOption { return func(c *proxyConfig) { c.chunkSize = max(size, 1) } }

// NoLeaderRouting expects a client that has routing to the leader turned off.
func NoLeaderRouting() ProxyOption { return func(c *proxyConfig) { c.noLeaderRouting = true } }

// NoRecording keeps no calls, for tests that measure memory.
func NoRecording() ProxyOption { return func(c *proxyConfig) { c.noRecording = true } }

// AllowViolations keeps a broken rule from failing the test. The call is still
// refused, and [Proxy.Violations] still lists it.
func AllowViolations() ProxyOption { return func(c *proxyConfig) { c.allowViolations = true } }

// NewProxy starts a proxy for db on a loopback port. When the test ends it
// stops the proxy, and fails the test if a client broke a rule.
func NewProxy(t testing.TB, db *Database, options ...ProxyOption) *Proxy {
	t.Helper()
	p := &Proxy{t: t, db: db, results: newResults(), requestIDs: newRecent[string, bool](maxRequestIDs, nil)}
	for _, option := range options {
		option(&p.proxyConfig)
	}
	p.sessions.RegularOnly = p.regularOnly

	var err error
	if p.backend, err = newBackend(db.Addr); err != nil {
		t.Fatalf("spandreltest: connecting the proxy to %s: %v", db.Addr, err)
	}
	t.Cleanup(p.backend.close)
	p.transactions = newTransactions(p.backend)

	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("spandreltest: starting the proxy: %v", err)
	}
	p.Addr = l.Addr().String()
	p.server = endpoint.Serve(l, p.serve)
	t.Cleanup(func() {
		// An emulator that hangs must not hold up the handlers for ever.
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		defer context.AfterFunc(ctx, p.backend.cancel)()
		p.server.Stop()
		p.transactions.abortAll()
		if found := p.Violations(); len(found) > 0 && !p.allowViolations {
			t.Errorf("spandreltest: the client broke Spanner's protocol:\n%s", strings.Join(found, "\n"))
		}
	})
	return p
}

// DSN returns the data source name that reaches the database through the
// proxy. Append further parameters as "&key=value".
func (p *Proxy) DSN() string { return formatDSN(p.Addr, p.db.Path) }

// A Call is a request that the proxy received. Do not modify it.
type Call struct {
	// Method is the gRPC method's short name, such as "Commit".
	Method string
	// SQL is the statement, or those of a batch joined by "; ".
	SQL      string
	Request  proto.Message
	Metadata metadata.MD
	// Conn numbers the connection that carried the call, from 1.
	Conn int
	// Time is when the call arrived.
	Time time.Time
}

// Calls returns the calls of the given methods, or of all, in order of arrival.
// It includes those that met a fault. Only the last 10,000 calls are kept.
func (p *Proxy) Calls(methods ...string) []Call {
	p.t.Helper()
	p.checkMethods(methods)
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.calls), func(c Call) bool {
		return len(methods) > 0 && !slices.Contains(methods, c.Method)
	})
}

// ResetCalls forgets the calls so far.
func (p *Proxy) ResetCalls() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = nil
}

// Violations describes the calls that broke a rule, up to the first 100.
func (p *Proxy) Violations() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.violations)
}

// Sessions returns the live sessions of both kinds.
func (p *Proxy) Sessions() []*spannerpb.Session { return p.sessions.Live() }

// DeleteSessions deletes every session and rolls back its transactions.
func (p *Proxy) DeleteSessions() {
	for _, session := range p.sessions.Live() {
		p.deleteSession(session.GetName())
	}
}

// AbortTransactions rolls back every open read/write transaction. The next call
// of each gets ABORTED.
func (p *Proxy) AbortTransactions() { p.transactions.abortAll() }

// CutConnections closes every connection to the proxy. New ones are accepted.
func (p *Proxy) CutConnections() { p.server.CutConns() }

func (p *Proxy) deleteSession(name string) {
	p.sessions.Delete(name)
	p.transactions.dropSession(name)
}

func (p *Proxy) record(c *endpoint.Call) {
	if p.noRecording {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.calls) == maxCalls {
		p.calls[0], p.calls = Call{}, p.calls[1:]
	}
	p.calls = append(p.calls, Call{c.Method, c.SQL(), c.Request, c.Metadata, c.Conn, c.Time})
}

func (p *Proxy) report(c *endpoint.Call, v *violation) {
	call := c.Method
	if sql := c.SQL(); sql != "" {
		call += fmt.Sprintf(" %.80q", sql)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.violations) < maxViolations {
		p.violations = append(p.violations, call+": "+v.rule)
	}
}
