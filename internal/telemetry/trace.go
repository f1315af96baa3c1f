package telemetry

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// maxQueryText bounds db.query.text. A statement may have a million characters.
const maxQueryText = 4096

// A Tracer makes the spans of one connector. A nil Tracer makes none.
type Tracer struct {
	tracer   trace.Tracer
	database string
	options  []trace.SpanStartOption
	dialect  atomic.Uint32
}

// NewTracer returns nil if provider is nil.
func NewTracer(provider trace.TracerProvider, cfg dsn.Config) *Tracer {
	if provider == nil {
		return nil
	}
	attributes := []attribute.KeyValue{
		semconv.DBSystemNameGCPSpanner,
		semconv.DBNamespace(strings.TrimSuffix(cfg.Instance+"|"+cfg.Database, "|")),
	}
	address := cmp.Or(cfg.Endpoint, "spanner.googleapis.com:443")
	if host, port, err := net.SplitHostPort(address); err == nil {
		if number, err := strconv.Atoi(port); err == nil {
			address, attributes = host, append(attributes, semconv.ServerPort(number))
		}
	}
	return &Tracer{
		tracer:   provider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		database: cfg.Database,
		options: []trace.SpanStartOption{
			trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(append(attributes, semconv.ServerAddress(address))...),
		},
	}
}

// SetDialect tells t how the database writes literals. Until then, spans have
// no text for SQL that the two dialects would read differently.
func (t *Tracer) SetDialect(d dsn.Dialect) {
	if t != nil {
		t.dialect.Store(uint32(d))
	}
}

// Start begins the span of an operation such as SELECT or COMMIT. The SQL may
// be empty.
func (t *Tracer) Start(ctx context.Context, operation, sql string) (context.Context, Span) {
	if t == nil {
		return ctx, Span{}
	}
	ctx, span := t.tracer.Start(ctx, strings.TrimSpace(operation+" "+t.database), t.options...)
	if span.IsRecording() {
		span.SetAttributes(semconv.DBOperationName(operation))
		if text := t.queryText(sql); text != "" {
			span.SetAttributes(semconv.DBQueryText(text))
		}
	}
	return ctx, Span{span}
}

func (t *Tracer) queryText(sql string) string {
	if d := dsn.Dialect(t.dialect.Load()); d != 0 {
		return mask(sql, d)
	}
	if text := mask(sql, dsn.GoogleSQL); text == mask(sql, dsn.PostgreSQL) {
		return text
	}
	return ""
}

// mask writes ? for each literal and leaves out comments.
func mask(sql string, d dsn.Dialect) string {
	var b strings.Builder
	end := 0
	for token := range sqltext.Tokens(sql, d) {
		text := token.Text
		if token.Kind == sqltext.String || token.Kind == sqltext.Number || token.Kind == sqltext.Unterminated {
			text = "?"
		}
		if b.Len()+len(text) >= maxQueryText {
			break
		}
		if token.Pos > end && b.Len() > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(text)
		end = token.Pos + len(token.Text)
	}
	return b.String()
}

// A Span is one operation. The zero Span does nothing.
type Span struct{ span trace.Span }

// End ends the span of an operation that returned err.
func (s Span) End(err error) {
	if s.span == nil {
		return
	}
	if err != nil && s.span.IsRecording() {
		e := errmap.From(err)
		kind, state := CodeName(e.Code), e.SQLState()
		if errors.Is(err, errmap.ErrOutcomeUnknown) {
			// From has found the cause, but what matters is that the write may have happened.
			kind, state = "OUTCOME_UNKNOWN", errmap.New(errmap.ErrOutcomeUnknown, "").SQLState()
		}
		s.span.SetAttributes(semconv.ErrorTypeKey.String(kind), semconv.DBResponseStatusCode(state))
		if e.RequestID != "" {
			s.span.SetAttributes(attribute.String("gcp.spanner.request_id", e.RequestID))
		}
		s.span.SetStatus(otelcodes.Error, kind)
	}
	s.span.End()
}

// CodeName returns a gRPC code as Google's documentation spells it: NOT_FOUND.
func CodeName(c codes.Code) string { return code.Code(c).String() }
