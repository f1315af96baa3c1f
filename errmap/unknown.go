package errmap

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An OutcomeUnknownError reports a write that may or may not have taken
// effect: a commit, DDL, partitioned DML or an at-least-once write. Running it
// again could apply it twice.
//
// It does not wrap its cause, so that no check for a retryable error or a
// duplicate key matches it by accident. Under errors.Is it matches
// [ErrOutcomeUnknown], and the context's error if that ended the wait.
type OutcomeUnknownError struct {
	// What names the write, such as "commit".
	What string
	// Cause is the last failure.
	Cause error
	// Operation is the id of the DDL operation, for DDL.
	Operation string

	resolve func(context.Context) (bool, error)
}

// Unknown returns an OutcomeUnknownError whose Resolve calls resolve, which is
// nil where the outcome cannot be asked for.
func Unknown(what string, cause error, resolve func(context.Context) (bool, error)) *OutcomeUnknownError {
	return &OutcomeUnknownError{What: what, Cause: cause, resolve: resolve}
}

// Resolve learns the outcome. For a commit it sends the same Commit again,
// which may complete the transaction but never repeats it. For DDL it waits
// for the operation, and returns the operation's error if it failed. While the
// error matches [ErrOutcomeUnknown], Resolve may be called again. It is safe
// for concurrent use.
func (e *OutcomeUnknownError) Resolve(ctx context.Context) (committed bool, err error) {
	if e.resolve == nil {
		return false, e
	}
	return e.resolve(ctx)
}

func (e *OutcomeUnknownError) Error() string {
	advice := "call Resolve on this error before running it again"
	if e.resolve == nil {
		advice = "check the data before running it again"
	}
	return prefix + "outcome unknown: the " + e.What + " may have taken effect; " + advice + ": " + strings.TrimPrefix(e.Cause.Error(), prefix)
}

// SQLState returns 40003, statement completion unknown.
func (e *OutcomeUnknownError) SQLState() string { return ErrOutcomeUnknown.state }

// GRPCStatus has the code of the context's error if that ended the wait, and
// otherwise Unknown.
func (e *OutcomeUnknownError) GRPCStatus() *status.Status {
	code := codes.Unknown
	switch {
	case e.Is(context.DeadlineExceeded):
		code = codes.DeadlineExceeded
	case e.Is(context.Canceled):
		code = codes.Canceled
	}
	return status.New(code, e.Error())
}

// Is implements errors.Is.
func (e *OutcomeUnknownError) Is(target error) bool {
	if target == context.Canceled || target == context.DeadlineExceeded {
		return errors.Is(e.Cause, target)
	}
	return target == error(ErrOutcomeUnknown)
}
