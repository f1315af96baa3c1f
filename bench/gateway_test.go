package bench

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/pgwire"
)

// near is the round-trip time within a region.
const near = time.Millisecond

func newGateway(ctx context.Context, name string, config pgwire.Config) (_ *pgwire.Server, err error) {
	if config.Database, err = dsn.Parse(name); err != nil {
		return nil, err
	}
	return pgwire.NewServer(ctx, config)
}

// serveGateway serves PostgreSQL clients until the process ends.
func serveGateway(l net.Listener, name string) error {
	server, err := newGateway(context.Background(), name, pgwire.Config{})
	if err == nil {
		go func() { fmt.Fprintln(os.Stderr, "bench:", server.Serve(l)) }()
	}
	return err
}

func startGateway(t testing.TB) *child { return startChild(t, childSpec{Gateway: newPath(true)}) }

func connect(ctx context.Context, addr string) (*pgx.Conn, error) {
	return pgx.Connect(ctx, "postgres://bench@"+addr+"/bench?sslmode=disable")
}

// pgxScan opens a connection, and returns the op that uses it.
func pgxScan(t testing.TB, gateway *child, rows int) op {
	conn, err := connect(t.Context(), gateway.addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.WithoutCancel(t.Context())) })
	r := newReader("mixed", rows)
	query := r.SQL + strings.Replace(byKey, "@p", "$", 1)
	return func(ctx context.Context, thorough bool) error {
		result, err := conn.Query(ctx, query, key(0))
		if err != nil {
			return err
		}
		defer result.Close()
		r.begin(thorough)
		return r.end(r.drain(result, math.MaxInt))
	}
}

// gateway compares pgx, through a pgwire server in a process of its own, with
// go-sql-spanner in this one. That server is this test binary, which is larger
// than the spandrel command, so it starts later and holds more memory.
func (r run) gateway(t *testing.T) {
	out := r.table("work", "driver", "operations a second", "client CPU", "pgwire CPU", "RPCs", "throughput ratio", "target")
	for _, w := range []workload{
		{name: "pgwire: one row, 64 callers, 1 ms away", sizes: []int{1}, callers: 64, target: 0.9},
		{name: "pgwire: 50,000 rows, 1 ms away", sizes: []int{50_000}, callers: 1, target: 1.5},
	} {
		r.do(t, w.name, func(t testing.TB) {
			w.postgres, w.sql = true, scan("mixed")
			rows := r.size(w.sizes[0])
			c := contest{name: w.name, server: startSpanner(t, near)}
			gateway := startGateway(t)
			c.entrants = []entrant{{"pgx and pgwire", list(r.size(w.callers), func(int) op { return pgxScan(t, gateway, rows) })}}
			if !r.alone {
				c.entrants = append(c.entrants, r.enter(t, w, google, rows))
			}
			c.gateway = gateway
			all := r.compare(t, c)
			our, ratio, target := all[0], "", ""
			if !r.alone {
				ratio, target = times(all[1].wall/our.wall), atLeast(all[1].wall/our.wall, w.target)
			}
			out.row(w.name, c.entrants[0].name, perSecond(our), duration(our.cpu), duration(our.gatewayCPU), round(our.calls), ratio, target)
			for _, f := range all[1:] {
				out.row("", google, perSecond(f), duration(f.cpu), "", round(f.calls), "", "")
			}
		})
	}

	out = r.table("work", "figure", "target")
	const ready = "pgwire: from starting the process to the first row"
	r.do(t, ready, func(t testing.TB) {
		startSpanner(t, near)
		wall := percentile(list(max(r.rounds, 1), func(int) float64 {
			start := time.Now()
			must(t, pgxScan(t, startGateway(t), 1)(t.Context(), true))
			return float64(time.Since(start))
		}), 50)
		out.row(ready, duration(wall), verdict("200 ms", wall < float64(200*time.Millisecond)))
	})
	const idle = "pgwire: resident memory with 1,000 idle connections"
	r.do(t, idle, func(t testing.TB) {
		startSpanner(t, near)
		gateway := startGateway(t)
		for range r.size(1000) {
			must(t, pgxScan(t, gateway, 1)(t.Context(), true)) // each has been used, as in a pool
		}
		if bytes := gateway.state(t).Resident; bytes > 0 {
			out.row(idle, byteSize(float64(bytes)), verdict("100 MiB", bytes < 100<<20))
		} else {
			out.row(idle, "measured on Linux only", "")
		}
	})
}
