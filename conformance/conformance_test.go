package conformance_test

import (
	"database/sql"
	"os"
	"testing"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/conformance"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

// TestDatabase runs the suite on a database of the user's own.
func TestDatabase(t *testing.T) {
	name := os.Getenv("SPANDREL_CONFORMANCE_DSN")
	if name == "" {
		t.Skip("set SPANDREL_CONFORMANCE_DSN to run the suite on a database of your own")
	}
	conformance.Run(t, spandrel.DriverName, name)
}

func TestEmulator(t *testing.T) {
	for name, dialect := range map[string]dsn.Dialect{"googlesql": dsn.GoogleSQL, "postgresql": dsn.PostgreSQL} {
		for _, tc := range []struct {
			name, driver string
			proxy        bool
		}{
			{"regular", spandrel.DriverName, false},
			{"multiplexed", spandrel.DriverName, true},
			{"wrapped", wrapperName, false},
		} {
			t.Run(name+"/"+tc.name, func(t *testing.T) {
				t.Parallel()
				// The suite has a table of this name too, behind its prefix.
				database := spandreltest.NewDatabase(t, dialect, map[dsn.Dialect]string{
					dsn.GoogleSQL:  "CREATE TABLE items (id INT64) PRIMARY KEY (id)",
					dsn.PostgreSQL: "CREATE TABLE items (id bigint PRIMARY KEY)",
				}[dialect])
				source := database.DSN()
				if tc.proxy {
					source = spandreltest.NewProxy(t, database, spandreltest.NoRecording()).DSN()
				}
				leavesNoTrace(t, source)
				conformance.Run(t, tc.driver, source)
			})
		}
	}
}

// leavesNoTrace puts a row into the user's table, and when the test ends expects
// that row and that table and nothing else.
func leavesNoTrace(t *testing.T, source string) {
	db, err := sql.Open(spandrel.DriverName, source)
	if err == nil {
		_, err = db.ExecContext(t.Context(), "INSERT INTO items (id) VALUES (7)")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer db.Close()
		var tables, sum int
		const count = "SELECT COUNT(*) FROM information_schema.tables WHERE table_type = 'BASE TABLE'"
		if err := db.QueryRow(count).Scan(&tables); err != nil || tables != 1 {
			t.Errorf("%d tables are left, %v; want 1", tables, err)
		}
		if err := db.QueryRow("SELECT SUM(id) FROM items").Scan(&sum); err != nil || sum != 7 {
			t.Errorf("the ids add up to %d, %v; want 7", sum, err)
		}
	})
}
