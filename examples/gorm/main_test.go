package main

import (
	"strings"
	"testing"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

func TestPrintsTheSingers(t *testing.T) {
	const want = "Alto, 3 plays\n  Arches [folk]\n  Beams [folk jazz]\nBass, 5 plays\n"
	for _, args := range [][]string{nil, {spandreltest.NewDatabase(t, dsn.PostgreSQL).DSN()}} {
		var out strings.Builder
		if err := run(t.Context(), &out, args); err != nil || out.String() != want {
			t.Errorf("run(%q) printed %q and returned %v, want %q", args, out.String(), err, want)
		}
	}
}
