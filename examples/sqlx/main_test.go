package main

import (
	"strings"
	"testing"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

func TestPrintsTheTracks(t *testing.T) {
	const want = "1 Arch [live]\n3 Vault [demo mono]\n"
	for _, args := range [][]string{nil, {spandreltest.NewDatabase(t, dsn.PostgreSQL).DSN()}} {
		var out strings.Builder
		if err := run(t.Context(), &out, args); err != nil || out.String() != want {
			t.Errorf("run(%q) printed %q and returned %v, want %q", args, out.String(), err, want)
		}
	}
}
