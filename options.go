package spandrel

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
)

// An Option changes a setting for the calls that get its context.
type Option struct{ apply engine.Option }

// With returns a context whose calls use the options, over what the DSN and SET
// say. Given to BeginTx, it applies to the whole transaction. An invalid option
// fails the call that uses it.
func With(ctx context.Context, options ...Option) context.Context {
	changes := make([]engine.Option, len(options))
	for i, option := range options {
		changes[i] = option.apply
	}
	return engine.With(ctx, changes...)
}

// Set gives any key that the statement SET takes a value, spelled as in a DSN.
// The other options are shorthand for the common ones.
func Set(key, value string) Option {
	return Option{func(s *engine.Settings) error { return s.Set(key, value) }}
}

func change(apply func(*engine.Settings)) Option {
	return Option{func(s *engine.Settings) error {
		apply(s)
		return nil
	}}
}

func stale(bound dsn.Staleness) Option {
	return Option{func(s *engine.Settings) error {
		if bound.Age < 0 {
			return errmap.New(errmap.ErrInvalid, "staleness %v is negative", bound.Age)
		}
		s.Staleness = bound
		return nil
	}}
}

// Strong reads the latest data, whatever staleness the connection has.
func Strong() Option { return stale(dsn.Staleness{}) }

// MaxStaleness lets a read use data that is up to age old.
func MaxStaleness(age time.Duration) Option {
	return stale(dsn.Staleness{Bound: dsn.MaxStaleness, Age: age})
}

// ExactStaleness reads the data as it was age ago.
func ExactStaleness(age time.Duration) Option {
	return stale(dsn.Staleness{Bound: dsn.ExactStaleness, Age: age})
}

// ReadTimestamp reads the data as it was at t.
func ReadTimestamp(t time.Time) Option {
	return stale(dsn.Staleness{Bound: dsn.ReadTimestamp, Time: t})
}

// MinReadTimestamp lets a read use data from t or later.
func MinReadTimestamp(t time.Time) Option {
	return stale(dsn.Staleness{Bound: dsn.MinReadTimestamp, Time: t})
}

// Isolation sets the isolation level. One that Spanner lacks runs at the next
// stronger level that it has.
func Isolation(level sql.IsolationLevel) Option {
	return Set("isolation_level", strings.ReplaceAll(level.String(), " ", "_"))
}

// Tag names statements in Spanner's statistics.
func Tag(tag string) Option { return Set("statement_tag", tag) }

// TransactionTag names a read/write transaction in Spanner's statistics.
func TransactionTag(tag string) Option { return Set("transaction_tag", tag) }

// Priority sets the priority of statements and commits.
func Priority(priority spannerpb.RequestOptions_Priority) Option {
	return change(func(s *engine.Settings) { s.Priority = priority })
}

// Timeout replaces statement_timeout, even with a longer one. Zero is none.
func Timeout(timeout time.Duration) Option { return Set("statement_timeout", timeout.String()) }

// PartitionedDML runs an UPDATE or DELETE outside a transaction as partitioned
// DML: at any size, but not atomically, and perhaps twice on some rows.
func PartitionedDML() Option { return change(func(s *engine.Settings) { s.PartitionedDML = true }) }

// AtLeastOnce makes [Apply] and [CopyFrom] outside a transaction commit in one
// round trip instead of two. A write whose reply is lost may then be applied
// again, so use it with [Upsert]: a repeated [Insert] ends in "outcome unknown".
func AtLeastOnce() Option { return change(func(s *engine.Settings) { s.AtLeastOnce = true }) }

// Plan makes statements report their plan to [Record] instead of running.
func Plan() Option {
	return change(func(s *engine.Settings) { s.Mode = spannerpb.ExecuteSqlRequest_PLAN })
}

// Profile makes statements run, and report their plan and its figures to [Record].
func Profile() Option {
	return change(func(s *engine.Settings) { s.Mode = spannerpb.ExecuteSqlRequest_PROFILE })
}

// A Report holds what Spanner says of a call apart from its rows. A call sets
// only the fields that apply to it.
type Report struct {
	CommitTimestamp time.Time
	// MutationCount needs return_commit_stats.
	MutationCount int64
	// ReadTimestamp is that of a query outside a read/write transaction.
	ReadTimestamp time.Time
	// Stats has the plan and the profile, once all rows have been read.
	Stats *spannerpb.ResultSetStats
	// Counts has the row count of each statement of a DML batch.
	Counts []int64
	// Operation is the id of a schema change, for [WaitDDL].
	Operation string
}

// Record makes calls fill in report. Do not share it between goroutines.
func Record(report *Report) Option {
	return change(func(s *engine.Settings) { s.Report = (*engine.Report)(report) })
}
