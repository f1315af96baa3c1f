package channel

import (
	"container/list"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/api/option"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/task"
)

// A Pool is a connector's channels. It is safe for concurrent use.
type Pool struct {
	cfg     dsn.Config
	log     *slog.Logger
	crowded chan<- struct{}
	dialer  *dialer
	tasks   *task.Group
	opening task.Flight

	// channels is nil until the first use. It is replaced under mu, never
	// modified, and leaves out those that are draining.
	channels atomic.Pointer[[]*Channel]
	waiting  atomic.Int32
	peak     atomic.Int32 // the highest demand since the last chance to shrink
	redials  atomic.Int64

	mu       sync.Mutex
	queue    list.List // of *waiter that can use any channel
	draining []*Channel
	lastID   int
	sessions int           // regular ones, on all channels
	change   chan struct{} // closed by the next change of state, if anyone listens
	waits    int64
	waited   time.Duration
}

// NewPool returns a pool that dials when it is first used. It signals crowded
// when streams may be running out.
func NewPool(cfg dsn.Config, options []option.ClientOption, log *slog.Logger, crowded chan<- struct{}) (*Pool, error) {
	d, err := newDialer(cfg, options)
	if err != nil {
		return nil, err
	}
	return &Pool{cfg: cfg, log: log, crowded: crowded, dialer: d, tasks: task.NewGroup()}, nil
}

// Open finds the credentials and starts to dial, unless that has been done. It
// goes on if ctx ends, and after a failure the next caller tries again.
func (p *Pool) Open(ctx context.Context) error {
	if p.channels.Load() != nil {
		return nil
	}
	run, _ := p.opening.Join(p.tasks, func() error {
		if p.channels.Load() != nil {
			return nil
		}
		if err := p.dialer.authenticate(p.tasks, p.cfg); err != nil {
			return err
		}
		if p.dialer.tokens != nil {
			p.dialer.tokens.flight.Join(p.tasks, p.dialer.tokens.fetch)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.cfg.DynamicChannels {
			p.grow(p.cfg.InitialChannels)
			p.tasks.Go(p.shrinkByTheClock)
		} else {
			p.grow(p.cfg.NumChannels)
		}
		return nil
	})
	return run.Wait(ctx)
}

func (p *Pool) list() []*Channel {
	if channels := p.channels.Load(); channels != nil {
		return *channels
	}
	return nil
}

// some reports whether a channel is in state s.
func (p *Pool) some(s state) bool {
	return slices.ContainsFunc(p.list(), func(c *Channel) bool { return c.state() == s })
}

var (
	errNoToken      = errmap.New(errmap.ErrUnavailable, "the credential's token source has not answered")
	errNoConnection = errmap.New(errmap.ErrUnavailable, "no connection to Spanner has been established")
)

// Obstacle returns what holds up every call without failing it, if anything does.
func (p *Pool) Obstacle() error {
	switch {
	case p.list() == nil:
		return nil
	case !p.some(ready):
		return errNoConnection
	case p.dialer.tokens != nil && p.dialer.tokens.starved.Load():
		return errNoToken
	}
	return nil
}

// Warm waits for a token, and until each channel has connected or had its
// chance. Whether Spanner can be reached is for a call to find out.
func (p *Pool) Warm(ctx context.Context) error {
	if err := p.Open(ctx); err != nil {
		return err
	}
	if tokens := p.dialer.tokens; tokens != nil {
		// Calls retry the other failures.
		if _, err := tokens.Token(ctx); err != nil && errmap.From(err).Is(errmap.ErrUnauthenticated) {
			return errmap.From(err)
		}
	}
	for {
		p.mu.Lock()
		if p.change == nil {
			p.change = make(chan struct{})
		}
		change := p.change
		p.mu.Unlock()
		if !p.some(connecting) {
			return nil
		}
		select {
		case <-change:
		case <-ctx.Done():
			return rpc.Ended(ctx, nil)
		case <-p.tasks.Context().Done():
			return rpc.ErrClosed
		}
	}
}

// MakeRoom ends the calls on channels that are full, so that the last calls
// before Close do not wait behind them.
func (p *Pool) MakeRoom() {
	for _, c := range p.list() {
		if c.load.Load() >= Streams {
			c.redial(c.link.Load())
			// Nobody may be reading the ended calls, to give their slots back.
			c.load.Add(-Streams)
		}
	}
}

// Close ends every call and connection. It must be called once.
func (p *Pool) Close() { p.tasks.Stop(0) }

// Stats describe a Pool at one moment.
type Stats struct {
	Channels, Ready, Draining int
	// Streams are in use, out of the Capacity that the pool can grow to.
	Streams, Capacity int
	Waiting           int
	Waits, Redials    int64
	Waited            time.Duration
}

// Stats returns the pool's figures.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Stats{Capacity: p.cfg.NumChannels * Streams, Waiting: int(p.waiting.Load()), Waits: p.waits, Waited: p.waited, Redials: p.redials.Load()}
	if p.cfg.DynamicChannels {
		s.Capacity = p.cfg.MaxChannels * Streams
	}
	for _, c := range slices.Concat(p.list(), p.draining) {
		if c.ctx.Err() != nil {
			continue
		}
		s.Streams += int(c.load.Load())
		if c.Draining() {
			s.Draining++
			continue
		}
		s.Channels++
		if c.state() == ready {
			s.Ready++
		}
	}
	return s
}
