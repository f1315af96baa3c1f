package errmap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An Error is a failure that is known to have had no effect, reported by
// Spanner or by the driver.
type Error struct {
	Code    codes.Code
	Message string
	Action  Action
	// RequestID identifies the failed call to Google's support. It is empty
	// when the driver raised the error.
	RequestID string
	// RetryDelay is the pause that the server asked for, if any.
	RetryDelay time.Duration
	// These are set where Spanner's message gives them.
	Table, Column, Index, Constraint string

	kind   *Kind
	state  string
	status *status.Status
	cause  error
}

// New returns an error of the given kind. Its message is formatted by
// fmt.Errorf, and it wraps the operands of %w.
func New(kind *Kind, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	// A wrapped Error brings its own prefix.
	e := &Error{Code: kind.code, Message: strings.ReplaceAll(cause.Error(), ": "+prefix, ": "), cause: cause}
	e.setKind(kind)
	if inner, ok := errors.AsType[*Error](cause); ok {
		e.RequestID = inner.RequestID
	}
	return e
}

// From classifies the error of a gRPC call or of a context. An error that
// already holds an *Error gives that one.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	st, ok := status.FromError(err)
	if !ok {
		st = status.FromContextError(err)
	}
	e := &Error{Code: st.Code(), Message: strings.TrimPrefix(st.Message(), "[ERROR] "), status: st}
	e.classify()
	if !ok {
		e.cause, e.Action = err, Fail
	}
	for _, detail := range st.Details() {
		switch d := detail.(type) {
		case *errdetails.RetryInfo:
			e.RetryDelay = d.GetRetryDelay().AsDuration()
		case *errdetails.ErrorInfo:
			if state := d.GetMetadata()["pg_sqlerrcode"]; len(state) == 5 {
				e.state = state
			}
		case *errdetails.ResourceInfo:
			if e.Code == codes.NotFound && d.GetResourceType() == "type.googleapis.com/google.spanner.v1.Session" {
				e.setKind(ErrSessionLost)
			}
		}
	}
	return e
}

func (e *Error) setKind(k *Kind) { e.kind, e.state, e.Action = k, k.state, k.action }

// WithState returns a copy of e with a more exact SQLSTATE.
func (e *Error) WithState(state string) *Error {
	c := *e
	c.state = state
	return &c
}

// Explain returns a copy of e whose message starts with the formatted text.
func (e *Error) Explain(format string, args ...any) *Error {
	c := *e
	c.Message = fmt.Sprintf(format, args...) + ": " + e.Message
	return &c
}

const prefix = "spandrel: "

func (e *Error) Error() string {
	if e.status == nil || e.RequestID == "" {
		return prefix + e.Message
	}
	return fmt.Sprintf("%s%s (%s, SQLSTATE %s, request %s)", prefix, e.Message, e.Code, e.state, e.RequestID)
}

// SQLState returns the five-character SQLSTATE.
func (e *Error) SQLState() string { return e.state }

// GRPCStatus returns the status, with the details that the server sent.
func (e *Error) GRPCStatus() *status.Status {
	p := status.New(e.Code, e.Message).Proto()
	p.Details = e.status.Proto().GetDetails()
	return status.FromProto(p)
}

// Is matches the error's Kind. A timeout also matches
// context.DeadlineExceeded, because the server may notice a deadline an
// instant before the context does.
func (e *Error) Is(target error) bool {
	return target == error(e.kind) || e.kind == ErrTimeout && target == context.DeadlineExceeded
}

// Unwrap returns the cause, if the driver added to one. It hides io.EOF, so
// that no failure passes for the end of a result.
func (e *Error) Unwrap() error {
	if errors.Is(e.cause, io.EOF) {
		return nil
	}
	return e.cause
}
