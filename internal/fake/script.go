package fake

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/spandrel/spandrel/internal/fake/endpoint"
)

// A Call is one request. It has the fields Method, Request, Metadata, Conn and
// Time, and the methods Context, Send, SetTrailer, CutConn, Session and SQL.
type Call struct {
	*endpoint.Call
	server *Server
}

// A Handler answers a call: it sends replies, and its error ends the call.
type Handler func(*Call) error

// Default answers as the unscripted server does.
func Default(c *Call) error {
	reply, err := c.Answer()
	if err != nil {
		return err
	}
	return c.Send(reply)
}

// Apply does what Default does but sends no reply, as when one is lost.
func Apply(c *Call) error {
	_, err := c.Answer()
	return err
}

// Steps runs handlers in turn, until one fails.
func Steps(handlers ...Handler) Handler {
	return func(c *Call) error {
		for _, h := range handlers {
			if err := h(c); err != nil {
				return err
			}
		}
		return nil
	}
}

// Reply sends exactly these messages.
func Reply(messages ...proto.Message) Handler {
	return func(c *Call) error {
		for _, m := range messages {
			if err := c.Send(m); err != nil {
				return err
			}
		}
		return nil
	}
}

// Raw returns a message that is sent as these bytes, well-formed or not.
func Raw(b []byte) proto.Message {
	m := &emptypb.Empty{}
	m.ProtoReflect().SetUnknown(b)
	return m
}

// Fail ends the call with err.
func Fail(err error) Handler { return func(*Call) error { return err } }

// Trailer adds pairs of keys and values to the metadata that ends the call.
func Trailer(pairs ...string) Handler {
	return func(c *Call) error {
		c.SetTrailer(metadata.Pairs(pairs...))
		return nil
	}
}

// Wait blocks until release is closed, and fails if the call ends first.
// Wait(nil) never answers.
func Wait(release <-chan struct{}) Handler {
	return func(c *Call) error { return c.Await(release) }
}

// Sleep blocks for d, and fails if the call ends first.
func Sleep(d time.Duration) Handler {
	return func(c *Call) error {
		timer, cancel := context.WithTimeout(context.Background(), d)
		defer cancel()
		return c.Await(timer.Done())
	}
}

// ErrReset is what a client gets when a load balancer resets its stream.
var ErrReset = endpoint.ErrReset

// Error returns a status error with details.
func Error(code codes.Code, message string, details ...protoadapt.MessageV1) error {
	return endpoint.Error(code, message, details...)
}

// RetryAfter returns an error with a RetryInfo detail.
func RetryAfter(code codes.Code, delay time.Duration) error {
	return endpoint.RetryAfter(code, "try again later", delay)
}

// LoseSession deletes the call's session and fails as Spanner then does.
func LoseSession(c *Call) error {
	c.server.DeleteSessions(c.Session())
	return endpoint.SessionNotFound(c.Session())
}
