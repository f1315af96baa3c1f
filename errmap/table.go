package errmap

import (
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
)

// A rule classifies the messages that match its pattern. The pattern's named
// groups (table, column, index, constraint) fill the fields of the Error.
type rule struct {
	pattern *regexp.Regexp
	kind    *Kind
	state   string // overrides the kind's
}

// placeholder stands for a name in a pattern.
var placeholder = regexp.MustCompile(`<(table|column|index|constraint)>`)

func when(pattern string, kind *Kind) rule {
	// A name may be quoted in the style of either dialect, and qualified.
	pattern = placeholder.ReplaceAllString(pattern, "[`\"']?(?P<$1>\\w+(?:\\.\\w+)*)[`\"']?")
	return rule{pattern: regexp.MustCompile("(?s)" + pattern), kind: kind}
}

func (r rule) as(state string) rule {
	r.state = state
	return r
}

func otherwise(kind *Kind) rule { return when("", kind) }

var (
	noTable  = when(`Table not found: <table>|relation <table> does not exist`, ErrUndefinedTable)
	noColumn = when(`column <column>(?: of relation <table>)? does not exist|Unrecognized name: <column>|`+
		`Column <column> is not present in table <table>|Column not found(?: in table <table>: <column>)?|Name <column> not found inside`, ErrUndefinedColumn)

	// gRPC gives a reset the code of its HTTP/2 error, though Spanner said nothing.
	resetStream = when(`^stream terminated by RST_STREAM`, ErrUnavailable)
	// These are faults of the connection, which gRPC reports as INTERNAL.
	brokenTransport = when(`stream terminated by RST_STREAM|HTTP/2 error code: INTERNAL_ERROR|Connection closed with unknown cause|`+
		`Received unexpected EOS on DATA frame from server|Authentication backend internal server error\. Please retry`, ErrUnavailable)
)

// table holds the rules of each code, in order. It knows the wording of both
// Cloud Spanner and the emulator.
var table = [...][]rule{
	codes.Canceled: {otherwise(ErrCanceled)},
	codes.Unknown:  {otherwise(ErrOther)},
	codes.InvalidArgument: {
		when(`^Syntax error|syntax error at|^Error parsing Spanner DDL`, ErrSyntax),
		noColumn,
		noTable,
		when(`too many mutations`, ErrLimit),
		when(`invalid input syntax|^Invalid value for bind parameter`, ErrConversion),
		when(`^No matching signature|^Function not found`, ErrInvalid).as("42883"),
		when(`cannot be (?:inserted into|assigned to)|but expression is of type`, ErrInvalid).as("42804"),
		otherwise(ErrInvalid),
	},
	codes.DeadlineExceeded: {otherwise(ErrTimeout)},
	codes.NotFound: {
		when(`^Session not found`, ErrSessionLost),
		when(`^(?:Database|Instance) not found`, ErrDatabaseNotFound),
		when(`not found in parent table|^Parent row for row .* in table <table>`, ErrForeignKey),
		noColumn,
		noTable,
		when(`(?:operator|function .*) does not exist`, ErrNotFound).as("42883"),
		otherwise(ErrNotFound),
	},
	codes.AlreadyExists: {
		when(`(?:UNIQUE|Unique index) violation on index <index>`, ErrDuplicateKey),
		when(`due to previously (?:existing|inserted) row|^Table <table>: Row .* already exists|Row .* in table <table> already exists|Row .* already exists`, ErrDuplicateKey),
		when(`^Database already exists`, ErrAlreadyExists).as("42P04"),
		otherwise(ErrAlreadyExists),
	},
	codes.PermissionDenied: {resetStream, otherwise(ErrPermission)},
	codes.ResourceExhausted: {
		resetStream,
		when(`(?i)message (?:after decompression )?(?:is )?(?:larger than max|too large)|exceeds maximum (?:allowed )?size|metadata size exceeds`, ErrLimit),
		otherwise(ErrOverloaded),
	},
	codes.FailedPrecondition: {
		when(`Foreign key (?:constraint )?<constraint> (?:constraint violation|is violated)(?: on table <table>)?|Foreign key .*(?:constraint violation|is violated)`, ErrForeignKey),
		when(`Cannot specify a null value for column: (?:\w+\.)?<column> in table: <table>|<column> must not be NULL in table <table>|`+
			`Cannot specify a null value|NOT NULL column`, ErrNotNull),
		when(`exceeds the maximum size limit`, ErrOutOfRange).as("22001"),
		when(`Duplicate name in schema: <table>`, ErrAlreadyExists).as("42P07"),
		when(`Found uniqueness violation on index <index>`, ErrDuplicateKey),
		otherwise(ErrPrecondition),
	},
	codes.Aborted: {otherwise(ErrSerialization)},
	codes.OutOfRange: {
		when(`Check constraint <table>\.<constraint> is violated|Check constraint .* is violated`, ErrCheck),
		when(`division by zero`, ErrOutOfRange).as("22012"),
		when(`overflow|out of range`, ErrOutOfRange).as("22003"),
		otherwise(ErrOutOfRange),
	},
	codes.Unimplemented: {
		// The session cannot serve this transaction, but a regular one can.
		when(`not supported with multiplexed sessions`, ErrSessionLost),
		otherwise(ErrUnsupported),
	},
	codes.Internal: {brokenTransport, otherwise(ErrInternal)},
	codes.Unavailable: {
		// Waiting does not make a certificate trusted.
		when(`x509: certificate`, ErrUnauthenticated).as("08001"),
		otherwise(ErrUnavailable),
	},
	codes.DataLoss:        {otherwise(ErrDataLoss)},
	codes.Unauthenticated: {otherwise(ErrUnauthenticated)},
}

// classify fills in what the code and message of e say.
func (e *Error) classify() {
	rules := table[codes.Unknown]
	if e.Code != codes.OK && int(e.Code) < len(table) {
		rules = table[e.Code]
	}
	// After the position comes the statement, which may hold any words.
	message, _, _ := strings.Cut(e.Message, " [at ")
	for _, r := range rules {
		match := r.pattern.FindStringSubmatch(message)
		if match == nil {
			continue
		}
		e.setKind(r.kind)
		if r.state != "" {
			e.state = r.state
		}
		fields := map[string]*string{"table": &e.Table, "column": &e.Column, "index": &e.Index, "constraint": &e.Constraint}
		for i, name := range r.pattern.SubexpNames() {
			if name != "" && match[i] != "" {
				*fields[name] = match[i]
			}
		}
		return
	}
}
