// Package task runs a connector's background work: work that must not end with
// the context of the caller who happened to need it first, and must end with
// the connector.
package task

import (
	"context"
	"sync"
	"time"

	"github.com/spandrel/spandrel/internal/rpc"
)

// A Group owns goroutines. Unlike a sync.WaitGroup, it may be given more while
// it is being stopped.
type Group struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	running  int
	stopping bool
	done     chan struct{} // closed once stopping with none running
}

// NewGroup returns an empty Group.
func NewGroup() *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{ctx: ctx, cancel: cancel, done: make(chan struct{})}
}

// Context ends when Stop has run out of patience, or has nothing to wait for.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs f in a goroutine, or returns false if the group has stopped.
func (g *Group) Go(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopping && g.running == 0 {
		return false
	}
	g.running++
	go func() {
		defer g.finish()
		f()
	}()
	return true
}

func (g *Group) finish() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running--; g.stopping && g.running == 0 {
		close(g.done)
	}
}

// unwind is how long a goroutine has to notice that its context has ended. Only
// one that is stuck in the application's code, such as a log handler, needs more.
const unwind = time.Second

// Stop lets the goroutines run on for at most grace, then ends the group's
// context and waits for them. It must be called once.
func (g *Group) Stop(grace time.Duration) {
	g.mu.Lock()
	if g.stopping = true; g.running == 0 {
		close(g.done)
	}
	g.mu.Unlock()
	for _, limit := range []time.Duration{grace, unwind} {
		select {
		case <-g.done:
		case <-time.After(limit):
		}
		g.cancel()
	}
}

// A Flight runs one function at a time, however many ask for it. The zero
// value is ready to use.
type Flight struct {
	mu      sync.Mutex
	current *Run
}

// A Run is one execution of a Flight's function.
type Run struct {
	Done chan struct{}
	Err  error // set before Done is closed
}

// Join returns the run that is under way, after starting f if none was.
func (fl *Flight) Join(g *Group, f func() error) (run *Run, started bool) {
	fl.mu.Lock()
	defer fl.mu.Unlock()
	if fl.current != nil {
		return fl.current, false
	}
	run = &Run{Done: make(chan struct{})}
	if g.Go(func() {
		run.Err = f()
		fl.mu.Lock()
		defer fl.mu.Unlock()
		fl.current = nil
		close(run.Done)
	}) {
		fl.current = run
	} else {
		run.Err = rpc.ErrClosed
		close(run.Done)
	}
	return run, true
}

// Wait returns the run's error, or that of ctx if it ends first.
func (r *Run) Wait(ctx context.Context) error {
	select {
	case <-r.Done:
		return r.Err
	case <-ctx.Done():
		return rpc.Ended(ctx, nil)
	}
}

// Sleep pauses for d, and returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Signal leaves a token in c, which has room for one, unless one is there.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
