package pooladapter

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/internal/fake"
)

// collect returns each value under its name and its own attributes.
func collect(t *testing.T, reader sdkmetric.Reader) map[string]int64 {
	var data metricdata.ResourceMetrics
	check(t, reader.Collect(t.Context(), &data))
	values := map[string]int64{}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			sum, _ := m.Data.(metricdata.Sum[int64])
			gauge, _ := m.Data.(metricdata.Gauge[int64])
			for _, point := range append(sum.DataPoints, gauge.DataPoints...) {
				own, common := point.Attributes.Filter(attribute.NewDenyKeysFilter("client_id", "instance_id", "database"))
				equal(t, "common attributes", len(common), 3)
				values[strings.TrimSpace(m.Name+" "+own.Encoded(attribute.DefaultEncoder()))] = point.Value
			}
		}
	}
	return values
}

func TestMetricsFollowThePoolUntilClose(t *testing.T) {
	t.Setenv(multiplexedVariable+"_FOR_RW", "false")
	synctest.Test(t, func(t *testing.T) {
		reader, server := sdkmetric.NewManualReader(), fake.New(t, fake.InMemory())
		b := newBed(t, server, server.DSN()+"&max_sessions=1&acquire_timeout=2s&inactive_transaction_timeout=10s",
			Options{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))})
		b.warm()
		before := collect(t, reader)
		server.Next("ExecuteSql", fake.Fail(fake.Error(codes.Unavailable, "")), fake.Fail(fake.RetryAfter(codes.ResourceExhausted, time.Second)))
		check(t, b.query(t.Context()))
		b.occupy(3)
		b.acquire(ReadWrite)
		equal(t, "a second write waits in vain", b.Acquire(t.Context(), new(Lease), ReadWrite, nil) != nil, true)
		b.client.CountUnknown()
		pass(time.Minute)

		after := collect(t, reader)
		for name, want := range map[string]int64{
			"spanner/open_session_count is_multiplexed=true":        1,
			"spanner/num_acquired_sessions is_multiplexed=true":     4,
			"spanner/num_acquired_sessions is_multiplexed=false":    1,
			"spanner/num_released_sessions is_multiplexed=true":     1,
			"spanner/num_sessions_in_pool type=num_in_use_sessions": 1,
			"spanner/max_allowed_sessions":                          1,
			"spanner/get_session_timeouts":                          1,
			"spandrel.channels state=ready":                         4,
			"spandrel.streams":                                      3,
			"spandrel.streams.limit":                                400,
			"spandrel.waits.timeouts resource=session":              1,
			"spandrel.leaks":                                        4,
			"spandrel.retries cause=UNAVAILABLE":                    1,
			"spandrel.retries cause=RESOURCE_EXHAUSTED":             1,
			"spandrel.unknown_outcomes":                             1,
		} {
			equal(t, name, after[name], want)
		}
		const waited = "spandrel.waits.time resource=session"
		equal(t, waited, after[waited]-before[waited], 2_000_000)

		check(t, b.Close())
		equal(t, "metrics after Close", len(collect(t, reader)), 0)
	})
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/pools.md")
	check(t, err)
	for _, in := range instruments {
		equal(t, in.Name+" is documented", strings.Contains(string(page), "`"+in.Name+"`"), true)
	}
}
