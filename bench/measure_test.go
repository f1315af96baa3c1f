package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

// An op does a case's work once, for one caller, and checks what it reads.
type op func(ctx context.Context, thorough bool) error

// An entrant is one driver's way to do a case.
type entrant struct {
	name string
	// ops has one for each caller.
	ops []op
}

// A contest is entrants that do the same work on one server.
type contest struct {
	name   string
	server *child
	// gateway, if set, is a pgwire server whose CPU time is counted apart.
	gateway  *child
	entrants []entrant
	// writes is the number of rows that an op commits.
	writes int
	// percentiles keeps each op's latency, and warms up for a whole round.
	percentiles bool
}

// figures are for each operation. Times are in nanoseconds.
type figures struct {
	cpu, wall, allocations, bytes, calls float64
	p50, p99, gatewayCPU                 float64
}

// compare returns the median figures of each entrant.
func (r run) compare(t testing.TB, c contest) []figures {
	each := r.time / time.Duration(max(r.rounds, 1))
	for _, e := range c.entrants {
		c.round(t, e, 0, true)
		if c.percentiles {
			c.round(t, e, each, false)
		}
	}
	rounds := make([][]figures, len(c.entrants))
	for n := range max(r.rounds, 1) {
		for i := range c.entrants {
			i = (i + n) % len(c.entrants) // each goes first in turn
			rounds[i] = append(rounds[i], c.round(t, c.entrants[i], each, false))
		}
	}
	return list(len(rounds), func(i int) figures {
		of := func(pick func(figures) float64) float64 {
			return percentile(list(len(rounds[i]), func(n int) float64 { return pick(rounds[i][n]) }), 50)
		}
		return figures{
			cpu:         of(func(f figures) float64 { return f.cpu }),
			wall:        of(func(f figures) float64 { return f.wall }),
			allocations: of(func(f figures) float64 { return f.allocations }),
			bytes:       of(func(f figures) float64 { return f.bytes }),
			calls:       of(func(f figures) float64 { return f.calls }),
			p50:         of(func(f figures) float64 { return f.p50 }),
			p99:         of(func(f figures) float64 { return f.p99 }),
			gatewayCPU:  of(func(f figures) float64 { return f.gatewayCPU }),
		}
	})
}

// percentile sorts samples. It is zero if there are none.
func percentile(samples []float64, p int) float64 {
	if len(samples) == 0 {
		return 0
	}
	slices.Sort(samples)
	return samples[len(samples)*p/100]
}

// round lets every caller repeat its op for a time, and at least once.
func (c contest) round(t testing.TB, e entrant, limit time.Duration, thorough bool) figures {
	var (
		callers         sync.WaitGroup
		mu              sync.Mutex
		ops             int
		latencies       []float64
		failure         error
		memory, memory0 runtime.MemStats
	)
	// A context that can end makes database/sql start a goroutine for each query.
	ctx := context.WithoutCancel(t.Context())
	runtime.GC() // nobody pays for another's garbage
	server0, gateway0 := c.server.state(t), c.gatewayCPU(t)
	runtime.ReadMemStats(&memory0)
	start, cpu0 := time.Now(), cpuTime()
	for _, do := range e.ops {
		callers.Go(func() {
			var n int
			var own []float64
			var err error
			for now := time.Since(start); err == nil && (n == 0 || now < limit); n++ {
				began := now
				err = do(ctx, thorough)
				if now = time.Since(start); c.percentiles {
					own = append(own, float64(now-began))
				}
			}
			mu.Lock()
			defer mu.Unlock()
			if ops, latencies = ops+n, append(latencies, own...); failure == nil {
				failure = err
			}
		})
	}
	callers.Wait()
	wall, cpu := time.Since(start), cpuTime()-cpu0
	runtime.ReadMemStats(&memory)
	server := c.server.state(t)
	if failure == nil && server.Stored-server0.Stored != int64(ops*c.writes) {
		failure = fmt.Errorf("%d rows were committed instead of %d", server.Stored-server0.Stored, ops*c.writes)
	}
	if failure != nil {
		t.Fatalf("%s, with %s: %v", c.name, e.name, failure)
	}
	n := float64(ops)
	return figures{
		cpu: float64(cpu) / n, wall: float64(wall) / n, calls: float64(server.Calls-server0.Calls) / n,
		allocations: float64(memory.Mallocs-memory0.Mallocs) / n, bytes: float64(memory.TotalAlloc-memory0.TotalAlloc) / n,
		p50: percentile(latencies, 50), p99: percentile(latencies, 99), gatewayCPU: (c.gatewayCPU(t) - gateway0) / n,
	}
}

func (c contest) gatewayCPU(t testing.TB) float64 {
	if c.gateway == nil {
		return 0
	}
	return float64(c.gateway.state(t).Nanoseconds)
}
