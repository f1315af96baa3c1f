package errmap

import "google.golang.org/grpc/codes"

// An Action is what to do about an error. The driver has already taken it, for
// as long as its timeouts allowed, by the time a program sees the error.
type Action uint8

// The recommended actions.
const (
	Fail             Action = iota // trying again would fail again
	Backoff                        // wait, then send the request again
	RetryIfSafe                    // send it again only if repeating it is harmless
	RerunTransaction               // run the whole transaction again
	NewSession                     // run the whole transaction again on another session
)

func (a Action) String() string {
	return [...]string{"fail", "back off and retry", "retry if safe", "rerun the transaction", "use a new session"}[a]
}

// A Kind is a class of errors, for use as the target of errors.Is.
type Kind struct {
	text   string
	code   codes.Code
	state  string
	action Action
}

func (k *Kind) Error() string { return k.text }

// The kinds of error. Each has the gRPC code, SQLSTATE and action shown here,
// unless Spanner or a more exact rule gives another.
var (
	ErrDuplicateKey = &Kind{"duplicate key", codes.AlreadyExists, "23505", Fail}
	ErrForeignKey   = &Kind{"foreign key violation", codes.FailedPrecondition, "23503", Fail}
	ErrNotNull      = &Kind{"NOT NULL violation", codes.FailedPrecondition, "23502", Fail}
	ErrCheck        = &Kind{"check constraint violation", codes.OutOfRange, "23514", Fail}

	ErrSerialization = &Kind{"transaction aborted", codes.Aborted, "40001", RerunTransaction}
	ErrSessionLost   = &Kind{"session lost", codes.NotFound, "08006", NewSession}
	ErrPoolExhausted = &Kind{"pool exhausted", codes.ResourceExhausted, "53300", Backoff}
	ErrOverloaded    = &Kind{"overloaded", codes.ResourceExhausted, "53000", Backoff}
	ErrUnavailable   = &Kind{"unavailable", codes.Unavailable, "08006", Backoff}
	ErrTimeout       = &Kind{"timed out", codes.DeadlineExceeded, "57014", Fail}
	ErrCanceled      = &Kind{"canceled", codes.Canceled, "57014", RetryIfSafe}

	ErrUnauthenticated  = &Kind{"bad credentials", codes.Unauthenticated, "28000", Fail}
	ErrPermission       = &Kind{"permission denied", codes.PermissionDenied, "42501", Fail}
	ErrDatabaseNotFound = &Kind{"database not found", codes.NotFound, "3D000", Fail}
	ErrUndefinedTable   = &Kind{"table not found", codes.NotFound, "42P01", Fail}
	ErrUndefinedColumn  = &Kind{"column not found", codes.InvalidArgument, "42703", Fail}
	ErrNotFound         = &Kind{"not found", codes.NotFound, "42704", Fail}
	ErrAlreadyExists    = &Kind{"already exists", codes.AlreadyExists, "42710", Fail}

	ErrSyntax       = &Kind{"syntax error", codes.InvalidArgument, "42601", Fail}
	ErrInvalid      = &Kind{"invalid argument", codes.InvalidArgument, "22023", Fail}
	ErrConversion   = &Kind{"value cannot be converted", codes.InvalidArgument, "22P02", Fail}
	ErrOutOfRange   = &Kind{"out of range", codes.OutOfRange, "22000", Fail}
	ErrLimit        = &Kind{"limit exceeded", codes.InvalidArgument, "54000", Fail}
	ErrPrecondition = &Kind{"failed precondition", codes.FailedPrecondition, "55000", Fail}
	ErrUnsupported  = &Kind{"not supported", codes.Unimplemented, "0A000", Fail}

	ErrTransactionState = &Kind{"invalid transaction state", codes.FailedPrecondition, "25000", Fail}
	ErrInactive         = &Kind{"closed for inactivity", codes.FailedPrecondition, "25P03", Fail}
	ErrClosed           = &Kind{"connector closed", codes.FailedPrecondition, "08003", Fail}

	ErrInternal = &Kind{"internal error", codes.Internal, "XX000", Fail}
	ErrDataLoss = &Kind{"data loss", codes.DataLoss, "XX001", Fail}
	ErrOther    = &Kind{"unclassified error", codes.Unknown, "XX000", RetryIfSafe}

	// ErrOutcomeUnknown matches every [*OutcomeUnknownError].
	ErrOutcomeUnknown = &Kind{"outcome unknown", codes.Unknown, "40003", Fail}
)
