package bench

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	tableFlag  = flag.Bool("table", false, "measure, and print the tables")
	caseFlag   = flag.String("case", "", "measure only the cases whose names match this `regexp`")
	timeFlag   = flag.Duration("time", 0, "time for each driver in each case, over all rounds (default 2s, and 1s in TestWide)")
	roundsFlag = flag.Int("rounds", 5, "rounds in each case")
	aloneFlag  = flag.Bool("alone", false, "run spandrel without its peers, for a profile")
)

func TestMain(m *testing.M) {
	if spec, ok := asChild(); ok && spec.Proxy == nil {
		if err := runChild(spec); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// A run says how much to measure. The zero value is the smoke test's: every
// case once, at a tiny size, printing nothing.
type run struct {
	cases  *regexp.Regexp
	time   time.Duration
	rounds int
	alone  bool
}

// measuring returns the run that the flags ask for, or skips the test.
func measuring(t *testing.T, usual time.Duration) run {
	if !*tableFlag {
		t.Skip("give -table to measure")
	}
	cases, err := regexp.Compile(*caseFlag)
	if err != nil {
		t.Fatalf("-case: %v", err)
	}
	if *roundsFlag < 1 || *timeFlag < 0 {
		t.Fatal("-rounds must be at least 1, and -time must not be negative")
	}
	r := run{cases: cases, time: usual, rounds: *roundsFlag, alone: *aloneFlag}
	if *timeFlag > 0 {
		r.time = *timeFlag
	}
	fmt.Printf("%s %s/%s, %d cores; the median of %d rounds, %v for each driver\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), r.rounds, r.time)
	return r
}

func (r run) smoke() bool { return r.rounds == 0 }

// size returns n, or a tiny number in the smoke test.
func (r run) size(n int) int {
	if r.smoke() {
		return min(n, 2)
	}
	return n
}

// do runs a case if it was asked for. Its cleanups run before the next case.
func (r run) do(t *testing.T, name string, work func(testing.TB)) {
	switch {
	case r.smoke():
		t.Run(name, func(t *testing.T) { work(t) })
	case r.cases.MatchString(name):
		// With -v, a subtest would print its name between the rows.
		s := &scope{TB: t}
		defer func() {
			for _, cleanup := range slices.Backward(s.cleanups) {
				cleanup()
			}
		}()
		work(s)
	}
}

type scope struct {
	testing.TB
	cleanups []func()
}

func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// borrowsRows reports whether this build honours ExperimentalBorrowRows.
func borrowsRows() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-tags" && strings.Contains(s.Value, "spanner_vtproto")
	})
}

func TestTable(t *testing.T) { measuring(t, 2*time.Second).costs(t, targets()) }

func TestWide(t *testing.T) { measuring(t, time.Second).costs(t, wide()) }

func TestLoad(t *testing.T) { measuring(t, 2*time.Second).load(t) }

func TestEveryCaseRunsAndChecksItsResults(t *testing.T) {
	var smoke run
	smoke.costs(t, slices.Concat(targets(), wide()))
	smoke.load(t)
}
