package pooladapter

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/spandrel/spandrel/internal/telemetry"
)

// instruments are the metrics. Those under spanner/ have the names that
// Google's clients gave them, so that existing dashboards work.
var instruments = []telemetry.Instrument[Stats]{
	{Name: "spanner/open_session_count", Unit: "1", Description: "Open sessions.",
		Read: byKind(func(s SessionStats) int64 { return int64(s.Open) })},
	{Name: "spanner/num_acquired_sessions", Unit: "1", Total: true, Description: "Sessions taken for a statement or transaction.",
		Read: byKind(func(s SessionStats) int64 { return s.Acquired })},
	{Name: "spanner/num_released_sessions", Unit: "1", Total: true, Description: "Sessions given back.",
		Read: byKind(func(s SessionStats) int64 { return s.Released })},
	{Name: "spanner/num_sessions_in_pool", Unit: "1", Description: "Regular sessions, in use and idle.",
		Read: func(s *Stats, emit telemetry.Emit) {
			emit(int64(s.Regular.InUse), attribute.String("type", "num_in_use_sessions"))
			emit(int64(s.IdleSessions), attribute.String("type", "num_sessions"))
		}},
	{Name: "spanner/max_allowed_sessions", Unit: "1", Description: "The limit on regular sessions.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(int64(s.MaxSessions)) }},
	{Name: "spanner/get_session_timeouts", Unit: "1", Total: true, Description: "Waits for a session that timed out.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(s.SessionWaits.Timeouts) }},

	{Name: "spandrel.sessions.lost", Unit: "{session}", Total: true, Description: "Sessions that the server no longer had.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(s.SessionsLost) }},
	{Name: "spandrel.channels", Unit: "{channel}", Description: "gRPC channels, by state.",
		Read: func(s *Stats, emit telemetry.Emit) {
			emit(int64(s.ReadyChannels), attribute.String("state", "ready"))
			emit(int64(s.Channels-s.ReadyChannels), attribute.String("state", "down"))
			emit(int64(s.DrainingChannels), attribute.String("state", "draining"))
		}},
	{Name: "spandrel.channels.redials", Unit: "{redial}", Total: true, Description: "Connections replaced as silent, refusing or long unused.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(s.Redials) }},
	{Name: "spandrel.streams", Unit: "{stream}", Description: "Calls in flight and open results.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(int64(s.Streams)) }},
	{Name: "spandrel.streams.limit", Unit: "{stream}", Description: "The most streams that the channels can carry.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(int64(s.MaxStreams)) }},
	{Name: "spandrel.waiting", Unit: "{caller}", Description: "Callers in line for a session or a stream.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(int64(s.Waiting)) }},
	{Name: "spandrel.waits", Unit: "{wait}", Total: true, Description: "Callers that had to wait.",
		Read: byResource(func(w WaitStats) int64 { return w.Count })},
	{Name: "spandrel.waits.time", Unit: "us", Total: true, Description: "Time spent waiting.",
		Read: byResource(func(w WaitStats) int64 { return w.Duration.Microseconds() })},
	{Name: "spandrel.waits.timeouts", Unit: "{wait}", Total: true, Description: "Waits that acquire_timeout ended.",
		Read: byResource(func(w WaitStats) int64 { return w.Timeouts })},
	{Name: "spandrel.leaks", Unit: "{leak}", Total: true, Description: "Transactions and results found inactive.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(s.LeaksDetected) }},
	{Name: "spandrel.leaks.closed", Unit: "{leak}", Total: true, Description: "Inactive transactions and results that were closed.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(s.LeaksClosed) }},
	{Name: "spandrel.retries", Unit: "{retry}", Total: true, Description: "Repeated calls and transactions, by cause.",
		Read: func(s *Stats, emit telemetry.Emit) {
			for cause, n := range s.Retries {
				emit(n, attribute.String("cause", telemetry.CodeName(cause)))
			}
		}},
	{Name: "spandrel.unknown_outcomes", Unit: "{write}", Total: true, Description: "Writes reported as outcome unknown.",
		Read: func(s *Stats, emit telemetry.Emit) { emit(s.UnknownOutcomes) }},
}

func byKind(figure func(SessionStats) int64) func(*Stats, telemetry.Emit) {
	return func(s *Stats, emit telemetry.Emit) {
		// A string, as in Google's clients.
		emit(figure(s.Multiplexed), attribute.String("is_multiplexed", "true"))
		emit(figure(s.Regular), attribute.String("is_multiplexed", "false"))
	}
}

func byResource(figure func(WaitStats) int64) func(*Stats, telemetry.Emit) {
	return func(s *Stats, emit telemetry.Emit) {
		emit(figure(s.SessionWaits), attribute.String("resource", "session"))
		emit(figure(s.StreamWaits), attribute.String("resource", "stream"))
	}
}

func (p *Pool) observe(provider metric.MeterProvider) (metric.Registration, error) {
	return telemetry.Observe(provider, p.cfg, p.Stats, instruments)
}
