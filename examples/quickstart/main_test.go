package main

import (
	"io"
	"os"
	"testing"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

func TestPrintsTheBalances(t *testing.T) {
	for name, args := range map[string][]string{
		"on its own emulator":      nil,
		"on a PostgreSQL database": {spandreltest.NewDatabase(t, dsn.PostgreSQL).DSN()},
	} {
		t.Run(name, func(t *testing.T) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
			os.Stdout = w
			err = run(t.Context(), args)
			w.Close()
			got, _ := io.ReadAll(r)
			if want := "checking  60\nsavings  120\ntravel   120\n"; err != nil || string(got) != want {
				t.Errorf("run printed %q and returned %v, want %q", got, err, want)
			}
		})
	}
}
