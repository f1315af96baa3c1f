package spandrel_test

import (
	"context"
	"database/sql"
	"net/url"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

// sent returns the requests of a method as text without spaces.
func (s *stage) sent(method string) string {
	var text []string
	for _, call := range s.Calls(method) {
		text = append(text, strings.Fields(prototext.Format(call.Request))...)
	}
	return strings.Join(text, "")
}

func TestEachSettingReachesTheWireFromEachScope(t *testing.T) {
	const (
		stream      = "ExecuteStreamingSql"
		moment      = "2026-01-02T03:04:05Z"
		partitioned = "RUN PARTITIONED QUERY " + counter
	)
	tests := []struct{ key, value, query, method, want string }{
		{"isolation_level", "repeatable_read", increment, "ExecuteSql", "isolation_level:REPEATABLE_READ"},
		{"read_lock_mode", "optimistic", increment, "ExecuteSql", "read_lock_mode:OPTIMISTIC"},
		{"begin_transaction_option", "explicit", increment, "BeginTransaction", "read_write"},
		{"exclude_txn_from_change_streams", "true", increment, "ExecuteSql", "exclude_txn_from_change_streams:true"},
		{"return_commit_stats", "true", increment, "Commit", "return_commit_stats:true"},
		{"max_commit_delay", "100ms", increment, "Commit", "max_commit_delay:{nanos:100000000}"},
		{"commit_priority", "low", increment, "Commit", "priority:PRIORITY_LOW"},
		{"rpc_priority", "medium", counter, stream, "priority:PRIORITY_MEDIUM"},
		{"transaction_tag", "shop", increment, "ExecuteSql", `transaction_tag:"shop"`},
		{"transaction_tag", "shop", increment, "Commit", `transaction_tag:"shop"`},
		{"statement_tag", "list", counter, stream, `request_tag:"list"`},
		{"statement_tag", "list", increment + ";" + increment, "ExecuteBatchDml", `request_tag:"list"`},
		{"read_only_staleness", "exact_staleness 10s", counter, stream, "exact_staleness:{seconds:10}"},
		{"read_only_staleness", "max_staleness 10s", counter, stream, "max_staleness:{seconds:10}"},
		{"read_only_staleness", "read_timestamp " + moment, counter, stream, "{read_timestamp:{seconds:1767323045}"},
		{"read_only_staleness", "min_read_timestamp " + moment, counter, stream, "min_read_timestamp:{seconds:1767323045}"},
		{"directed_read", `{"includeReplicas":{"replicaSelections":[{"location":"us-east1"}]}}`, counter, stream, `location:"us-east1"`},
		{"optimizer_version", "7", counter, stream, `optimizer_version:"7"`},
		{"optimizer_statistics_package", "latest", increment, "ExecuteSql", `optimizer_statistics_package:"latest"`},
		{"autocommit_dml_mode", "partitioned_non_atomic", increment, "BeginTransaction", "partitioned_dml"},
		{"auto_partition_mode", "true", counter, stream, "partition_token"},
		{"data_boost_enabled", "true", partitioned, stream, "data_boost_enabled:true"},
		{"max_partitions", "12", partitioned, "PartitionQuery", "max_partitions:12"},
		{"dialect", "postgresql", "CREATE DATABASE other", "CreateDatabase", "database_dialect:POSTGRESQL"},
	}
	for _, test := range tests {
		for _, scope := range []string{"none", "DSN", "SET", "With"} {
			t.Run(test.key+"/"+test.method+"/"+scope, func(t *testing.T) {
				parameters := ""
				if scope == "DSN" {
					parameters = "&" + test.key + "=" + url.QueryEscape(test.value)
				}
				onStage(t, parameters, func(t *testing.T, s *stage) {
					ctx, conn := t.Context(), reserve(t, s.db)
					switch scope {
					case "SET":
						exec(t, conn, "SET "+test.key+" = '"+test.value+"'")
					case "With":
						ctx = spandrel.With(ctx, spandrel.Set(test.key, test.value))
					}
					check(t, failure(ctx, conn, test.query))
					if sent := s.sent(test.method); strings.Contains(sent, test.want) == (scope == "none") {
						t.Errorf("%s was sent as %s; the setting is %s", test.method, sent, test.want)
					}
				})
			})
		}
	}
}

func TestShorthandOptionsReachTheWire(t *testing.T) {
	moment := time.Unix(900_000_000, 0)
	for want, option := range map[string]spandrel.Option{
		"strong:true":                            spandrel.Strong(),
		"max_staleness:{seconds:3}":              spandrel.MaxStaleness(3 * time.Second),
		"exact_staleness:{seconds:4}":            spandrel.ExactStaleness(4 * time.Second),
		"{read_timestamp:{seconds:900000000}":    spandrel.ReadTimestamp(moment),
		"min_read_timestamp:{seconds:900000000}": spandrel.MinReadTimestamp(moment),
		`request_tag:"a"`:                        spandrel.Tag("a"),
		`transaction_tag:"b"`:                    spandrel.TransactionTag("b"),
		"PRIORITY_LOW":                           spandrel.Priority(spannerpb.RequestOptions_PRIORITY_LOW),
		"REPEATABLE_READ":                        spandrel.Isolation(sql.LevelReadCommitted),
		"query_mode:PLAN":                        spandrel.Plan(),
		"query_mode:PROFILE":                     spandrel.Profile(),
	} {
		onStage(t, "&read_only_staleness=exact_staleness+1s", func(t *testing.T, s *stage) {
			ctx := spandrel.With(t.Context(), option)
			check(t, failure(ctx, s.db, counter))
			check(t, failure(ctx, s.db, increment))
			if sent := s.sent("ExecuteStreamingSql") + s.sent("ExecuteSql"); !strings.Contains(sent, want) {
				t.Errorf("%s lacks %s", sent, want)
			}
		})
	}
}

func TestAnInvalidOptionFailsItsCallAndSendsNothing(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		for mention, option := range map[string]spandrel.Option{
			"statement_tag": spandrel.Tag("line\nbreak"),
			"negative":      spandrel.MaxStaleness(-time.Second),
			"startup":       spandrel.Set("endpoint", "localhost:1"),
		} {
			fails(t, failure(spandrel.With(t.Context(), option), s.db, counter), errmap.ErrInvalid, mention)
		}
		equal(t, "calls", len(s.Calls()), 0)
	})
}

func TestTheEnvironmentPinsTheOptimizer(t *testing.T) {
	t.Setenv("SPANNER_OPTIMIZER_VERSION", "5")
	t.Setenv("SPANNER_OPTIMIZER_STATISTICS_PACKAGE", "auto_1")
	onStage(t, "", func(t *testing.T, s *stage) {
		exec(t, s.db, counter)
		options := s.statements()[0].GetQueryOptions()
		equal(t, "options", options.GetOptimizerVersion()+" "+options.GetOptimizerStatisticsPackage(), "5 auto_1")
	})
}

func TestTheDatabasesDefaultIsolationApplies(t *testing.T) {
	server := fake.New(t)
	server.Result(increment, fake.Count(1))
	server.Result("SELECT option_name, option_value FROM information_schema.database_options", fake.Rows(
		[]string{"option_name STRING", "option_value STRING"}, []any{"default_transaction_isolation", "repeatable read"}))
	s := &stage{server, connect(t, server.DSN())}
	expect(t, s.db, "SHOW isolation_level", "repeatable_read")
	for level, want := range map[sql.IsolationLevel]spannerpb.TransactionOptions_IsolationLevel{
		sql.LevelDefault:      spannerpb.TransactionOptions_REPEATABLE_READ,
		sql.LevelSerializable: spannerpb.TransactionOptions_SERIALIZABLE,
	} {
		s.ResetCalls()
		check(t, spandrel.RunTransaction(t.Context(), s.db, &sql.TxOptions{Isolation: level}, func(ctx context.Context, tx *sql.Tx) error {
			return failure(ctx, tx, increment)
		}))
		equal(t, "isolation", s.statements()[0].GetTransaction().GetBegin().GetIsolationLevel(), want)
	}
}

func TestATagFromSETAppliesOnce(t *testing.T) {
	onStage(t, "&statement_tag=usual", func(t *testing.T, s *stage) {
		conn := reserve(t, s.db)
		exec(t, conn, "SET statement_tag = 'once'")
		exec(t, conn, "SET transaction_tag = 'first'")
		expect(t, conn, "SHOW statement_tag", "once")
		for _, query := range []string{"BEGIN", increment, increment, "COMMIT", increment} {
			exec(t, conn, query)
		}
		var tags []string
		for _, request := range s.statements() {
			tags = append(tags, request.GetRequestOptions().GetRequestTag()+"/"+request.GetRequestOptions().GetTransactionTag())
		}
		equal(t, "tags", strings.Join(tags, " "), "once/first usual/first usual/")
	})
}

func TestSettingsStayOffCallsThatWouldBeRefusedForThem(t *testing.T) {
	directed := "&directed_read=" + url.QueryEscape(`{"excludeReplicas":{"replicaSelections":[{"location":"asia-east1"}]}}`)
	onStage(t, directed+"&data_boost_enabled=true&exclude_txn_from_change_streams=true&read_only_staleness=max_staleness+5s", func(t *testing.T, s *stage) {
		exec(t, begin(t, s.db), counter)
		exec(t, must(s.db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})), counter)
		write, read := s.statements()[0], s.statements()[1]
		equal(t, "directed write", write.GetDirectedReadOptions() != nil, false)
		equal(t, "directed read", read.GetDirectedReadOptions() != nil, true)
		equal(t, "Data Boost", read.GetDataBoostEnabled(), false)
		equal(t, "excluded read", read.GetTransaction().GetBegin().GetExcludeTxnFromChangeStreams(), false)
		equal(t, "strong", read.GetTransaction().GetBegin().GetReadOnly().GetStrong(), true)
	})
}

func TestAQueryCannotReadAtAnotherTimeThanItsTransaction(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		tx := begin(t, s.db)
		check(t, failure(spandrel.With(t.Context(), spandrel.MaxStaleness(time.Second)), tx, counter))
		fails(t, failure(spandrel.With(t.Context(), spandrel.ExactStaleness(time.Second)), tx, counter), errmap.ErrTransactionState)
	})
}

func TestConnectorSettingsReachTheWire(t *testing.T) {
	server := fake.New(t)
	server.Result(increment, fake.Count(1))
	exec(t, connect(t, server.DSN()+"&database_role=clerk&disable_route_to_leader=true&enable_end_to_end_tracing=true"), increment)
	equal(t, "role", server.Sessions()[0].GetCreatorRole(), "clerk")
	headers := server.Calls("Commit")[0].Metadata
	equal(t, "leader headers", len(headers.Get("x-goog-spanner-route-to-leader")), 0)
	equal(t, "tracing", strings.Join(headers.Get("x-goog-spanner-end-to-end-tracing"), ""), "true")
}

func TestRecordReportsWhatSpannerSays(t *testing.T) {
	onStage(t, "&return_commit_stats=true", func(t *testing.T, s *stage) {
		var report spandrel.Report
		ctx := spandrel.With(t.Context(), spandrel.Record(&report))
		planned := fake.Rows([]string{"n INT64"}, []any{7})
		planned.Stats = &spannerpb.ResultSetStats{QueryPlan: &spannerpb.QueryPlan{PlanNodes: []*spannerpb.PlanNode{{DisplayName: "Scan"}}}}
		s.Result(counter, planned)
		check(t, failure(spandrel.With(ctx, spandrel.Profile()), s.db, counter))
		equal(t, "plan", report.Stats.GetQueryPlan().GetPlanNodes()[0].GetDisplayName(), "Scan")
		equal(t, "read timestamp", report.ReadTimestamp, time.Now().UTC())

		time.Sleep(time.Second)
		conn := reserve(t, s.db)
		check(t, spandrel.RunTransaction(ctx, conn, nil, func(ctx context.Context, tx *sql.Tx) error {
			return spandrel.Apply(ctx, tx, spandrel.DeleteAll("a"), spandrel.DeleteAll("b"))
		}))
		equal(t, "commit timestamp", report.CommitTimestamp, time.Now().UTC())
		equal(t, "mutations", report.MutationCount, 2)
		expect(t, conn, "SHOW commit_timestamp", report.CommitTimestamp)
	})
}
