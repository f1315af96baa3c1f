package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/api/option"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/admin"
	"github.com/spandrel/spandrel/internal/task"
	"github.com/spandrel/spandrel/internal/telemetry"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/pooladapter"
)

// Options are what a DSN cannot hold. Each may be left zero.
type Options struct {
	Logger         *slog.Logger
	ClientOptions  []option.ClientOption
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
	// Resolved turns on the resolving of unknown commits in the background.
	Resolved ResolvedFunc
}

// A Database is what the connections of one connector share. It is safe for
// concurrent use.
type Database struct {
	config   dsn.Config
	settings Settings // those that a connection starts with
	logger   *slog.Logger
	tracer   *telemetry.Tracer
	env      txn.Env
	admin    *admin.Client
	tasks    *task.Group
	closing  sync.Once

	detection task.Flight
	detected  atomic.Pointer[traits]

	scripts scriptCache
	tables  tableCache
	// schema counts the DDL that was sent. What was learned of types under an
	// earlier count is void.
	schema atomic.Uint64
}

// Open validates config. It does no network I/O.
func Open(config dsn.Config, options Options) (*Database, error) {
	config, err := config.Resolve()
	if err != nil {
		return nil, err
	}
	pool, err := pooladapter.New(config, pooladapter.Options{
		Logger:        options.Logger,
		ClientOptions: options.ClientOptions,
		MeterProvider: options.MeterProvider,
	})
	if err != nil {
		return nil, err
	}
	d := &Database{
		config:   config,
		settings: Settings{Settings: config.Settings},
		logger:   options.Logger,
		tracer:   telemetry.NewTracer(options.TracerProvider, config),
		env:      txn.Env{Pool: pool},
		tasks:    task.NewGroup(),
		scripts:  newScriptCache(&config),
		tables:   newTableCache(),
	}
	d.admin = admin.New(pool, &d.config)
	if options.Resolved != nil {
		d.env.OnUnknown = (&resolver{db: d, report: options.Resolved}).start
	}
	return d, nil
}

// Config returns the resolved configuration.
func (d *Database) Config() dsn.Config { return d.config }

// Pool returns the sessions and channels, for their figures.
func (d *Database) Pool() *pooladapter.Pool { return d.env.Pool }

func (d *Database) log() *slog.Logger { return cmp.Or(d.logger, slog.Default()) }

// Databases lists the names of the instance's databases.
func (d *Database) Databases(ctx context.Context) ([]string, error) { return d.admin.Databases(ctx) }

// Close ends all work and closes the pools.
func (d *Database) Close() (err error) {
	d.closing.Do(func() {
		d.tasks.Stop(0)
		err = d.env.Close()
	})
	return err
}
