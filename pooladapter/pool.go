package pooladapter

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"google.golang.org/api/option"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/channel"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/task"
)

const (
	// closeGrace is how long Close waits for regular sessions to be deleted.
	closeGrace  = 3 * time.Second
	upkeepEvery = time.Minute
)

// Options are the settings that a DSN cannot hold.
type Options struct {
	// Logger receives warnings. Nil means slog.Default.
	Logger *slog.Logger
	// ClientOptions are applied after those that the DSN implies.
	ClientOptions []option.ClientOption
	// MeterProvider receives metrics. Nil turns them off.
	MeterProvider metric.MeterProvider
}

// A Pool holds the sessions and channels of one connector. It is safe for
// concurrent use.
type Pool struct {
	cfg      dsn.Config
	database string
	log      *slog.Logger
	client   *rpc.Client
	channels *channel.Pool

	life context.Context
	end  context.CancelFunc
	// tasks outlive life by closeGrace, to delete sessions.
	tasks   *task.Group
	closing sync.Once
	metrics metric.Registration // nil when they are off

	// needsRegular says, for each Use, that the multiplexed session cannot serve it.
	needsRegular [uses]atomic.Bool
	multiplexed  multiplexed
	regular      regularPool
	// trouble is why the latest attempt to create a session failed, if it did.
	trouble atomic.Pointer[errmap.Error]

	leases  registry
	crowded chan struct{}

	sessionWaits, sessionWaited                  atomic.Int64
	sessionTimeouts, streamTimeouts              atomic.Int64
	created, lost, leaksDetected, leaksReclaimed atomic.Int64
}

// New returns the pool for cfg, which must have been resolved. It does no
// network I/O: the first call, or Warm, does.
func New(cfg dsn.Config, opts Options) (*Pool, error) {
	p := &Pool{cfg: cfg, database: cfg.DatabasePath(), log: cmp.Or(opts.Logger, slog.Default()), crowded: make(chan struct{}, 1)}
	p.regular = regularPool{pool: p, open: map[*session]struct{}{}}
	if err := p.chooseSessions(); err != nil {
		return nil, err
	}
	var err error
	if p.channels, err = channel.NewPool(cfg, opts.ClientOptions, p.log, p.crowded); err != nil {
		return nil, err
	}
	p.tasks = task.NewGroup()
	p.life, p.end = context.WithCancel(context.Background())
	p.client = rpc.NewClient(p.life, rpc.Options{
		RetryTimeout:         cfg.RetryTimeout,
		DisableRouteToLeader: cfg.DisableRouteToLeader,
		EndToEndTracing:      cfg.EndToEndTracing,
	})
	if opts.MeterProvider != nil {
		if p.metrics, err = p.observe(opts.MeterProvider); err != nil {
			_ = p.Close() // it has nothing to report yet
			return nil, errmap.New(errmap.ErrInvalid, "cannot register metrics: %w", err)
		}
	}
	p.tasks.Go(p.watchLeases)
	p.tasks.Go(func() {
		for task.Sleep(p.life, upkeepEvery) {
			p.rotate()
			p.regular.upkeep()
		}
	})
	return p, nil
}

// Client returns the connector's one rpc.Client. Its life ends with Close.
func (p *Pool) Client() *rpc.Client { return p.client }

// Context returns a context that ends with Close.
func (p *Pool) Context() context.Context { return p.life }

// Warm gets a token, a session and connections, side by side. The work goes on
// if ctx ends. With no database in the DSN there is no session to get.
func (p *Pool) Warm(ctx context.Context) error {
	if p.life.Err() != nil {
		return rpc.ErrClosed
	}
	if p.database != "" {
		// Asking for a session sets all the rest in motion.
		s, err := p.session(ctx, Read, false)
		if err != nil {
			return err
		}
		if !s.multiplexed {
			p.regular.put(s)
		}
		p.regular.start()
	}
	return p.channels.Warm(ctx)
}

// Close deletes the regular sessions and ends every call. It returns within
// five seconds whether or not Spanner answers; a session that it could not
// delete expires within an hour. Leases remain safe to use and release.
func (p *Pool) Close() (err error) {
	p.closing.Do(func() {
		p.end()
		if p.metrics != nil {
			err = p.metrics.Unregister()
		}
		p.regular.close()
		p.tasks.Stop(closeGrace)
		p.channels.Close()
	})
	return err
}

func (p *Pool) requireDatabase() error {
	if p.life.Err() != nil {
		return rpc.ErrClosed
	}
	if p.database == "" {
		return errmap.New(errmap.ErrDatabaseNotFound, "the DSN names no database: add /databases/NAME to it")
	}
	return nil
}
