package bench

import (
	"context"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"
)

// load prints the tables of memory, of crowds and of the PostgreSQL server.
func (r run) load(t *testing.T) {
	r.memory(t)
	r.crowd(t)
	r.gateway(t)
}

func gauge(name string) float64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

// liveHeap collects twice, since a sync.Pool keeps its contents through one.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	return gauge("/gc/heap/live:bytes")
}

// peakHeap returns how far work made the heap grow: with the garbage that was
// not yet collected, and as the collector found it.
func peakHeap(work func()) (peak, live float64) {
	before := liveHeap()
	var sampler sync.WaitGroup
	done := make(chan struct{})
	sampler.Go(func() {
		for tick := time.Tick(2 * time.Millisecond); ; {
			peak = max(peak, gauge("/memory/classes/heap/objects:bytes")-before)
			live = max(live, gauge("/gc/heap/live:bytes")-before)
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	})
	defer sampler.Wait()
	defer close(done)
	work()
	return // the sampler sets the results until it ends
}

func (r run) memory(t *testing.T) {
	out := r.table("work", "driver", "peak heap", "peak live heap", "wall")
	for _, w := range []struct {
		workload
		drivers []string
	}{
		{workload{name: "memory: 5,000,000 rows", sql: scan("mixed")}, r.drivers()},
		// A second such scan by the peer would take as long as all the other cases.
		{workload{name: "memory: 5,000,000 rows in a read/write transaction", sql: scanInTransaction}, []string{ours}},
		{workload{name: "memory: 100 slow readers of 5,000,000 rows", callers: 100, sql: r.scanSlowly}, r.drivers()},
	} {
		name := w.name
		for _, driver := range w.drivers {
			// One driver is closed before the next begins, so they share no heap.
			r.do(t, w.name, func(t testing.TB) {
				c := contest{name: w.name, server: startSpanner(t, 0)}
				e := r.enter(t, w.workload, driver, r.size(5_000_000))
				var f figures
				peak, live := peakHeap(func() { f = c.round(t, e, 0, false) })
				out.row(name, driver, byteSize(peak), byteSize(live), duration(f.wall*float64(len(e.ops))))
				name = ""
			})
		}
	}
}

// scanSlowly reads the start of a result in twenty steps, and abandons the rest.
// All that time the server sends as much as flow control lets it.
func (r run) scanSlowly(db *handle, rows int) op {
	const steps, step = 20, 100
	whole, start := newReader("mixed", rows), newReader("mixed", min(rows, steps*step))
	return func(ctx context.Context, thorough bool) error {
		result, err := db.QueryContext(ctx, whole.SQL)
		if err != nil {
			return err
		}
		defer result.Close()
		start.begin(thorough)
		for i := 0; i < steps && err == nil; i++ {
			time.Sleep(2 * r.time / steps)
			err = start.drain(result, step)
		}
		return start.end(err)
	}
}

// crowd has far more callers than four connections have streams.
func (r run) crowd(t *testing.T) {
	const name = "crowd: one row, 2,000 callers, 20 ms away"
	r.do(t, name, func(t testing.TB) {
		w := workload{callers: 2000, latency: far, sql: scan("mixed")}
		c := r.contest(t, w, name, 1)
		w.ourParams = "dynamic_channels=true"
		dynamic := r.enter(t, w, ours, 1)
		dynamic.name += ", dynamic channels"
		c.entrants, c.percentiles = append(c.entrants, dynamic), true

		// A round must be long beside the time that a caller waits.
		r.time *= 3
		all := r.compare(t, c)
		out := r.table("work", "driver", "p50", "p99", "reads a second", "CPU", "p99 ratio", "target")
		for i, f := range all {
			work, ratio, target := "", "", ""
			if i == 0 {
				work = name
			}
			if !r.alone && i != 1 {
				gain := all[1].p99 / f.p99
				if ratio = times(gain); i == 2 {
					target = atLeast(gain, 2)
				}
			}
			out.row(work, c.entrants[i].name, duration(f.p50), duration(f.p99), perSecond(f), duration(f.cpu), ratio, target)
		}
	})
}

func perSecond(f figures) string { return round(float64(time.Second) / f.wall) }
