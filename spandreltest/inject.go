package spandreltest

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spandrel/spandrel/internal/fake/endpoint"
)

// An Injection is a fault, or a source of random faults, at work in a proxy.
type Injection struct {
	proxy   *Proxy
	faults  []Fault
	count   atomic.Int64
	struck  chan struct{}
	stopped chan struct{}
	stop    sync.Once

	mu         sync.Mutex
	random     *rand.Rand // nil for an aimed fault
	rate       float64
	skip, left int // calls that an aimed fault is still to pass over, and to strike
}

// Inject aims a fault at coming calls. A call meets one fault at most, and
// earlier injections have the first turn.
func (p *Proxy) Inject(f Fault) *Injection {
	p.t.Helper()
	left := f.times
	if left == 0 {
		left = 1
	}
	return p.inject(&Injection{faults: []Fault{f}, skip: f.skip, left: left})
}

// InjectRandom strikes each call with the probability rate, from 0 to 1, until
// [Injection.Stop]. It draws from those of the faults that are for the call,
// ignoring Nth and Times; given none, from every kind except [Stall]. The same
// seed and the same order of calls give the same faults.
func (p *Proxy) InjectRandom(seed uint64, rate float64, faults ...Fault) *Injection {
	p.t.Helper()
	if !(rate >= 0 && rate <= 1) {
		p.t.Fatalf("spandreltest: the rate of random faults is %v; give a probability from 0 to 1", rate)
	}
	if len(faults) == 0 {
		faults = everyFault()
	}
	return p.inject(&Injection{faults: faults, random: rand.New(rand.NewPCG(seed, 0)), rate: rate})
}

func (p *Proxy) inject(in *Injection) *Injection {
	p.t.Helper()
	for _, f := range in.faults {
		if f.effect == nil {
			p.t.Fatalf("spandreltest: a zero Fault does nothing; start from one such as LoseReply()")
		}
		p.checkMethods(f.methods)
	}
	in.proxy, in.struck, in.stopped = p, make(chan struct{}), make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.injections = append(slices.Clip(p.injections), in)
	return in
}

// checkMethods catches a misspelt name, which would match no call and so let a
// test pass for the wrong reason.
func (p *Proxy) checkMethods(methods []string) {
	p.t.Helper()
	for _, method := range methods {
		if !endpoint.IsMethod(method) {
			p.t.Fatalf("spandreltest: Spanner has no method %q; use a name such as Commit or ExecuteStreamingSql", method)
		}
	}
}

// Count returns how many calls have been struck.
func (in *Injection) Count() int { return int(in.count.Load()) }

// Struck is closed at the first strike, so a test can wait for a call to stall.
func (in *Injection) Struck() <-chan struct{} { return in.struck }

// Stop spares further calls, and lets the stalled ones go on.
func (in *Injection) Stop() {
	in.retire()
	in.stop.Do(func() { close(in.stopped) })
}

// retire takes the injection off the proxy's list, which calls read unlocked
// and which therefore never changes in place.
func (in *Injection) retire() {
	p := in.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	p.injections = slices.DeleteFunc(slices.Clone(p.injections), func(other *Injection) bool { return other == in })
}

// A strike is a fault that has been chosen for a call.
type strike struct {
	Fault
	injection *Injection
}

func (p *Proxy) pickFault(x *exchange) *strike {
	p.mu.Lock()
	injections := p.injections
	p.mu.Unlock()
	for _, in := range injections {
		candidates := slices.DeleteFunc(slices.Clone(in.faults), func(f Fault) bool { return !f.isFor(x) })
		if len(candidates) == 0 {
			continue
		}
		if i, ok := in.draw(len(candidates)); ok {
			return &strike{candidates[i], in}
		}
	}
	return nil
}

func (f Fault) isFor(x *exchange) bool {
	return (len(f.methods) == 0 || slices.Contains(f.methods, x.Method)) &&
		strings.Contains(x.SQL(), f.sql) &&
		(f.possible == nil || f.possible(x, f.applied))
}

// draw decides whether to strike a call, and with which of n faults.
func (in *Injection) draw(n int) (int, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.random != nil:
		return in.random.IntN(n), in.random.Float64() < in.rate
	case in.skip > 0:
		in.skip--
		return 0, false
	case in.left == 0:
		return 0, false
	case in.left == 1:
		in.retire()
	}
	in.left--
	return 0, true
}

// strike lets the call's fault happen.
func (x *exchange) strike() error {
	s := x.fault
	x.fault = nil
	if s.injection.count.Add(1) == 1 {
		close(s.injection.struck)
	}
	return s.effect(x, s)
}
