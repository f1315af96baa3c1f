package bench

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
)

// far is the round-trip time to another region.
const far = 20 * time.Millisecond

// wide are workloads on which spandrel should be no slower than go-sql-spanner,
// and on which ten times the size should cost ten times as much.
func wide() []workload { return slices.Concat(reads(), writes(), mappers()) }

func reads() (all []workload) {
	for _, c := range typed {
		all = append(all, workload{name: "# rows of one " + c.spannerType, sizes: []int{5000}, params: nativeArrays, sql: scan(c.name)})
	}
	return append(all, []workload{
		{name: "# rows of every type", sizes: []int{200, 2000}, params: nativeArrays, sql: scan("typed")},
		{name: "# rows of one column", sizes: []int{1000, 10_000}, sql: scan("id")},
		{name: "one row of # columns", sizes: []int{50, 500}, sql: func(db *handle, n int) op { return scan("wide"+strconv.Itoa(n))(db, 1) }},
		{name: "# rows of 500 columns", sizes: []int{20, 200}, sql: scan("wide500")},
		{name: "# rows into any", sizes: []int{1000, 10_000}, sql: scanIntoAny},
		{name: "new SQL each time", sql: scanNewSQL},
		{name: "a statement of # kB", sizes: []int{100, 1000}, sql: scanLongSQL(false)},
		{name: "a new statement of # kB each time", sizes: []int{100, 1000}, sql: scanLongSQL(true)},
		{name: "an array parameter of # elements", sizes: []int{1000, 10_000}, sql: scanByArray},
		{name: "one row with a deadline", sql: scanWithDeadline},
		{name: "one row in the PostgreSQL dialect", postgres: true, sql: scan("mixed")},
		// go-sql-spanner has only multiplexed sessions.
		{name: "regular sessions: one row, 64 callers", callers: 64, ourParams: "multiplexed_sessions=false", sql: scan("mixed")},
		{name: "regular sessions: a read and two updates, 64 callers", callers: 64, writes: 2, ourParams: "multiplexed_sessions=false", sql: transfer},
		{name: "telemetry on: one row", open: openWithTelemetry, sql: scan("mixed")},
		{name: "two idle connections: one row, 64 callers", callers: 64, idle: 2, sql: scan("mixed")},
		{name: "20 ms away: # rows", sizes: []int{20_000, 200_000}, latency: far, sql: scan("mixed")},
		{name: "20 ms away: # cells of 2 MiB", sizes: []int{16}, latency: far, sql: scan("blobs")},
		{name: "20 ms away: the first query after sql.Open", latency: far, sql: scanAfterOpen},
	}...)
}

func scanIntoAny(db *handle, rows int) op {
	r := newReader("mixed", rows)
	r.dest = list(len(r.dest), func(int) any { return new(any) })
	return scanWith(db, r)
}

// scanVaried ends the query with a number that is new each time.
func scanVaried(db *handle, r *reader, query string) op {
	n := 0
	return func(ctx context.Context, thorough bool) error {
		n++
		return r.scan(ctx, db, thorough, query+" AND id != "+strconv.Itoa(n), key(0))
	}
}

func scanNewSQL(db *handle, rows int) op {
	r := newReader("mixed", rows)
	return scanVaried(db, r, r.SQL+byKey)
}

func scanLongSQL(varied bool) func(*handle, int) op {
	return func(db *handle, kilobytes int) op {
		const item = "'a name', "
		r := newReader("mixed", 1)
		query := r.SQL + byKey + " AND name NOT IN (" + strings.Repeat(item, kilobytes*1000/len(item)) + "'')"
		if varied {
			return scanVaried(db, r, query)
		}
		return func(ctx context.Context, thorough bool) error { return r.scan(ctx, db, thorough, query, key(0)) }
	}
}

func scanByArray(db *handle, elements int) op {
	r, keys := newReader("mixed", 1), list(elements, key)
	query := r.SQL + " WHERE id IN UNNEST(@p1)"
	return func(ctx context.Context, thorough bool) error { return r.scan(ctx, db, thorough, query, keys) }
}

func scanWithDeadline(db *handle, rows int) op {
	do := scan("mixed")(db, rows)
	return func(ctx context.Context, thorough bool) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return do(ctx, thorough)
	}
}

func scanAfterOpen(db *handle, rows int) op {
	r := newReader("mixed", rows)
	return func(ctx context.Context, thorough bool) error {
		fresh, err := db.open()
		if err != nil {
			return err
		}
		return r.scan(ctx, fresh, thorough, r.SQL+byKey, key(0))
	}
}

// openWithTelemetry traces every call. spandrel also records metrics, which
// Google's client does not do once SPANNER_EMULATOR_HOST is set.
func openWithTelemetry(t testing.TB, db *handle) {
	traces := sdktrace.NewTracerProvider(sdktrace.WithBatcher(tracetest.NewNoopExporter()))
	t.Cleanup(func() { _ = traces.Shutdown(context.WithoutCancel(t.Context())) })
	if db.driver == google {
		// The first provider that is set stays behind all earlier tracers.
		otel.SetTracerProvider(noop.NewTracerProvider())
		otel.SetTracerProvider(traces)
		t.Cleanup(func() { otel.SetTracerProvider(noop.NewTracerProvider()) })
		var err error
		db.DB, err = db.open()
		must(t, err)
		return
	}
	config, err := dsn.Parse(db.dsn())
	must(t, err)
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
	connector, err := spandrel.NewConnector(config, spandrel.WithTracerProvider(traces), spandrel.WithMeterProvider(meters))
	must(t, err)
	db.DB = sql.OpenDB(connector)
	t.Cleanup(func() { _ = db.Close() })
}
