package spandrel_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

func TestTelemetrySpansCoverTheWorkAndHoldNoValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		b := poolOpen(t, "", spandrel.WithTracerProvider(provider))
		check(t, b.PingContext(t.Context()))
		b.server.Result("", fake.Rows([]string{"n INT64"}, []any{1}))
		b.server.Reject("INSERT INTO t (k) VALUES (@p1)", fake.Error(codes.AlreadyExists, "Row [secret] in table t already exists"))
		recorder.Reset()

		ctx, request := provider.Tracer("app").Start(t.Context(), "request")
		check(t, b.QueryRowContext(ctx, `SELECT n FROM t WHERE a = "secret" AND b = @p1`, "secret").Scan(new(int)))
		tx, err := b.BeginTx(ctx, nil)
		check(t, err)
		_, err = tx.ExecContext(ctx, poolUpdate)
		check(t, err)
		check(t, tx.Commit())
		_, err = b.ExecContext(ctx, "INSERT INTO t (k) VALUES (@p1)", "secret")
		fails(t, err, errmap.ErrDuplicateKey)

		var got []string
		for _, span := range recorder.Ended() {
			attributes := attribute.NewSet(span.Attributes()...)
			text, _ := attributes.Value("db.query.text")
			state, _ := attributes.Value("db.response.status_code")
			got = append(got, span.Name()+"|"+text.AsString()+"|"+state.AsString())
			equal(t, "parent of "+span.Name(), span.Parent().SpanID(), request.SpanContext().SpanID())
			all := fmt.Sprint(attributes.Encoded(attribute.DefaultEncoder()), span.Events(), span.Status())
			equal(t, "a value shows in "+all, strings.Contains(all, "secret"), false)
		}
		equal(t, "spans", strings.Join(got, "\n"), strings.Join([]string{
			"SELECT d|SELECT n FROM t WHERE a = ? AND b = @p1|",
			"UPDATE d|UPDATE t SET n = ? WHERE true|",
			"COMMIT d||",
			"INSERT d|INSERT INTO t (k) VALUES (@p1)|23505",
		}, "\n"))
		equal(t, "spans left open", len(recorder.Started())-len(recorder.Ended()), 1)
	})
}

func TestTelemetryMetricsCountRetriesAndUnknownOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := sdkmetric.NewManualReader()
		b := poolOpen(t, "", spandrel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
		b.server.Result("", fake.Count(1))
		b.server.Next("Commit", fake.Fail(fake.Error(codes.Aborted, "secret")), fake.Fail(fake.Error(codes.Unavailable, "secret")), fake.LoseSession)
		_, err := b.ExecContext(t.Context(), "UPDATE t SET n = 1 WHERE k = @p1", "secret")
		fails(t, err, errmap.ErrOutcomeUnknown)

		var data metricdata.ResourceMetrics
		check(t, reader.Collect(t.Context(), &data))
		var totals []string
		for _, m := range data.ScopeMetrics[0].Metrics {
			sum, _ := m.Data.(metricdata.Sum[int64])
			for _, point := range sum.DataPoints {
				cause, _ := point.Attributes.Value("cause")
				totals = append(totals, fmt.Sprintf("%s{%s}=%d;", m.Name, cause.AsString(), point.Value))
			}
		}
		mentions(t, fmt.Sprint(totals), "spandrel.retries{ABORTED}=1;", "spandrel.retries{UNAVAILABLE}=1;", "spandrel.unknown_outcomes{}=1;", "spandrel.sessions.lost{}=1;")
		equal(t, "a value shows", strings.Contains(fmt.Sprint(data), "secret"), false)
	})
}

// poolTelemetryAllocations returns how many objects have been allocated by or
// below the telemetry code, according to the heap profile.
func poolTelemetryAllocations() (total int64) {
	// The profile lags by up to two collections.
	for range 3 {
		runtime.GC()
	}
	n, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, n+1000)
	n, _ = runtime.MemProfile(records, true)
	for _, record := range records[:n] {
		for frames, more := runtime.CallersFrames(record.Stack()), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if strings.Contains(frame.Function, "/internal/telemetry.") || strings.HasPrefix(frame.Function, "go.opentelemetry.io/") || strings.HasPrefix(frame.Function, "log/slog.") {
				total += record.AllocObjects
				break
			}
		}
	}
	return total
}

func TestTelemetryAllocatesOnlyForSpans(t *testing.T) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1
	for name, options := range map[string][]spandrel.ConnectorOption{
		"off":     nil,
		"metrics": {spandrel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())))},
		"traces":  {spandrel.WithTracerProvider(sdktrace.NewTracerProvider())},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := poolOpen(t, "num_channels=1", options...)
				check(t, b.PingContext(t.Context()))
				before := poolTelemetryAllocations()
				check(t, b.selectOne())
				check(t, b.write(poolForgetTx(b)).Commit())
				equal(t, "telemetry allocates", poolTelemetryAllocations() > before, name == "traces")
			})
		})
	}
}
