package spandrel

import (
	"context"
	"database/sql/driver"
	"log/slog"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/api/option"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
)

// A Connector owns the sessions and channels of one database. Give it to
// sql.OpenDB, whose Close closes it.
type Connector struct{ db *engine.Database }

// A ConnectorOption sets what a DSN cannot hold.
type ConnectorOption struct{ apply func(*engine.Options) }

// NewConnector validates config. It does no network I/O.
func NewConnector(config dsn.Config, options ...ConnectorOption) (*Connector, error) {
	var all engine.Options
	for _, option := range options {
		option.apply(&all)
	}
	db, err := engine.Open(config, all)
	if err != nil {
		return nil, err
	}
	return &Connector{db}, nil
}

// Connect returns a connection. It costs no round trip and holds no session.
func (c *Connector) Connect(context.Context) (driver.Conn, error) {
	return &conn{engine: c.db.Conn()}, nil
}

// Driver implements driver.Connector.
func (c *Connector) Driver() driver.Driver { return Driver{c} }

// Close ends all calls and deletes the regular sessions.
func (c *Connector) Close() error { return c.db.Close() }

// WithLogger sends warnings to logger instead of slog.Default.
func WithLogger(logger *slog.Logger) ConnectorOption {
	return ConnectorOption{func(o *engine.Options) { o.Logger = logger }}
}

// WithClientOptions adds options for dialling, such as a token source.
func WithClientOptions(options ...option.ClientOption) ConnectorOption {
	return ConnectorOption{func(o *engine.Options) { o.ClientOptions = append(o.ClientOptions, options...) }}
}

// WithMeterProvider turns on metrics.
func WithMeterProvider(provider metric.MeterProvider) ConnectorOption {
	return ConnectorOption{func(o *engine.Options) { o.MeterProvider = provider }}
}

// WithTracerProvider turns on traces. Spans hold no argument or literal.
func WithTracerProvider(provider trace.TracerProvider) ConnectorOption {
	return ConnectorOption{func(o *engine.Options) { o.TracerProvider = provider }}
}

// WithBackgroundResolve calls Resolve on each commit whose outcome is unknown,
// which may complete it. The caller still gets its error. Later, on another
// goroutine, report gets that same error and the result: err is not nil if the
// outcome is still unknown after ten minutes, or at Close. Up to 1,000 commits
// are resolved at a time, and a warning is logged for any more.
func WithBackgroundResolve(report func(commit *errmap.OutcomeUnknownError, committed bool, err error)) ConnectorOption {
	return ConnectorOption{func(o *engine.Options) { o.Resolved = report }}
}
