package engine

import (
	"context"
	"errors"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/internal/telemetry"
	"github.com/spandrel/spandrel/internal/txn"
)

// A scope is the settings, the deadline and the span of one call.
type scope struct {
	ctx context.Context
	*Settings
	cancel context.CancelFunc // nil if there is no deadline of ours
	span   telemetry.Span
}

var (
	errStatementTimeout   = errors.New("the statement ran past statement_timeout")
	errTransactionTimeout = errors.New("the transaction ran past transaction_timeout")
)

// enter starts a call that goes to Spanner.
func (c *Conn) enter(ctx context.Context, operation, sql string) (scope, error) {
	settings, err := c.takeSettings(ctx)
	if err != nil {
		return scope{}, err
	}
	return c.scope(ctx, settings, operation, sql), nil
}

func (c *Conn) scope(ctx context.Context, settings *Settings, operation, sql string) scope {
	s := scope{Settings: settings}
	s.ctx, s.span = c.db.tracer.Start(ctx, operation, sql)
	if c.tx != nil && !c.readOnly() {
		s.limit(c.tx.began, c.current.TransactionTimeout, errTransactionTimeout)
	}
	return s
}

// limit ends the scope's context a while after start, unless that is zero.
func (s *scope) limit(start time.Time, timeout time.Duration, cause error) {
	if timeout <= 0 {
		return
	}
	ctx, cancel := context.WithDeadlineCause(s.ctx, start.Add(timeout), cause)
	outer := s.cancel
	s.ctx, s.cancel = ctx, cancel
	if outer != nil {
		s.cancel = func() { cancel(); outer() }
	}
}

// limitStatement applies statement_timeout. The DSN's spares work that is long by nature.
func (s *scope) limitStatement(long bool) {
	if s.StatementTimeout > 0 && (!long || s.OwnTimeout) {
		s.limit(time.Now(), s.StatementTimeout, errStatementTimeout)
	}
}

// leave ends the call and returns err.
func (s *scope) leave(err error) error {
	if s.cancel != nil {
		s.cancel()
	}
	s.span.End(err)
	return err
}

// template returns a statement that has the settings and lacks the SQL.
func (s *Settings) template(writes bool) txn.Statement {
	statement := txn.Statement{Mode: s.Mode, Priority: s.Priority, Tag: s.StatementTag}
	tuned := s.OptimizerVersion != "" || s.OptimizerStatisticsPackage != ""
	directed := s.DirectedRead != nil && !writes
	if !tuned && !directed {
		return statement
	}
	var rare spannerpb.ExecuteSqlRequest
	if tuned {
		rare.QueryOptions = &spannerpb.ExecuteSqlRequest_QueryOptions{
			OptimizerVersion:           s.OptimizerVersion,
			OptimizerStatisticsPackage: s.OptimizerStatisticsPackage,
		}
	}
	if directed {
		rare.DirectedReadOptions = s.DirectedRead
	}
	statement.Rare, _ = proto.Marshal(&rare) // package dsn has checked the text
	return statement
}

// reportStats passes on an encoded ResultSetStats, if the caller asked for it.
func (s *Settings) reportStats(encoded []byte) {
	if s.Report == nil || encoded == nil {
		return
	}
	if stats := new(spannerpb.ResultSetStats); proto.Unmarshal(encoded, stats) == nil {
		s.Report.Stats = stats
	}
}
