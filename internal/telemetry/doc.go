// Package telemetry connects the driver to OpenTelemetry. Both halves are free
// when they are off: a nil [Tracer] starts no span, and metrics are read from
// the pool's own counters only when a collector asks.
//
// No value of the application's reaches a span. Parameters are left out,
// literals in SQL text are masked, and a failure is recorded by its code,
// because Spanner's messages quote keys and values.
package telemetry

// scope is the instrumentation scope of spans and metrics.
const scope = "github.com/spandrel/spandrel"
