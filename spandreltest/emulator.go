package spandreltest

import (
	"context"
	"sync"

	"github.com/spandrel/spandrel/internal/emulator"
)

// An Emulator is a running Spanner emulator. Its Addr field is its host:port,
// and its Close method stops it unless SPANNER_EMULATOR_HOST named it.
type Emulator = emulator.Emulator

// ErrNoEmulator reports that this machine has no emulator to start. Its text
// says how to get one.
var ErrNoEmulator = emulator.ErrNotFound

// StartEmulator returns an emulator for a program that is not a test: the one
// that SPANNER_EMULATOR_HOST names, or else a new one on a loopback port, run
// from emulator_main (on PATH or in the Cloud SDK) or from Google's Docker
// image. The context bounds the start only. A new emulator runs until Close or
// the end of this process, however that comes.
func StartEmulator(ctx context.Context) (*Emulator, error) { return emulator.Start(ctx) }

// shared is the emulator of this process's tests.
var shared struct {
	sync.Mutex
	emulator *Emulator
	err      error
}

// sharedEmulator starts the shared emulator on first use, and again if it is
// still the one that the caller found dead. Some statements crash the
// emulator, and that should not fail every later test.
func sharedEmulator(dead *Emulator) (*Emulator, error) {
	shared.Lock()
	defer shared.Unlock()
	if shared.err == nil && shared.emulator == dead {
		if dead != nil {
			_ = dead.Close() // only its remains are left
		}
		shared.emulator, shared.err = emulator.Start(context.Background())
	}
	return shared.emulator, shared.err
}
