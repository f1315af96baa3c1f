package bench

import (
	"bufio"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/spandrel/spandrel/spandreltest"
)

// childVariable makes the test binary a server. It holds a childSpec.
const childVariable = "SPANDREL_BENCH_CHILD"

type childSpec struct {
	// Milliseconds is the round-trip time of the link to a Spanner server.
	Milliseconds int
	// Gateway, if set, is a DSN to serve to PostgreSQL clients instead.
	Gateway string
	// Proxy, if set, is a database on the emulator to put a fault proxy before instead.
	Proxy *spandreltest.Database
	Seed  uint64
}

// A childState is the line with which a child answers each line of its input.
type childState struct {
	Addr        string
	Nanoseconds int64 // of CPU
	Resident    int64 // bytes, or zero where the system does not say
	// Calls counts RPCs, and Stored the rows that were committed.
	Calls, Stored int64
	// These are a fault proxy's.
	DSN              string
	Sessions, Faults int
}

// asChild returns what this process is to serve, if it is a child.
func asChild() (spec childSpec, ok bool) {
	return spec, json.Unmarshal([]byte(os.Getenv(childVariable)), &spec) == nil
}

func runChild(spec childSpec) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	var s server
	if spec.Gateway == "" {
		s.serve(l, time.Duration(spec.Milliseconds)*time.Millisecond)
	} else if err := serveGateway(l, spec.Gateway); err != nil {
		return err
	}
	return answerParent(func(string) childState {
		return childState{Addr: l.Addr().String(), Calls: s.calls.Load(), Stored: s.stored.Load()}
	})
}

// answerParent returns when its input ends, so a child never outlives its parent.
func answerParent(answer func(request string) childState) error {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		state := answer(input.Text())
		state.Nanoseconds, state.Resident = int64(cpuTime()), resident()
		line, err := json.Marshal(state)
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", line)
	}
	return nil
}

// resident works on Linux. The peak that getrusage gives would be the parent's.
func resident() int64 {
	var size, pages int64
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &size, &pages)
	return pages * int64(os.Getpagesize())
}

// A child is a server in another process.
type child struct {
	addr   string
	input  io.Writer
	output *bufio.Reader
}

func startChild(t testing.TB, spec childSpec) *child {
	self, err := os.Executable()
	must(t, err)
	encoded, err := json.Marshal(spec)
	must(t, err)
	cmd := exec.Command(self, "-test.run=^TestSoak$") // only a fault proxy gets as far as a test
	// The race detector would otherwise sleep for a second at each exit.
	cmd.Env = append(os.Environ(), childVariable+"="+string(encoded), "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	c := &child{input: input, output: bufio.NewReader(output)}
	t.Cleanup(func() {
		_ = input.Close()
		last, _ := io.ReadAll(c.output)
		if err := cmd.Wait(); err != nil {
			t.Errorf("the server: %v\n%s", err, last)
		}
	})
	c.addr = c.state(t).Addr
	return c
}

func (c *child) state(t testing.TB) childState { return c.ask(t, "") }

func (c *child) ask(t testing.TB, request string) (state childState) {
	_, err := fmt.Fprintln(c.input, request)
	must(t, err)
	line, err := c.output.ReadBytes('\n')
	if err != nil {
		t.Fatalf("the server has stopped: %v", err)
	}
	must(t, json.Unmarshal(line, &state))
	return state
}

// startSpanner starts a server, and points every client at it.
func startSpanner(t testing.TB, latency time.Duration) *child {
	c := startChild(t, childSpec{Milliseconds: int(latency.Milliseconds())})
	t.Setenv("SPANNER_EMULATOR_HOST", c.addr)
	return c
}
