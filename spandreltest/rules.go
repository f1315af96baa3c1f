package spandreltest

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// A violation is the error for a call that breaks a rule of the protocol.
type violation struct {
	code codes.Code
	rule string
}

func (v *violation) Error() string              { return "spandreltest: " + v.rule }
func (v *violation) GRPCStatus() *status.Status { return status.New(v.code, v.Error()) }

// broke refuses a request that is wrong in itself.
func broke(format string, args ...any) error {
	return &violation{codes.InvalidArgument, fmt.Sprintf(format, args...)}
}

// brokeState refuses a request that is wrong after what came before.
func brokeState(format string, args ...any) error {
	return &violation{codes.FailedPrecondition, fmt.Sprintf(format, args...)}
}

var errTwoTransactions = brokeState("a regular session runs one transaction at a time")

const (
	prefixHeader    = "google-cloud-resource-prefix"
	routingHeader   = "x-goog-request-params"
	leaderHeader    = "x-goog-spanner-route-to-leader"
	requestIDHeader = "x-goog-spanner-request-id"

	maxParameters     = 950
	maxSQLLength      = 1_000_000
	maxStatementBytes = 10 << 20
	maxCommitBytes    = 100 << 20
	maxMutations      = 80_000
	maxCommitDelay    = 500 * time.Millisecond
)

var (
	requestIDPattern   = regexp.MustCompile(`^1\.[0-9a-f]{16}(\.[1-9][0-9]*){4}$`)
	operationIDPattern = regexp.MustCompile(`^([a-z][a-z0-9_]*)?$`)
	tagPattern         = regexp.MustCompile(`^[ -~]*$`)
)

// checkRequest applies the rules that need no knowledge of earlier statements.
// They hold even for a request that a fault is about to lose.
func (x *exchange) checkRequest() error {
	switch r := x.Request.(type) {
	case *databasepb.UpdateDatabaseDdlRequest:
		if !operationIDPattern.MatchString(r.GetOperationId()) {
			return broke("the operation_id %q must match [a-z][a-z0-9_]*", r.GetOperationId())
		}
		return x.checkRouting("database", r.GetDatabase())
	case *longrunningpb.GetOperationRequest:
		return x.checkRouting("name", r.GetName())
	}
	if !x.isData() {
		return nil
	}
	return cmp.Or(x.checkHeaders(), x.checkLeader(), x.checkSessionCall(), x.checkTransaction(), x.checkOptions(), x.checkLimits())
}

func (x *exchange) checkHeaders() error {
	field, value := "session", x.Session()
	switch r := x.Request.(type) {
	case interface{ GetDatabase() string }:
		field, value = "database", r.GetDatabase()
	case interface{ GetName() string }:
		field = "name"
	}
	if got := x.Metadata.Get(prefixHeader); !slices.Equal(got, []string{databaseOf(value)}) {
		return broke("the header %s must appear once, as %q, but is %q", prefixHeader, databaseOf(value), got)
	}
	if err := x.checkRouting(field, value); err != nil {
		return err
	}
	id := x.requestID()
	if !requestIDPattern.MatchString(id) {
		return broke("the header %s must be 1.<process>.<client>.<channel>.<request>.<attempt>, but is %q", requestIDHeader, id)
	}
	if seen, _ := x.proxy.requestIDs.ContainsOrAdd(id, true); seen {
		return broke("the request id %s was used before; a retry must raise the attempt", id)
	}
	return nil
}

func (x *exchange) checkRouting(field, value string) error {
	want := field + "=" + url.QueryEscape(value)
	if got := x.Metadata.Get(routingHeader); !slices.Contains(strings.Split(strings.Join(got, "&"), "&"), want) {
		return broke("the header %s must have %q, but is %q", routingHeader, want, got)
	}
	return nil
}

func (x *exchange) requestID() string { return strings.Join(x.Metadata.Get(requestIDHeader), ",") }

// sameRequest reports whether two valid request ids are attempts at one
// request. The channel may differ, as a read can resume on another.
func sameRequest(a, b string) bool {
	first, second := strings.Split(a, "."), strings.Split(b, ".")
	return slices.Equal(first[:3], second[:3]) && first[4] == second[4]
}

func (x *exchange) checkLeader() error {
	routed := slices.Contains(x.Metadata.Get(leaderHeader), "true")
	needed := x.mode.writes() || slices.Contains([]string{"CreateSession", "BatchCreateSessions", "BatchWrite"}, x.Method)
	switch {
	case routed && x.proxy.noLeaderRouting:
		return broke("the header %s must be absent when leader routing is off", leaderHeader)
	case routed && x.mode == readOnly && !strings.HasPrefix(x.Method, "Partition"):
		return broke("the header %s must be absent from read-only work", leaderHeader)
	case !routed && needed && !x.proxy.noLeaderRouting:
		return broke("the header %s must be true for writes and session creation", leaderHeader)
	}
	return nil
}

func (x *exchange) checkSessionCall() error {
	switch r := x.Request.(type) {
	case *spannerpb.CreateSessionRequest:
		if r.GetSession().GetMultiplexed() && len(r.GetSession().GetLabels()) > 0 {
			return broke("a multiplexed session has no labels")
		}
	case *spannerpb.BatchCreateSessionsRequest:
		if r.GetSessionTemplate().GetMultiplexed() {
			return broke("multiplexed sessions cannot be created in a batch")
		}
	case *spannerpb.DeleteSessionRequest:
		if x.multiplexed {
			return broke("a multiplexed session cannot be deleted")
		}
	}
	return nil
}

func (x *exchange) checkTransaction() error {
	_, isStatement := x.Request.(statement)
	inline := x.Selector().GetBegin() != nil
	singleUse := isStatement && x.id == nil && !inline
	bound := x.options.GetReadOnly()
	previous := x.options.GetReadWrite().GetMultiplexedSessionPreviousTransactionId()
	switch {
	case singleUse && (x.mode != readOnly || x.isDML()):
		return broke("a single-use transaction is read-only, so it cannot run DML")
	case singleUse && strings.HasPrefix(x.Method, "Partition"):
		return broke("partitions need a multi-use read-only transaction")
	case inline && x.mode == partitioned:
		return broke("partitioned DML must begin with BeginTransaction")
	case (x.Method == "Commit" || x.Method == "Rollback") && (x.mode == readOnly || x.mode == partitioned):
		return broke("only a read/write transaction has a Commit or Rollback")
	case !singleUse && (bound.GetMinReadTimestamp() != nil || bound.GetMaxStaleness() != nil):
		return broke("min_read_timestamp and max_staleness are for single-use transactions only")
	case x.mode != readWrite && x.options.GetIsolationLevel() == spannerpb.TransactionOptions_REPEATABLE_READ:
		return broke("REPEATABLE_READ is for read/write transactions only")
	case x.mode == readOnly && x.options.GetExcludeTxnFromChangeStreams():
		return broke("exclude_txn_from_change_streams is not for read-only transactions")
	case len(previous) > 0 && modeOfID(previous) != readWrite:
		return broke("the previous transaction id %q is not that of a read/write transaction", previous)
	case len(previous) > 0 && x.regular:
		return broke("a previous transaction id is for multiplexed sessions only")
	}
	return nil
}

func (x *exchange) checkOptions() error {
	if o := x.requestOptions(); !tagPattern.MatchString(o.GetRequestTag() + o.GetTransactionTag()) {
		return broke("tags must be printable ASCII, but are %q and %q", o.GetRequestTag(), o.GetTransactionTag())
	}
	r, ok := x.Request.(interface {
		GetDirectedReadOptions() *spannerpb.DirectedReadOptions
		GetDataBoostEnabled() bool
		GetPartitionToken() []byte
	})
	switch {
	case ok && r.GetDirectedReadOptions() != nil && x.mode.writes():
		return broke("directed reads are for read-only transactions only")
	case ok && r.GetDataBoostEnabled() && len(r.GetPartitionToken()) == 0:
		return broke("Data Boost needs a partition token")
	}
	return nil
}

func (x *exchange) checkLimits() error {
	var problems []error
	maxBytes := maxCommitBytes
	switch r := x.Request.(type) {
	case *spannerpb.ExecuteSqlRequest:
		maxBytes, problems = maxStatementBytes, append(problems, checkSQL(r.GetSql(), len(r.GetParams().GetFields())))
	case *spannerpb.ExecuteBatchDmlRequest:
		maxBytes = maxStatementBytes
		for _, s := range r.GetStatements() {
			problems = append(problems, checkSQL(s.GetSql(), len(s.GetParams().GetFields())))
		}
	case *spannerpb.BatchWriteRequest:
		for _, group := range r.GetMutationGroups() {
			problems = append(problems, checkMutations(group.GetMutations()))
		}
	case *spannerpb.CommitRequest:
		if delay := r.GetMaxCommitDelay().AsDuration(); delay < 0 || delay > maxCommitDelay {
			return broke("max_commit_delay is %v, outside 0 to %v", delay, maxCommitDelay)
		}
		problems = append(problems, checkMutations(r.GetMutations()))
	}
	if size := proto.Size(x.Request); size > maxBytes {
		return broke("the request has %d bytes, more than the limit of %d", size, maxBytes)
	}
	return cmp.Or(problems...)
}

func checkSQL(sql string, parameters int) error {
	if parameters > maxParameters {
		return broke("the statement has %d parameters, more than the limit of %d", parameters, maxParameters)
	}
	if length := utf8.RuneCountInString(sql); length > maxSQLLength {
		return broke("the statement has %d characters, more than the limit of %d", length, maxSQLLength)
	}
	return nil
}

// checkMutations counts each cell written, and each key or range deleted.
// Spanner adds the changes to indexes, which the proxy cannot know.
func checkMutations(mutations []*spannerpb.Mutation) error {
	count := 0
	for _, m := range mutations {
		write := cmp.Or(m.GetInsert(), m.GetUpdate(), m.GetInsertOrUpdate(), m.GetReplace())
		keys := m.GetDelete().GetKeySet()
		count += max(1, len(write.GetColumns())*len(write.GetValues())+len(keys.GetKeys())+len(keys.GetRanges()))
	}
	if count > maxMutations {
		return broke("the transaction contains too many mutations: %d, more than the limit of %d", count, maxMutations)
	}
	return nil
}
