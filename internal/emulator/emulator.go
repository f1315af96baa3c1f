package emulator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
	"uuid"

	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	hostVariable = "SPANNER_EMULATOR_HOST"
	binaryName   = "emulator_main"
	image        = "gcr.io/cloud-spanner-emulator/emulator"

	// A database of the emulator runs one read/write transaction at a time.
	// This is the chance, in percent, that a newcomer takes over from the
	// running one instead of being aborted itself. At 100 an abandoned
	// transaction costs the next one nothing (at the default of 20, up to a
	// dozen attempts), and contending writers that back off finish as surely.
	abortFlag = "--abort_current_transaction_probability=100"

	startTimeout = time.Minute
	reachTimeout = 10 * time.Second
)

// ErrNotFound reports that this machine has no emulator to start.
var ErrNotFound = errors.New("no Spanner emulator found: install it with `gcloud components install cloud-spanner-emulator`, " +
	"put " + binaryName + " on PATH, start Docker, or set " + hostVariable + " to the host:port of a running one")

// An Emulator is a Spanner emulator that answers calls.
type Emulator struct {
	// Addr is the host:port of its gRPC API, which is served in plain text.
	Addr string

	stop func() error // nil when someone else started it
}

// Start returns an emulator that is ready for calls. The context bounds the
// start only: the emulator runs until Close or the end of this process.
func Start(ctx context.Context) (*Emulator, error) {
	if host := strings.TrimSpace(os.Getenv(hostVariable)); host != "" {
		return attach(ctx, host)
	}
	addr, err := freeAddr()
	if err != nil {
		return nil, fmt.Errorf("finding a port for the Spanner emulator: %w", err)
	}
	if path, ok := findBinary(); ok {
		return launch(ctx, addr, exec.Command(path, "--host_port", addr, abortFlag), killCommand)
	}
	if err := exec.CommandContext(ctx, "docker", "info").Run(); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, ErrNotFound
	}
	return launchContainer(ctx, addr)
}

// Close stops the emulator if Start launched it, and waits until it is gone.
func (e *Emulator) Close() error {
	if e.stop == nil {
		return nil
	}
	return e.stop()
}

// Dial opens a plain-text connection to the emulator at addr.
func Dial(addr string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1.3, MaxDelay: time.Second},
			MinConnectTimeout: reachTimeout,
		}))
}

func attach(ctx context.Context, host string) (*Emulator, error) {
	for _, scheme := range []string{"http://", "https://", "passthrough:///"} {
		host = strings.TrimPrefix(host, scheme)
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if err := awaitReady(ctx, host); err != nil {
		return nil, fmt.Errorf("no Spanner emulator answers at %s=%q; start it or unset the variable: %w", hostVariable, host, err)
	}
	return &Emulator{Addr: host}, nil
}

// awaitReady makes a real call, because Docker accepts connections to a
// published port before anything listens behind it.
func awaitReady(ctx context.Context, addr string) error {
	conn, err := Dial(addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = instancepb.NewInstanceAdminClient(conn).ListInstanceConfigs(ctx,
		&instancepb.ListInstanceConfigsRequest{Parent: "projects/spandrel"}, grpc.WaitForReady(true))
	return err
}

func freeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

func findBinary() (string, bool) {
	if path, err := exec.LookPath(binaryName); err == nil {
		return path, true
	}
	gcloud, err := exec.LookPath("gcloud")
	if err != nil {
		return "", false
	}
	if gcloud, err = filepath.EvalSymlinks(gcloud); err != nil {
		return "", false
	}
	path, err := exec.LookPath(filepath.Join(filepath.Dir(gcloud), "cloud_spanner_emulator", binaryName))
	return path, err == nil
}

// launchContainer creates the container before it starts it, so that a long
// pull can be cancelled and the watchdog always has something to remove.
func launchContainer(ctx context.Context, addr string) (*Emulator, error) {
	const port = 9010
	name := "spandrel-emulator-" + uuid.New().String()
	out, err := exec.CommandContext(ctx, "docker", "create", "--rm", "--name", name,
		"--publish", addr+":"+strconv.Itoa(port), "--entrypoint", "./"+binaryName,
		image, "--host_port", "0.0.0.0:"+strconv.Itoa(port), abortFlag).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("creating a container from %s: %w: %s", image, err, out)
	}
	return launch(ctx, addr, exec.Command("docker", "start", "--attach", name),
		func(int) []string { return []string{"docker", "rm", "--force", name} })
}

// launch runs cmd and waits until it serves addr. stopCommand gives the
// command line that ends it.
func launch(ctx context.Context, addr string, cmd *exec.Cmd, stopCommand func(pid int) []string) (*Emulator, error) {
	p, err := startProcess(cmd, stopCommand)
	if err != nil {
		return nil, fmt.Errorf("starting the Spanner emulator: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer p.onExit(func() { fail(errors.New("it exited")) })()

	if err := awaitReady(ctx, addr); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		err = fmt.Errorf("starting the Spanner emulator %s: %w; its output: %q", cmd.Path, err, p.output())
		return nil, errors.Join(err, p.stop())
	}
	return &Emulator{Addr: addr, stop: sync.OnceValue(p.stop)}, nil
}
