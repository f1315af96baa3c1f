package spandrel_test

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"sync"
	"testing"

	"github.com/spandrel/spandrel/spandreltest"
)

// exampleEmulator runs until the process ends.
var exampleEmulator = sync.OnceValues(func() (*spandreltest.Emulator, error) {
	return spandreltest.StartEmulator(context.Background())
})

// TestMain skips the examples where there is no emulator, as they cannot skip themselves.
func TestMain(m *testing.M) {
	flag.Parse()
	if _, err := exampleEmulator(); errors.Is(err, spandreltest.ErrNoEmulator) && os.Getenv("CI") != "true" {
		log.Print("skipping the examples: ", err)
		if err := flag.Set("test.skip", "^Example"); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}
