package spandreltest_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

// Google's client works against Cloud Spanner, so it is the check on the proxy:
// it must get right answers, and break no rule.
func googleClient(t *testing.T, db *spandreltest.Database, addr string) *spanner.Client {
	t.Setenv("SPANNER_EMULATOR_HOST", addr)
	client := must(spanner.NewClientWithConfig(t.Context(), db.Path, spanner.ClientConfig{DisableNativeMetrics: true}))
	t.Cleanup(client.Close)
	return client
}

func allRows(t *testing.T, rows *spanner.RowIterator) (values []spanner.GenericColumnValue) {
	t.Helper()
	if err := rows.Do(func(row *spanner.Row) error {
		for i := range row.Size() {
			values = append(values, spanner.GenericColumnValue{Type: row.ColumnType(i), Value: row.ColumnValue(i)})
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return values
}

func TestGoogleClientReadsBrokenStreamsWhole(t *testing.T) {
	const mixed = `SELECT x, 'naïve 日本語', '', NULL, 1.5, b'bytes', ['ab', NULL, '', 'cdefgh', 'i'], [1.5, 2.5, NULL, 3.5], ARRAY<INT64>[],
		ARRAY(SELECT AS STRUCT y, ['pq', 'r'], 'z' FROM UNNEST([10, 200]) y ORDER BY y) FROM UNNEST([1, 2]) x ORDER BY x`
	const large = "SELECT x, REPEAT(CAST(x AS STRING), 700000) FROM UNNEST(GENERATE_ARRAY(1, 6)) x ORDER BY x"
	db := spandreltest.NewDatabase(t, dsn.GoogleSQL)
	direct := googleClient(t, db, db.Addr)
	for _, tt := range []struct {
		name, sql string
		after     int
		options   []spandreltest.ProxyOption
	}{
		{"pieces of one byte", mixed, 21, []spandreltest.ProxyOption{spandreltest.Rechunk(1)}},
		{"pieces of three", mixed, 7, []spandreltest.ProxyOption{spandreltest.Rechunk(3)}},
		{"no tokens", mixed, 7, []spandreltest.ProxyOption{spandreltest.Rechunk(3), spandreltest.NoResumeTokens()}},
		{"megabytes as the emulator splits them", large, 1, nil},
		{"megabytes split again", large, 3, []spandreltest.ProxyOption{spandreltest.Rechunk(300_000)}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			proxy := spandreltest.NewProxy(t, db, tt.options...)
			resets := proxy.Inject(spandreltest.ResetStream(tt.after).On("ExecuteStreamingSql").Times(3))
			want := allRows(t, direct.Single().Query(t.Context(), spanner.NewStatement(tt.sql)))
			got := allRows(t, googleClient(t, db, proxy.Addr).Single().Query(t.Context(), spanner.NewStatement(tt.sql)))
			if len(got) != len(want) || resets.Count() != 3 {
				t.Fatalf("%d values after %d resets, want %d after 3", len(got), resets.Count(), len(want))
			}
			for i := range got {
				if !proto.Equal(got[i].Value, want[i].Value) {
					t.Errorf("value %d = %.200v, want %.200v", i, got[i].Value.String(), want[i].Value.String())
				}
			}
		})
	}
}

func TestGoogleClientBreaksNoRule(t *testing.T) {
	db := spandreltest.NewDatabase(t, dsn.PostgreSQL, "CREATE TABLE t (k bigint PRIMARY KEY, n bigint)")
	proxy := spandreltest.NewProxy(t, db, spandreltest.Rechunk(2))
	client, ctx := googleClient(t, db, proxy.Addr), t.Context()
	columns := []string{"k", "n"}

	must(client.Apply(ctx, []*spanner.Mutation{spanner.Insert("t", columns, []any{1, 0})}))
	must(client.Apply(ctx, []*spanner.Mutation{spanner.Insert("t", columns, []any{2, 0})}, spanner.ApplyAtLeastOnce()))
	must(client.PartitionedUpdate(ctx, spanner.NewStatement("UPDATE t SET n = 7 WHERE k = 2")))

	faults := proxy.InjectRandom(1, 0.1, spandreltest.Abort(), spandreltest.Abort().After(0), spandreltest.RetryCommit())
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 4 {
				must(client.ReadWriteTransactionWithOptions(ctx, func(ctx context.Context, tx *spanner.ReadWriteTransaction) error {
					if _, err := tx.ReadRow(ctx, "t", spanner.Key{1}, columns); err != nil {
						return err
					}
					if _, err := tx.Update(ctx, spanner.NewStatement(increment)); err != nil {
						return err
					}
					return errOf(tx.BatchUpdate(ctx, []spanner.Statement{{SQL: increment}}))
				}, spanner.TransactionOptions{TransactionTag: "count"}))
			}
		})
	}
	writers.Wait()
	if faults.Count() == 0 {
		t.Error("no fault struck")
	}

	snapshot := must(client.BatchReadOnlyTransaction(ctx, spanner.StrongRead()))
	defer snapshot.Close()
	got := map[string]string{}
	for _, partition := range must(snapshot.PartitionQuery(ctx, spanner.NewStatement("SELECT k, n FROM t"), spanner.PartitionOptions{})) {
		values := allRows(t, snapshot.Execute(ctx, partition))
		for i := 0; i < len(values); i += 2 {
			got[values[i].Value.GetStringValue()] = values[i+1].Value.GetStringValue()
		}
	}
	if want := map[string]string{"1": "64", "2": "7"}; !reflect.DeepEqual(got, want) {
		t.Errorf("rows = %v, want %v", got, want)
	}
}

func TestChangeStreamFlowsBeforeItEnds(t *testing.T) {
	db := spandreltest.NewDatabase(t, dsn.GoogleSQL, schema, "CREATE CHANGE STREAM changes FOR t")
	client := googleClient(t, db, spandreltest.NewProxy(t, db).Addr)
	start := must(client.Apply(t.Context(), []*spanner.Mutation{spanner.Insert("t", []string{"k"}, []any{1})}))
	read := func(token string) *spanner.RowIterator {
		return client.Single().Query(t.Context(), spanner.NewStatement(fmt.Sprintf("SELECT ChangeRecord FROM READ_changes('%s', NULL, %s, 300000)", start.Format(time.RFC3339Nano), token)))
	}
	records := make(chan string, 8)
	for _, v := range allRows(t, read("NULL")) {
		children := v.Value.AsInterface().([]any)[0].([]any)[2].([]any)[0].([]any)[2].([]any)
		for _, child := range children {
			rows := read("'" + child.([]any)[0].(string) + "'")
			go func() {
				defer rows.Stop()
				if row, err := rows.Next(); err == nil {
					records <- row.String()
				}
			}()
		}
	}
	if record := <-records; !strings.Contains(record, "INSERT") {
		t.Errorf("first record = %s", record)
	}
}
