package bench

import (
	"cmp"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	_ "github.com/googleapis/go-sql-spanner" // registers "spanner"

	"github.com/spandrel/spandrel"
)

const (
	ours   = "spandrel"
	google = "go-sql-spanner"
)

// A workload is a case of a cost table. Its functions return one caller's op.
type workload struct {
	// name has # where the size goes.
	name  string
	sizes []int
	// callers is 1 if it is not set, and idle is callers, but at least 2.
	callers, idle int
	latency       time.Duration
	// writes is the number of rows that an op commits for each unit of its size.
	writes int

	// sql serves both drivers, unless google is set.
	sql, google func(db *handle, n int) op
	// client, if set, adds spanner.Client as a peer.
	client func(client *spanner.Client, n int) op
	// open replaces handle.open.
	open func(t testing.TB, db *handle)
	// params are added to both DSNs, and ourParams to spandrel's.
	params, ourParams string
	postgres          bool

	// A target is the least ratio of a peer's CPU to ours. Unset, it is 1. With
	// latency it is a ratio of wall times.
	target, clientTarget float64
	// allocations, if set, is the most that spandrel should make.
	allocations float64
}

// A handle is a database through one driver.
type handle struct {
	*sql.DB
	t        testing.TB
	driver   string
	params   string
	postgres bool
}

var databases atomic.Int64

// newPath names a database that no driver has seen, because go-sql-spanner
// shares a connector among all who open the same DSN.
func newPath(postgres bool) string {
	id := "db"
	if postgres {
		id = postgresDatabase
	}
	return fmt.Sprintf("projects/bench/instances/bench/databases/%s%d", id, databases.Add(1))
}

func (h *handle) dsn() string {
	return strings.TrimSuffix(newPath(h.postgres)+"?"+strings.Trim(h.params, ";"), "?")
}

// open returns another sql.DB, which is closed with the case.
func (h *handle) open() (*sql.DB, error) {
	name := spandrel.DriverName
	if h.driver == google {
		name = "spanner"
	}
	db, err := sql.Open(name, h.dsn())
	if err == nil {
		h.t.Cleanup(func() { _ = db.Close() })
	}
	return db, err
}

// drivers returns the drivers of database/sql that take part.
func (r run) drivers() []string {
	if r.alone {
		return []string{ours}
	}
	return []string{ours, google}
}

// enter opens a driver for a workload of size n.
func (r run) enter(t testing.TB, w workload, driver string, n int) entrant {
	callers, newOp := r.size(max(w.callers, 1)), w.sql
	db := &handle{t: t, driver: driver, params: w.params, postgres: w.postgres}
	if driver == ours {
		db.params += ";" + w.ourParams
	} else if w.google != nil {
		newOp = w.google
	}
	if w.open != nil {
		w.open(t, db)
	} else {
		var err error
		db.DB, err = db.open()
		must(t, err)
	}
	db.SetMaxIdleConns(cmp.Or(w.idle, max(callers, 2)))
	return entrant{driver, list(callers, func(int) op { return newOp(db, n) })}
}

func (r run) contest(t testing.TB, w workload, name string, n int) contest {
	c := contest{name: name, server: startSpanner(t, w.latency), writes: w.writes * n}
	for _, driver := range r.drivers() {
		c.entrants = append(c.entrants, r.enter(t, w, driver, n))
	}
	if w.client != nil && !r.alone {
		client, err := spanner.NewClient(t.Context(), newPath(w.postgres))
		must(t, err)
		t.Cleanup(client.Close)
		e := entrant{"spanner.Client", list(len(c.entrants[0].ops), func(int) op { return w.client(client, n) })}
		if !borrowsRows() {
			e.name += " (no vtproto)"
		}
		c.entrants = append(c.entrants, e)
	}
	return c
}

// costs prints what an operation of each workload costs. Ratios are the peer's
// figure over ours, and growth is CPU over that of the size before.
func (r run) costs(t *testing.T, workloads []workload) {
	out := r.table("work", "driver", "CPU", "wall", "allocations", "allocated", "RPCs", "growth", "wall ratio", "CPU ratio", "target")
	for _, w := range workloads {
		if w.sizes == nil {
			w.sizes = []int{1}
		} else if r.smoke() {
			w.sizes = w.sizes[:1]
		}
		var smaller []figures
		for _, n := range w.sizes {
			name := strings.ReplaceAll(w.name, "#", commas(n))
			r.do(t, name, func(t testing.TB) {
				c := r.contest(t, w, name, r.size(n))
				all := r.compare(t, c)
				for i, f := range all {
					growth := ""
					if smaller != nil {
						growth = times(f.cpu / smaller[i].cpu)
					}
					out.row(append([]string{
						name, c.entrants[i].name, duration(f.cpu), duration(f.wall), round(f.allocations), byteSize(f.bytes), round(f.calls), growth,
					}, w.judge(i, f, all[0])...)...)
					name = ""
				}
				smaller = all
			})
		}
	}
}

// judge returns the last three cells for the entrant at a place in the contest.
func (w workload) judge(place int, f, our figures) []string {
	wall, cpu := f.wall/our.wall, f.cpu/our.cpu
	switch {
	case place == 0 && w.allocations > 0:
		return []string{"", "", verdict(fmt.Sprintf("%g allocations", w.allocations), f.allocations <= w.allocations)}
	case place == 0:
		return []string{"", "", ""}
	case w.latency > 0:
		return []string{times(wall), times(cpu), "wall " + atLeast(wall, 1)}
	case place == 1:
		return []string{times(wall), times(cpu), atLeast(cpu, cmp.Or(w.target, 1))}
	}
	return []string{times(wall), times(cpu), atLeast(cpu, cmp.Or(w.clientTarget, 1))}
}
