package rpc

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
)

// appendTraceContext asks Spanner to add its own spans to the caller's trace.
func appendTraceContext(ctx context.Context, pairs []string) []string {
	carrier := propagation.MapCarrier{"x-goog-spanner-end-to-end-tracing": "true"}
	propagation.TraceContext{}.Inject(ctx, carrier)
	for key, value := range carrier {
		pairs = append(pairs, key, value)
	}
	return pairs
}
