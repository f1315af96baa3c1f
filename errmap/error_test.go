package errmap_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/spandrel/spandrel/errmap"
)

func TestEachCodeHasAnActionAStateAndAKind(t *testing.T) {
	tests := map[codes.Code]struct {
		kind   error
		state  string
		action errmap.Action
	}{
		codes.Canceled:           {errmap.ErrCanceled, "57014", errmap.RetryIfSafe},
		codes.Unknown:            {errmap.ErrOther, "XX000", errmap.RetryIfSafe},
		codes.InvalidArgument:    {errmap.ErrInvalid, "22023", errmap.Fail},
		codes.DeadlineExceeded:   {errmap.ErrTimeout, "57014", errmap.Fail},
		codes.NotFound:           {errmap.ErrNotFound, "42704", errmap.Fail},
		codes.AlreadyExists:      {errmap.ErrAlreadyExists, "42710", errmap.Fail},
		codes.PermissionDenied:   {errmap.ErrPermission, "42501", errmap.Fail},
		codes.ResourceExhausted:  {errmap.ErrOverloaded, "53000", errmap.Backoff},
		codes.FailedPrecondition: {errmap.ErrPrecondition, "55000", errmap.Fail},
		codes.Aborted:            {errmap.ErrSerialization, "40001", errmap.RerunTransaction},
		codes.OutOfRange:         {errmap.ErrOutOfRange, "22000", errmap.Fail},
		codes.Unimplemented:      {errmap.ErrUnsupported, "0A000", errmap.Fail},
		codes.Internal:           {errmap.ErrInternal, "XX000", errmap.Fail},
		codes.Unavailable:        {errmap.ErrUnavailable, "08006", errmap.Backoff},
		codes.DataLoss:           {errmap.ErrDataLoss, "XX001", errmap.Fail},
		codes.Unauthenticated:    {errmap.ErrUnauthenticated, "28000", errmap.Fail},
		99:                       {errmap.ErrOther, "XX000", errmap.RetryIfSafe},
	}
	for code, want := range tests {
		e := errmap.From(status.Error(code, "something"))
		wrapped := fmt.Errorf("while testing: %w", e)
		if !errors.Is(wrapped, want.kind) || e.SQLState() != want.state || e.Action != want.action {
			t.Errorf("%v gives %s and %q, want %v", code, e.SQLState(), e.Action, want)
		}
		if status.Code(wrapped) != code || spanner.ErrCode(wrapped) != code {
			t.Errorf("%v comes back as %v and %v", code, status.Code(wrapped), spanner.ErrCode(wrapped))
		}
	}
}

func TestMessagesGiveAKindAndNames(t *testing.T) {
	for _, test := range []struct {
		code    codes.Code
		message string
		kind    error
		state   string
		names   string // table/column/index/constraint
	}{
		{codes.AlreadyExists, "Failed to insert row with primary key ({pk#id:1}) due to previously existing row", errmap.ErrDuplicateKey, "23505", "///"},
		{codes.AlreadyExists, "Row [1] in table Singers already exists", errmap.ErrDuplicateKey, "23505", "Singers///"},
		{codes.AlreadyExists, "Table t: Row {Int64(1)} already exists.", errmap.ErrDuplicateKey, "23505", "t///"},
		{codes.AlreadyExists, "Unique index violation on index by_name at index key [a,1].", errmap.ErrDuplicateKey, "23505", "//by_name/"},
		{codes.FailedPrecondition, "Foreign key constraint `fk` is violated on table `Albums`.", errmap.ErrForeignKey, "23503", "Albums///fk"},
		{codes.NotFound, "Parent row for row [1,2] in table Albums is missing.", errmap.ErrForeignKey, "23503", "Albums///"},
		{codes.FailedPrecondition, "Cannot specify a null value for column: t.name in table: t referenced by key: {1}", errmap.ErrNotNull, "23502", "t/name//"},
		{codes.FailedPrecondition, "name must not be NULL in table Singers.", errmap.ErrNotNull, "23502", "Singers/name//"},
		{codes.OutOfRange, "Check constraint `t`.`positive` is violated for key {1}", errmap.ErrCheck, "23514", "t///positive"},
		{codes.FailedPrecondition, "New value exceeds the maximum size limit for this column", errmap.ErrOutOfRange, "22001", "///"},
		{codes.OutOfRange, "division by zero: 1 / 0", errmap.ErrOutOfRange, "22012", "///"},
		{codes.InvalidArgument, `[ERROR] column "c" of relation "t" does not exist`, errmap.ErrUndefinedColumn, "42703", "t/c//"},
		{codes.InvalidArgument, "Table not found: s.missing [at 1:15]", errmap.ErrUndefinedTable, "42P01", "s.missing///"},
		{codes.NotFound, `[ERROR] relation "missing" does not exist`, errmap.ErrUndefinedTable, "42P01", "missing///"},
		{codes.FailedPrecondition, "Duplicate name in schema: t.", errmap.ErrAlreadyExists, "42P07", "t///"},
		{codes.InvalidArgument, "Syntax error: Unexpected end of statement", errmap.ErrSyntax, "42601", "///"},
		{codes.NotFound, "Database not found: projects/p/instances/i/databases/d", errmap.ErrDatabaseNotFound, "3D000", "///"},
		{codes.NotFound, "Session not found: x", errmap.ErrSessionLost, "08006", "///"},
		{codes.NotFound, "Transaction not found", errmap.ErrNotFound, "42704", "///"},
		{codes.InvalidArgument, "The transaction contains too many mutations.", errmap.ErrLimit, "54000", "///"},
		{codes.ResourceExhausted, "grpc: received message larger than max (5 vs. 4)", errmap.ErrLimit, "54000", "///"},
		{codes.Internal, "stream terminated by RST_STREAM with error code: INTERNAL_ERROR", errmap.ErrUnavailable, "08006", "///"},
		// What a message quotes of the statement or of a key says nothing of its kind.
		{codes.InvalidArgument, "Function not found: f [at 1:8]\nSELECT f('Table not found: t', 'too many mutations')", errmap.ErrInvalid, "42883", "///"},
	} {
		e := errmap.From(status.Error(test.code, test.message))
		names := e.Table + "/" + e.Column + "/" + e.Index + "/" + e.Constraint
		if !errors.Is(e, test.kind) || e.SQLState() != test.state || names != test.names {
			t.Errorf("%q gives %s and %s, want %q, %s and %s", test.message, e.SQLState(), names, test.kind, test.state, test.names)
		}
	}
}

func detailed(t *testing.T, code codes.Code, detail protoadapt.MessageV1) *errmap.Error {
	st, err := status.New(code, "something").WithDetails(detail)
	if err != nil {
		t.Fatal(err)
	}
	return errmap.From(st.Err())
}

func TestDetailsAreRead(t *testing.T) {
	if e := detailed(t, codes.Aborted, &errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)}); e.RetryDelay != time.Second || len(e.GRPCStatus().Details()) != 1 {
		t.Errorf("the delay is %v, and the details %v", e.RetryDelay, e.GRPCStatus().Details())
	}
	if e := detailed(t, codes.InvalidArgument, &errdetails.ErrorInfo{Metadata: map[string]string{"pg_sqlerrcode": "42P10"}}); e.SQLState() != "42P10" {
		t.Errorf("the SQLSTATE is %s, want the server's", e.SQLState())
	}
	if e := detailed(t, codes.NotFound, &errdetails.ResourceInfo{ResourceType: "type.googleapis.com/google.spanner.v1.Session"}); e.Action != errmap.NewSession {
		t.Errorf("a lost session calls for %q", e.Action)
	}
}

func TestAnUnknownOutcomeHidesItsCauseExceptTheContexts(t *testing.T) {
	cause := errmap.New(errmap.ErrTimeout, "%w after %w", context.DeadlineExceeded, errmap.From(status.Error(codes.AlreadyExists, "Row [1] already exists")))
	unknown := errmap.Unknown("commit", cause, nil)
	for target, want := range map[error]bool{
		errmap.ErrOutcomeUnknown: true, context.DeadlineExceeded: true,
		errmap.ErrDuplicateKey: false, errmap.ErrTimeout: false, context.Canceled: false,
	} {
		if errors.Is(unknown, target) != want {
			t.Errorf("errors.Is(%q) is %v", target, !want)
		}
	}
	if committed, err := unknown.Resolve(t.Context()); committed || !errors.Is(err, errmap.ErrOutcomeUnknown) {
		t.Errorf("Resolve with nothing to ask gave %v, %v", committed, err)
	}
}
