package rpc

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/errmap"
)

// Options configure a Client.
type Options struct {
	// RetryTimeout is how long one call goes on retrying without progress.
	RetryTimeout         time.Duration
	DisableRouteToLeader bool
	EndToEndTracing      bool
}

// A Client holds what the calls of one connector share: request ids, the retry
// budget and counters. It is safe for concurrent use.
type Client struct {
	options  Options
	idPrefix string
	requests atomic.Uint64
	budget   *budget
	drainer  drainer
	closed   <-chan struct{}

	retries [codes.Unauthenticated + 1]atomic.Int64
	unknown atomic.Int64
	trouble atomic.Pointer[errmap.Error]
}

var clients atomic.Uint64

// NewClient returns a Client whose calls stop retrying when life ends.
func NewClient(life context.Context, options Options) *Client {
	return &Client{
		options:  options,
		idPrefix: process + strconv.FormatUint(clients.Add(1), 10) + ".",
		budget:   newBudget(),
		closed:   life.Done(),
	}
}

// CountRetry records a retry of a call or a transaction.
func (c *Client) CountRetry(cause codes.Code) {
	if int(cause) < len(c.retries) {
		c.retries[cause].Add(1)
	}
}

// Retries returns the number of retries so far, by cause.
func (c *Client) Retries() map[codes.Code]int64 {
	counts := map[codes.Code]int64{}
	for code := range c.retries {
		if n := c.retries[code].Load(); n > 0 {
			counts[codes.Code(code)] = n
		}
	}
	return counts
}

// Trouble returns the failure that a call is retrying, or nil if one has
// succeeded since. A caller that gives up waiting for shared work reports it.
func (c *Client) Trouble() error {
	if e := c.trouble.Load(); e != nil {
		return e
	}
	return nil
}

// CountUnknown records a write that was reported as "outcome unknown".
func (c *Client) CountUnknown() { c.unknown.Add(1) }

// UnknownOutcomes returns the number of such writes so far.
func (c *Client) UnknownOutcomes() int64 { return c.unknown.Load() }

// Invoke runs a unary call that is safe to repeat, with retries. The error is
// an *errmap.Error.
func (c *Client) Invoke(ctx context.Context, router Router, method Method, request, reply proto.Message) error {
	call := c.Call(method)
	return call.Invoke(ctx, router, request, reply)
}
