package spandrel_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"testing"
	"time"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/shopspring/decimal"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/spandreltest"
)

// valuesTrips runs a statement and spells its calls: P for a plan, S for a run.
func valuesTrips(t *testing.T, p *spandreltest.Proxy, db *sql.DB, query string, args ...any) (trips string) {
	t.Helper()
	p.ResetCalls()
	exec(t, db, query, args...)
	for _, call := range p.Calls("ExecuteSql", "ExecuteStreamingSql", "ExecuteBatchDml", "BeginTransaction") {
		switch request, ok := call.Request.(*spannerpb.ExecuteSqlRequest); {
		case !ok:
			trips += call.Method
		case request.QueryMode == spannerpb.ExecuteSqlRequest_PLAN:
			trips += "P"
		default:
			trips += "S"
		}
	}
	return trips
}

func TestOnlyAFirstUseCostsExtraCalls(t *testing.T) {
	midnight := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
	valuesEachDialect(t, func(t *testing.T, d dsn.Dialect) {
		p := spandreltest.NewProxy(t, valuesDatabase(t, d))
		db := connect(t, p.DSN())
		exec(t, db, "INSERT INTO v (id) VALUES (1)")
		const set, find = "UPDATE v SET %s WHERE true", "SELECT id FROM v WHERE %s"
		for i, tc := range []struct {
			form, clause          string
			arg                   any
			googleSQL, postgreSQL string
		}{
			{set, "s = ?", "text", "S", "S"},
			{set, "b = ?", true, "S", "S"},
			{set, "j = ?", nil, "S", "S"},
			{set, "i = ?", 1 << 24, "S", "S"},
			{set, "i = ?", 1<<24 + 1, "S", "PS"},
			{set, "i = ?", 1<<53 + 1, "PS", "PS"},
			{set, "f = ?", 1.5, "PS", "PS"},
			{"INSERT INTO v (id, f) SELECT MAX(id) + 1, %s FROM v", "?", 1.5, "S", "PS"},
			{set, "ts = ?", midnight, "S", "PS"},
			{set, "y = ?", []byte("a"), "S", "PS"},
			{set, "i_list = ?", []int{1}, "S", "PS"},
			{set, "n = ?", big.NewRat(3, 2), "S", "PS"},
			{set, "d = ?", "2024-02-29", "PS", "SPS"},
			{set, "d = ?", midnight, "SPS", "PS"},
			{set, "n = ?", decimal.New(15, -1), "SPS", "SPS"},
			{set, "j = ?", sql.NullString{}, "SPS", "SPS"},
			{set, "i = i + ?", "1", "SPPS", "SPPS"},
			{find, "s = ?", "text", "S", "S"},
			{find, "i = ?", 1<<53 + 1, "S", "S"},
			{find, "f = ?", 1.5, "PS", "PS"},
			{find, "f + ? > 0", 1.5, "S", "S"},
			{find, "d = ?", civil.DateOf(midnight), "S", "PS"},
			{find, "i = ?", nil, "S", "S"},
			{find, "ts = ?", midnight, "S", "PS"},
			{find, "y = ?", []byte("a"), "S", "PS"},
			{find, "d = ?", "2024-02-29", "PS", "SPS"},
			{find, "i = ?", "12", "SPS", "SPS"},
			{find, "? IS NULL", "text", "S", "S"},
			{find, "? IS NULL", nil, "PS", "PS"},
			{find, "@x IS NULL OR s = @x", nil, "PS", "PS"},
		} {
			query, want := fmt.Sprintf(tc.form+" -- %d", tc.clause, i), tc.googleSQL
			if d == dsn.PostgreSQL {
				want = tc.postgreSQL
			}
			what := fmt.Sprintf("%s with %#v", query, tc.arg)
			valuesEqual(t, what, valuesTrips(t, p, db, query, tc.arg), want)
			valuesEqual(t, what+", again", valuesTrips(t, p, db, query, tc.arg), "S")
		}
	})
}

func TestTheCacheOfPlansIsBounded(t *testing.T) {
	p := spandreltest.NewProxy(t, valuesDatabase(t, dsn.GoogleSQL))
	db := connect(t, p.DSN()+"&statement_cache_size=2")
	check(t, db.PingContext(t.Context()))
	var trips []string
	for _, n := range []int{1, 2, 1, 3, 1, 2} {
		trips = append(trips, valuesTrips(t, p, db, fmt.Sprintf("SELECT %d FROM v WHERE i = ?", n), "12"))
	}
	valuesEqual(t, "calls", trips, []string{"SPS", "SPS", "S", "SPS", "S", "SPS"})
}

func TestAPlanFollowsASchemaChangeByAnotherClient(t *testing.T) {
	tokyoMidnight := time.Date(2024, 2, 29, 0, 0, 0, 0, time.FixedZone("", 9*3600))
	valuesEachDialect(t, func(t *testing.T, d dsn.Dialect) {
		database := valuesDatabase(t, d)
		db, other := connect(t, spandreltest.NewProxy(t, database).DSN()), connect(t, database.DSN())
		exec(t, db, "INSERT INTO v (id) VALUES (1)")
		become := func(column string) {
			typeName := valuesTypes[column][0]
			if d == dsn.PostgreSQL {
				typeName = valuesTypes[column][1]
			}
			exec(t, other, "ALTER TABLE v DROP COLUMN b; ALTER TABLE v ADD COLUMN b "+typeName)
		}
		// Each step runs on the plan of the one before. A nil want is a refusal.
		for _, step := range []struct {
			column    string
			arg, want any
		}{
			{"y", "abcd", []byte("abcd")},
			{"s", "abcd", "abcd"},
			{"f", "1.5", 1.5},
			{"i", 1.5, nil},
			{"n", 1.5, "1.5"},
			{"i", big.NewRat(3, 2), nil},
			{"f", 1<<53 + 1, nil},
			{"ts", "2024-02-29T00:00:00+09:00", tokyoMidnight.UTC()},
			{"d", tokyoMidnight, time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)},
			{"j", "[1]", []byte("[1]")},
		} {
			become(step.column)
			const update = "UPDATE v SET b = ? WHERE true"
			_, err := db.ExecContext(t.Context(), update, step.arg)
			if refused := errors.Is(err, errmap.ErrConversion); refused != (step.want == nil) || !refused && err != nil {
				t.Errorf("%#v into %s: %v", step.arg, step.column, err)
			}
			valuesEqual(t, fmt.Sprintf("%#v in %s", step.arg, step.column), valuesGet[any](t, other, "SELECT b FROM v"), step.want)
		}
	})
}

func TestAReplayKeepsTheCommitTimestamp(t *testing.T) {
	valuesEachDialect(t, func(t *testing.T, d dsn.Dialect) {
		ddl, returning := "CREATE TABLE log (id STRING(36) DEFAULT (GENERATE_UUID()), stamp TIMESTAMP OPTIONS (allow_commit_timestamp = true), n INT64) PRIMARY KEY (id)", "THEN RETURN"
		if d == dsn.PostgreSQL {
			ddl, returning = "CREATE TABLE log (id varchar DEFAULT spanner.generate_uuid() PRIMARY KEY, stamp spanner.commit_timestamp, n bigint)", "RETURNING"
		}
		p := spandreltest.NewProxy(t, spandreltest.NewDatabase(t, d, ddl))
		db := connect(t, p.DSN())
		var report spandrel.Report
		tx, err := db.BeginTx(spandrel.With(t.Context(), spandrel.Record(&report)), nil)
		check(t, err)
		defer tx.Rollback()
		var id string
		check(t, tx.QueryRowContext(t.Context(), "INSERT INTO log (stamp, n) VALUES (?, ?) "+returning+" id", spanner.CommitTimestamp, "7").Scan(&id))
		p.AbortTransactions()
		check(t, tx.Commit())
		valuesEqual(t, "stamp", valuesGet[time.Time](t, db, "SELECT stamp FROM log WHERE id = ? AND n = 7", id), report.CommitTimestamp)

		for _, query := range []string{"SELECT id FROM log WHERE stamp < ?", "UPDATE log SET n = ? WHERE true"} {
			if _, err := db.ExecContext(t.Context(), query, spanner.CommitTimestamp); !errors.Is(err, errmap.ErrConversion) {
				t.Errorf("%s: %v", query, err)
			}
		}
	})
}

func TestDecimalsAreExact(t *testing.T) {
	valuesEachDialect(t, func(t *testing.T, d dsn.Dialect) {
		db, want := connect(t, valuesDatabase(t, d).DSN()), decimal.RequireFromString("-12345678901234567890.123456789")
		exec(t, db, "INSERT INTO v (id, n, n_list) VALUES (1, ?, ?)", want, []decimal.NullDecimal{{}, {Decimal: want, Valid: true}})
		got, list := valuesGet[decimal.Decimal](t, db, "SELECT n FROM v WHERE n = ?", want), valuesGet[[]*decimal.Decimal](t, db, "SELECT n_list FROM v")
		if !got.Equal(want) || len(list) != 2 || list[0] != nil || !list[1].Equal(want) {
			t.Errorf("got %v and %v", got, list)
		}
	})
}

func TestMessagesAndEnumsAreStoredAndFound(t *testing.T) {
	database := spandreltest.NewDatabase(t, dsn.GoogleSQL)
	descriptors, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		protodesc.ToFileDescriptorProto(durationpb.File_google_protobuf_duration_proto),
		protodesc.ToFileDescriptorProto(code.File_google_rpc_code_proto),
	}})
	check(t, err)
	conn, err := grpc.NewClient(database.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	defer conn.Close()
	operation, err := databasepb.NewDatabaseAdminClient(conn).UpdateDatabaseDdl(t.Context(), &databasepb.UpdateDatabaseDdlRequest{
		Database: database.Path, ProtoDescriptors: descriptors,
		Statements: []string{
			"CREATE PROTO BUNDLE (google.protobuf.Duration, google.rpc.Code)",
			"CREATE TABLE p (id INT64, m google.protobuf.Duration, e google.rpc.Code, ms ARRAY<google.protobuf.Duration>, es ARRAY<google.rpc.Code>) PRIMARY KEY (id)",
		},
	})
	check(t, err)
	db := connect(t, database.DSN())
	check(t, spandrel.WaitDDL(t.Context(), db, operation.GetName()))

	const insert = "INSERT INTO p (id, m, e, ms, es) VALUES (?, ?, ?, ?, ?)"
	message := durationpb.New(90 * time.Second)
	encoded, err := proto.Marshal(message)
	check(t, err)
	row := []any{1, message, code.Code_ABORTED, []*durationpb.Duration{nil, message}, []code.Code{code.Code_OK}}
	exec(t, db, insert, row...)
	exec(t, db, insert, 2, encoded, 10, [][]byte{nil, encoded}, []int{0})
	row[0] = 3
	check(t, spandrel.Apply(t.Context(), db, spandrel.Insert("p", []string{"id", "m", "e", "ms", "es"}, row)))
	exec(t, db, insert, 4, (*durationpb.Duration)(nil), spanner.NullProtoEnum{}, nil, []code.Code(nil))

	for id := 1; id <= 3; id++ {
		var m durationpb.Duration
		var e code.Code
		var ms []*durationpb.Duration
		var es []code.Code
		const query = "SELECT m, e, ms, es FROM p WHERE id = @id AND e = @e AND m.seconds = @m.seconds"
		check(t, db.QueryRowContext(t.Context(), query, fmt.Sprint(id), code.Code_ABORTED, message).Scan(&m, &e, &ms, &es))
		if !proto.Equal(&m, message) || e != code.Code_ABORTED || len(ms) != 2 || ms[0] != nil || !proto.Equal(ms[1], message) {
			t.Errorf("row %d: %v, %v, %v", id, &m, e, ms)
		}
		valuesEqual(t, "enums", es, []code.Code{code.Code_OK})
	}
	valuesEqual(t, "NULL", valuesGet[*durationpb.Duration](t, db, "SELECT m FROM p WHERE id = 4"), (*durationpb.Duration)(nil))
	if _, err := db.ExecContext(t.Context(), insert, 5, &spannerpb.Type{}, nil, nil, nil); !errors.Is(err, errmap.ErrConversion) {
		t.Errorf("a message of another type: %v", err)
	}
}
