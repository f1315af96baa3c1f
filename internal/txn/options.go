package txn

import (
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/pooladapter"
)

// Mode is a kind of transaction.
type Mode uint8

// The modes.
const (
	SingleUse Mode = iota // one query
	ReadOnly
	ReadWrite
	PartitionedDML
)

// Options are fixed for the life of a transaction.
type Options struct {
	Mode Mode
	Use  pooladapter.Use

	Isolation                spannerpb.TransactionOptions_IsolationLevel
	LockMode                 spannerpb.TransactionOptions_ReadWrite_ReadLockMode
	Staleness                dsn.Staleness
	Tag                      string
	ExcludeFromChangeStreams bool
	ExplicitBegin            bool

	// Replay carries the transaction over an abort or a lost session.
	Replay bool
	// Autocommit says that the first failed statement ends the transaction, so
	// its error need not belong to one on the server.
	Autocommit bool
	// Attempts links this transaction to earlier runs of the same work.
	Attempts *Attempts
}

func (o *Options) writes() bool { return o.Mode >= ReadWrite }

var (
	strongRead   = marshal(readOptions(dsn.Staleness{}))
	defaultWrite = marshal(&spannerpb.TransactionOptions{Mode: &spannerpb.TransactionOptions_ReadWrite_{}})
)

// encodeOptions returns the TransactionOptions of the next attempt.
func (t *Txn) encodeOptions() []byte {
	o := &t.options
	switch {
	case !o.writes() && !t.readTimestamp.IsZero():
		// A read that lost its session goes on at the same moment.
		return marshal(readOptions(dsn.Staleness{Bound: dsn.ReadTimestamp, Time: t.readTimestamp}))
	case !o.writes() && o.Staleness.Bound == dsn.Strong:
		return strongRead
	case !o.writes():
		return marshal(readOptions(o.Staleness))
	case o.Mode == PartitionedDML:
		return marshal(&spannerpb.TransactionOptions{
			Mode:                        &spannerpb.TransactionOptions_PartitionedDml_{},
			ExcludeTxnFromChangeStreams: o.ExcludeFromChangeStreams,
		})
	}
	var previous []byte
	if t.lease.Multiplexed() {
		// It keeps the lock priority that a regular session keeps by itself.
		previous = o.Attempts.aborted
	}
	if previous == nil && o.Isolation == 0 && o.LockMode == 0 && !o.ExcludeFromChangeStreams {
		return defaultWrite
	}
	return marshal(&spannerpb.TransactionOptions{
		Mode: &spannerpb.TransactionOptions_ReadWrite_{ReadWrite: &spannerpb.TransactionOptions_ReadWrite{
			ReadLockMode:                            o.LockMode,
			MultiplexedSessionPreviousTransactionId: previous,
		}},
		IsolationLevel:              o.Isolation,
		ExcludeTxnFromChangeStreams: o.ExcludeFromChangeStreams,
	})
}

func readOptions(s dsn.Staleness) *spannerpb.TransactionOptions {
	read := &spannerpb.TransactionOptions_ReadOnly{ReturnReadTimestamp: true}
	switch s.Bound {
	case dsn.Strong:
		read.TimestampBound = &spannerpb.TransactionOptions_ReadOnly_Strong{Strong: true}
	case dsn.ExactStaleness:
		read.TimestampBound = &spannerpb.TransactionOptions_ReadOnly_ExactStaleness{ExactStaleness: durationpb.New(s.Age)}
	case dsn.MaxStaleness:
		read.TimestampBound = &spannerpb.TransactionOptions_ReadOnly_MaxStaleness{MaxStaleness: durationpb.New(s.Age)}
	case dsn.ReadTimestamp:
		read.TimestampBound = &spannerpb.TransactionOptions_ReadOnly_ReadTimestamp{ReadTimestamp: timestamppb.New(s.Time)}
	case dsn.MinReadTimestamp:
		read.TimestampBound = &spannerpb.TransactionOptions_ReadOnly_MinReadTimestamp{MinReadTimestamp: timestamppb.New(s.Time)}
	}
	return &spannerpb.TransactionOptions{Mode: &spannerpb.TransactionOptions_ReadOnly_{ReadOnly: read}}
}

// marshal encodes a message that has no strings, and so cannot be invalid.
func marshal(m proto.Message) []byte {
	b, _ := proto.Marshal(m)
	return b
}

// CommitOptions are the settings of a Commit.
type CommitOptions struct {
	Priority spannerpb.RequestOptions_Priority
	MaxDelay time.Duration
	Stats    bool
}
