package dsn

import (
	"cmp"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
)

// Config says which database to open and how. The zero value of every field
// stands for its default, so a Config may be written as a literal.
type Config struct {
	Project, Instance, Database string

	// Endpoint is host:port. Empty means Cloud Spanner, or the emulator named
	// by SPANNER_EMULATOR_HOST.
	Endpoint           string
	Authority          string
	UsePlainText       bool
	AutoConfigEmulator bool

	CredentialsFile string
	CredentialsJSON string
	DatabaseRole    string

	Omni                                      bool
	CACertFile, ClientCertFile, ClientCertKey string

	// MultiplexedSessions is nil when the environment decides.
	MultiplexedSessions *bool
	// MinSessions is nil for the default, because zero is a valid minimum.
	MinSessions    *int
	MaxSessions    int
	AcquireTimeout time.Duration
	SessionLabels  map[string]string

	NumChannels                               int
	DynamicChannels                           bool
	InitialChannels, MinChannels, MaxChannels int
	MaxRPCsPerChannel, MinRPCsPerChannel      int
	ChannelScaleDownInterval                  time.Duration

	InactiveTransactions       InactivePolicy
	InactiveTransactionTimeout time.Duration

	ConnectTimeout time.Duration
	RetryTimeout   time.Duration

	DisableRouteToLeader  bool
	EndToEndTracing       bool
	StatementCacheSize    int
	DisableStatementCache bool
	// ConnectionState says whether a rollback undoes SET.
	ConnectionState StateType

	// Settings are what each connection starts with.
	Settings
}

// Settings are the parameters that SET and spandrel.With can change too.
// A copy is independent: what the pointers refer to is never modified.
type Settings struct {
	// Dialect is that of databases which the driver creates. The dialect of
	// an existing database is detected.
	Dialect Dialect

	IsolationLevel spannerpb.TransactionOptions_IsolationLevel
	ReadLockMode   spannerpb.TransactionOptions_ReadWrite_ReadLockMode
	ReadOnly       bool
	ExplicitBegin  bool
	// DisableAbortRetry is retry_aborts_internally=false.
	DisableAbortRetry        bool
	ExcludeFromChangeStreams bool
	ReturnCommitStats        bool
	MaxCommitDelay           time.Duration

	Staleness    Staleness
	DirectedRead *spannerpb.DirectedReadOptions

	Priority, CommitPriority     spannerpb.RequestOptions_Priority
	StatementTag, TransactionTag string
	OptimizerVersion             string
	OptimizerStatisticsPackage   string

	StatementTimeout, TransactionTimeout time.Duration

	AutoBatchDML bool
	// PartitionedDML is autocommit_dml_mode=partitioned_non_atomic.
	PartitionedDML bool

	AutoPartition                            bool
	DataBoost                                bool
	MaxPartitions, MaxPartitionedParallelism int

	DDLMode             DDLMode
	DDLAsyncWaitTimeout time.Duration
	DefaultSequenceKind string

	// These are kept for SHOW, because PostgreSQL programs set them. They
	// have no other effect.
	ApplicationName, ClientEncoding, ClientMinMessages, TimeZone string
	Deferrable                                                   bool
}

// InstancePath returns the instance's resource name.
func (c Config) InstancePath() string {
	project, instance := c.location()
	return "projects/" + project + "/instances/" + instance
}

// DatabasePath returns the database's resource name, or "" if c names none.
func (c Config) DatabasePath() string {
	if c.Database == "" {
		return ""
	}
	return c.InstancePath() + "/databases/" + c.Database
}

// location allows for Spanner Omni, which has one project and a default instance.
func (c Config) location() (project, instance string) {
	if c.Omni {
		return "default", cmp.Or(c.Instance, "default")
	}
	return c.Project, c.Instance
}

// Dialect is a database's SQL dialect.
type Dialect uint8

// The dialects. The zero Dialect is unspecified.
const (
	GoogleSQL Dialect = iota + 1
	PostgreSQL
)

// String returns the dialect as a DSN spells it.
func (d Dialect) String() string { return dialects.name(d) }

// InactivePolicy says what happens to a transaction or result left unused.
type InactivePolicy uint8

// The policies for inactive work.
const (
	InactiveWarn InactivePolicy = iota
	InactiveClose
	InactiveOff
)

// StateType says whether SET takes part in transactions.
type StateType uint8

// The state types. The default is transactional in the PostgreSQL dialect only.
const (
	StateDefault StateType = iota
	StateTransactional
	StateNonTransactional
)

// DDLMode says how long a DDL statement waits for its operation.
type DDLMode uint8

// The DDL modes.
const (
	DDLSync      DDLMode = iota // until it is done
	DDLAsync                    // until it is accepted
	DDLAsyncWait                // until it is done or DDLAsyncWaitTimeout has passed
)

// Staleness is the timestamp bound of a read. The zero value is a strong read.
type Staleness struct {
	Bound Bound
	Age   time.Duration // for ExactStaleness and MaxStaleness
	Time  time.Time     // for ReadTimestamp and MinReadTimestamp
}

// Bound is a kind of timestamp bound.
type Bound uint8

// The timestamp bounds.
const (
	Strong Bound = iota
	ExactStaleness
	MaxStaleness
	ReadTimestamp
	MinReadTimestamp
)
