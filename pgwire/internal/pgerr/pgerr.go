// Package pgerr holds errors as a PostgreSQL client sees them: an SQLSTATE, a
// message, and perhaps a hint and a place.
package pgerr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/errmap"
)

// A State is an SQLSTATE.
type State string

// The states that the server raises itself. Those of Spanner come from errmap.
const (
	ProtocolViolation   State = "08P01"
	Unsupported         State = "0A000"
	TooLong             State = "22001"
	NumberOutOfRange    State = "22003"
	BadDatetime         State = "22007"
	DatetimeOutOfRange  State = "22008"
	BadEncoding         State = "22021"
	BadParameter        State = "22023"
	BadText             State = "22P02"
	BadBinary           State = "22P03"
	BadCopyFormat       State = "22P04"
	Untranslatable      State = "22P05"
	NotNull             State = "23502"
	ActiveTransaction   State = "25001"
	ReadOnlyTransaction State = "25006"
	NoTransaction       State = "25P01"
	FailedTransaction   State = "25P02"
	NoStatement         State = "26000"
	Unauthorized        State = "28000"
	BadPassword         State = "28P01"
	NoCursor            State = "34000"
	NoSavepoint         State = "3B001"
	NoDatabase          State = "3D000"
	OutcomeUnknown      State = "40003"
	Syntax              State = "42601"
	DuplicateColumn     State = "42701"
	NoColumn            State = "42703"
	NoObject            State = "42704"
	NoTable             State = "42P01"
	NoParameter         State = "42P02"
	DuplicateCursor     State = "42P03"
	DuplicateStatement  State = "42P05"
	BadColumnReference  State = "42P10"
	TooManyConnections  State = "53300"
	Limit               State = "54000"
	WrongState          State = "55000"
	FixedParameter      State = "55P02"
	Canceled            State = "57014"
	Shutdown            State = "57P01"
	Internal            State = "XX000"
)

// An Error is the content of an ErrorResponse or a NoticeResponse.
type Error struct {
	State                        State
	Message, Detail, Hint, Where string
	Table, Column, Constraint    string
}

// New returns an error with a formatted message.
func New(state State, format string, args ...any) *Error {
	return &Error{State: state, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// WithHint sets the advice of e, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// At sets the place of e, and returns e.
func (e *Error) At(format string, args ...any) *Error {
	e.Where = fmt.Sprintf(format, args...)
	return e
}

// From returns err as a client should see it.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*errmap.OutcomeUnknownError](err); ok {
		return &Error{
			State:   OutcomeUnknown,
			Message: "outcome unknown: the " + e.What + " may have taken effect",
			Detail:  strings.TrimPrefix(e.Cause.Error(), "spandrel: "),
			Hint:    "Check the data before you run it again.",
		}
	}
	e := errmap.From(err)
	out := &Error{State: State(e.SQLState()), Message: e.Message, Table: e.Table, Column: e.Column, Constraint: e.Constraint}
	if out.Constraint == "" {
		out.Constraint = e.Index
	}
	if batch, ok := errors.AsType[*errmap.BatchError](err); ok {
		out.Detail = fmt.Sprintf("Statement %d of the batch failed, and %d of them remain applied.", batch.Index+1, batch.Applied)
	}
	return out
}

// Response returns e as a message of the given severity.
func (e *Error) Response(severity string) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.State),
		Message: clean(e.Message), Detail: clean(e.Detail), Hint: clean(e.Hint), Where: clean(e.Where),
		TableName: clean(e.Table), ColumnName: clean(e.Column), ConstraintName: clean(e.Constraint),
	}
}

// clean keeps quoted data from ending a field early or breaking the encoding.
func clean(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", `\0`), "\uFFFD")
}

// Quote returns a client's text for use in a message, cut short if it is long.
func Quote[T string | []byte](text T) string {
	const most = 100
	if len(text) > most {
		return strconv.Quote(strings.ToValidUTF8(string(text[:most]), "") + "...")
	}
	return strconv.Quote(string(text))
}
