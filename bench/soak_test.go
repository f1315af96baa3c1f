package bench

import (
	"bytes"
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/api/option"
	"google.golang.org/grpc"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/pgwire"
	"github.com/spandrel/spandrel/spandreltest"
)

var (
	soakFlag  = flag.Duration("soak", 0, "run the soak for this long")
	pauseFlag = flag.Duration("soak.pause", 400*time.Millisecond, "mean pause of each of the soak's workers")
	heapFlag  = flag.String("soak.heap", "", "write a heap profile to this `file` before the soak closes anything")
	seedFlag  = flag.Uint64("soak.seed", 1, "seed of the soak's work and faults")
)

const (
	memoryCap   = 64 << 20
	faultRate   = 0.03
	soakSamples = 60

	startFaults, stopFaults = "start", "stop"
)

// A census counts open connections.
type census struct{ open atomic.Int64 }

func (c *census) count(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	c.open.Add(1)
	return countedConn{conn, sync.OnceFunc(func() { c.open.Add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

type countedListener struct {
	net.Listener
	*census
}

func (l countedListener) Accept() (net.Conn, error) { return l.count(l.Listener.Accept()) }

// A series is something that must not grow.
type series struct {
	name string
	read func() float64
	// slack is the growth that work in flight can explain, beyond a tenth.
	slack   float64
	format  func(float64) string
	samples []float64
}

// serveProxy runs in a child, because what the proxy remembers would look like a leak.
func serveProxy(t *testing.T, spec childSpec) {
	proxy := spandreltest.NewProxy(t, spec.Proxy, spandreltest.NoRecording())
	var faults *spandreltest.Injection
	must(t, answerParent(func(request string) childState {
		state := childState{DSN: proxy.DSN(), Sessions: len(proxy.Sessions())}
		switch request {
		case startFaults:
			faults = proxy.InjectRandom(spec.Seed, faultRate)
		case stopFaults:
			faults.Stop()
			state.Faults = faults.Count()
		}
		return state
	}))
}

// TestSoak runs the driver, with both kinds of session, and a pgwire server in
// this process, so the heap and the goroutines are of them all.
func TestSoak(t *testing.T) {
	if spec, ok := asChild(); ok {
		serveProxy(t, spec)
		return
	}
	if *soakFlag <= 0 {
		t.Skip("give -soak a duration to run it")
	}
	if deadline, ok := t.Deadline(); ok && time.Until(deadline) < *soakFlag+time.Minute {
		t.Fatal("-timeout must be at least a minute longer than -soak")
	}
	if *pauseFlag <= 0 {
		t.Fatal("-soak.pause must be positive")
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(memoryCap))
	database := spandreltest.NewDatabase(t, dsn.PostgreSQL, bankSchema...)
	proxy := startChild(t, childSpec{Proxy: database, Seed: *seedFlag})
	name := proxy.state(t).DSN

	var channels, clients census
	logger := slog.New(slog.DiscardHandler) // the faults would fill the screen
	dial := option.WithGRPCDialOption(grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
		return channels.count(new(net.Dialer).DialContext(ctx, "tcp", addr))
	}))
	open := func(params string) *sql.DB {
		config, err := dsn.Parse(name + params)
		must(t, err)
		connector, err := spandrel.NewConnector(config, spandrel.WithLogger(logger), spandrel.WithClientOptions(dial))
		must(t, err)
		db := sql.OpenDB(connector)
		t.Cleanup(func() { _ = db.Close() })
		return db
	}
	b := &bank{t: t, dbs: []*sql.DB{open(""), open("&multiplexed_sessions=false&min_sessions=4&max_sessions=16")}}
	gateway, err := newGateway(t.Context(), name, pgwire.Config{Logger: logger, ClientOptions: []option.ClientOption{dial}})
	must(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	b.gateway = l.Addr().String()
	var serving sync.WaitGroup
	serving.Go(func() { _ = gateway.Serve(countedListener{l, &clients}) })
	defer serving.Wait()
	defer gateway.Shutdown(t.Context()) //nolint:errcheck // the audit has had the last word
	b.fill()

	all := []*series{
		{name: "live heap", read: liveHeap, slack: 1 << 20, format: byteSize},
		{name: "goroutines", read: func() float64 { return float64(runtime.NumGoroutine()) }, slack: 15},
		// A session whose creation lost its reply stays until Spanner expires it.
		{name: "sessions on the server", read: func() float64 { return float64(proxy.state(t).Sessions) }, slack: 12},
		{name: "streams in use", read: b.streams, slack: 4},
		{name: "gRPC connections", read: func() float64 { return float64(channels.open.Load()) }, slack: 2},
		{name: "pgwire connections", read: func() float64 { return float64(clients.open.Load()) }, slack: 2},
	}
	proxy.ask(t, startFaults)
	start, cpu := time.Now(), cpuTime()
	running, stop := context.WithTimeout(t.Context(), *soakFlag)
	defer stop()
	var workers sync.WaitGroup
	jobs := b.jobs()
	for i, j := range jobs {
		workers.Go(func() { j.repeat(running, t, rand.New(rand.NewPCG(*seedFlag, uint64(i)))) })
	}
	for range soakSamples {
		time.Sleep(*soakFlag / soakSamples)
		for _, s := range all {
			s.samples = append(s.samples, s.read())
		}
	}
	workers.Wait()
	faults := proxy.ask(t, stopFaults)
	if *heapFlag != "" {
		var profile bytes.Buffer
		runtime.GC()
		must(t, pprof.WriteHeapProfile(&profile))
		must(t, os.WriteFile(*heapFlag, profile.Bytes(), 0o644))
	}

	fmt.Printf("%v with %s faults under a cap of %s, on %.0f%% of a core without the emulator\n",
		*soakFlag, commas(faults.Faults), byteSize(memoryCap), 100*float64(cpuTime()-cpu+time.Duration(faults.Nanoseconds))/float64(time.Since(start)))
	out := &table{heading: []string{"work", "done", "failed", "outcome unknown", "last error"}}
	for _, j := range jobs {
		out.row(j.name, commas(j.counts[done]), commas(j.counts[failed]), commas(j.counts[unknown]), fmt.Sprintf("%.120q", j.last))
		if bad := j.counts[failed] + j.counts[unknown]; j.counts[done] <= bad {
			t.Errorf("%s: only %d were done, and %d were not", j.name, j.counts[done], bad)
		}
	}
	out = &table{heading: []string{"median of", "second quarter", "last quarter", "most"}}
	for _, s := range all {
		s.judge(t, out)
	}
	b.audit()
}

// judge leaves out the first quarter, in which pools and caches fill.
func (s *series) judge(t *testing.T, out *table) {
	const quarter = soakSamples / 4
	early, late := percentile(s.samples[quarter:2*quarter], 50), percentile(s.samples[3*quarter:], 50)
	format := s.format
	if format == nil {
		format = func(n float64) string { return commas(int(n)) }
	}
	out.row(s.name, format(early), format(late), format(slices.Max(s.samples)))
	if late > 1.1*early+s.slack {
		t.Errorf("%s grew from %s to %s", s.name, format(early), format(late))
	}
}
