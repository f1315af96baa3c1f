package rpc

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/errmap"
)

// A Method is an RPC and how to route it.
type Method struct {
	// Name is the full method name, as in spannerpb.Spanner_Commit_FullMethodName.
	Name string
	// Leader marks session creation and the calls of a transaction that writes.
	Leader bool
	// Admin marks a call about a schema operation, which is also repeated when
	// the server runs out of time before the caller does.
	Admin bool
}

// maxUnexplained bounds the retries after UNKNOWN and unasked CANCELLED. Unlike
// UNAVAILABLE, they promise no recovery.
const maxUnexplained = 5

// maxTimerLag bounds the wait for a context to end once its deadline has passed.
const maxTimerLag = time.Second

// A Call is one request through all its attempts. It is not safe for
// concurrent use.
type Call struct {
	client   *Client
	method   Method
	request  uint64
	attempts int
	id       string // of the latest attempt

	backoff     Backoff
	failingFrom time.Time
	resent      time.Time
	extended    bool
	last        error // the failure that is being retried
	unexplained int

	// Doubt says that an attempt was sent and no verdict on it came back, so
	// the server may have acted on it.
	Doubt bool
}

// Call starts a call that is safe to repeat.
func (c *Client) Call(method Method) Call {
	return Call{client: c, method: method, request: c.requests.Add(1)}
}

// Attempts returns the number of attempts so far.
func (c *Call) Attempts() int { return c.attempts }

// RequestID returns the id of the latest attempt.
func (c *Call) RequestID() string { return c.id }

var (
	streaming = &grpc.StreamDesc{ServerStreams: true}
	options   = []grpc.CallOption{withCodec, grpc.StaticMethod()}
)

// Stream sends one attempt of a server-streaming call. Pass its error, or any
// error of the stream but io.EOF, to Failed. The stream is nil when nothing
// left this process.
func (c *Call) Stream(ctx context.Context, route Route, request Request) (grpc.ClientStream, error) {
	stream, err := route.Conn.NewStream(c.outgoing(ctx, route), streaming, c.method.Name, options...)
	if err != nil {
		return nil, err
	}
	// After io.EOF, RecvMsg has the real error.
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return stream, err
	}
	return stream, nil
}

// An exchange is one attempt of a unary call. gRPC gets it as the request.
type exchange struct {
	request any
	// encoded is set by the codec. Until then nothing can have reached the server.
	encoded bool
	trailer metadata.MD
	options [3]grpc.CallOption
}

// Invoke runs a unary call with retries. The request is a proto.Message or a
// Request, and the reply a proto.Message or a *Bytes. The error is an *errmap.Error.
func (c *Call) Invoke(ctx context.Context, router Router, request, reply any) error {
	for {
		route, err := c.Enter(ctx, router)
		if err != nil {
			return err
		}
		x := &exchange{request: request}
		err = route.Conn.Invoke(c.outgoing(ctx, route), c.method.Name, x, reply, append(append(x.options[:0], options...), grpc.Trailer(&x.trailer))...)
		if err == nil {
			router.Leave(route, nil)
			c.Progress()
			return nil
		}
		failure := c.classify(ctx, x.encoded, x.trailer, err)
		router.Leave(route, failure)
		if err := c.Retry(ctx, failure); err != nil {
			return err
		}
	}
}

// Enter waits for the route of the next attempt.
func (c *Call) Enter(ctx context.Context, router Router) (Route, error) {
	if ctx.Err() != nil {
		return Route{}, Ended(ctx, c.last)
	}
	return router.Enter(ctx)
}

// Progress records that the server answered, which resets the backoff.
func (c *Call) Progress() {
	c.backoff, c.failingFrom, c.last, c.unexplained = Backoff{}, time.Time{}, nil, 0
	c.client.budget.succeeded()
	if c.client.trouble.Load() != nil {
		c.client.trouble.Store(nil)
	}
}

// Failed classifies the error of an attempt, whose stream is nil if none opened.
func (c *Call) Failed(ctx context.Context, stream grpc.ClientStream, err error) *errmap.Error {
	if stream == nil {
		return c.classify(ctx, false, nil, err)
	}
	return c.classify(ctx, true, stream.Trailer(), err)
}

func (c *Call) classify(ctx context.Context, sent bool, trailer metadata.MD, err error) *errmap.Error {
	e := new(*errmap.From(err))
	if unanswered(e) {
		c.Doubt = c.Doubt || sent
		if deadline, ok := ctx.Deadline(); ok && !deadline.After(time.Now()) {
			// The server can act on the deadline before the timer of ctx does.
			_ = c.client.Sleep(ctx, maxTimerLag, nil)
		}
		switch ended := c.client.interrupted(ctx, c.last); {
		case ended != nil:
			e = new(*errmap.From(ended))
			e.Action = errmap.Fail
		case e.Code != codes.DeadlineExceeded:
		case c.method.Admin:
			e.Action = errmap.RetryIfSafe
		case c.last != nil:
			e = errmap.New(errmap.ErrTimeout, "%s while retrying after: %w", e.Message, c.last)
		}
	}
	e.RequestID = c.id
	if e.RetryDelay == 0 {
		for _, encoded := range trailer.Get("google.rpc.retryinfo-bin") {
			var info errdetails.RetryInfo
			if proto.Unmarshal([]byte(encoded), &info) == nil {
				e.RetryDelay = info.GetRetryDelay().AsDuration()
			}
		}
	}
	return e
}

// unanswered reports whether e leaves open what the server did with the request.
func unanswered(e *errmap.Error) bool {
	switch e.Code {
	case codes.Canceled, codes.Unknown, codes.DeadlineExceeded, codes.Internal, codes.Unavailable, codes.DataLoss:
		return true
	}
	return errors.Is(e, errmap.ErrUnavailable)
}

// Retry waits and returns nil if the call should be sent again after failure.
// Otherwise it returns the error to report.
func (c *Call) Retry(ctx context.Context, failure *errmap.Error) error {
	switch {
	case failure.Action == errmap.RetryIfSafe && c.unexplained < maxUnexplained:
		c.unexplained++
	case failure.Action != errmap.Backoff:
		return failure
	}
	limit := c.client.options.RetryTimeout
	if c.last == nil {
		c.failingFrom = time.Now()
	} else if !c.extended && time.Since(c.resent) > limit {
		// That attempt was working, as on a lock, not failing.
		c.failingFrom, c.extended = time.Now(), true
	}
	c.last = failure
	c.client.trouble.Store(failure)

	patience, cancel := context.WithDeadline(ctx, c.failingFrom.Add(limit))
	defer cancel()
	if c.client.Sleep(patience, c.backoff.Next(failure.RetryDelay), nil) == nil {
		c.client.budget.wait(patience, c.client.closed)
	}
	if err := c.client.interrupted(ctx, failure); err != nil {
		return err
	}
	if patience.Err() != nil {
		return failure.Explain("gave up after %d attempts in %v (retry_timeout)", c.attempts, limit)
	}
	c.client.CountRetry(failure.Code)
	c.resent = time.Now()
	return nil
}
