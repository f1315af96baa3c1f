package spandreltest_test

import (
	"database/sql"
	"testing"

	_ "github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

// The examples of docs/testing.md are taken from this file.

func newCounter(t *testing.T) (*spandreltest.Database, *sql.DB) {
	database := spandreltest.NewDatabase(t, dsn.GoogleSQL, "CREATE TABLE counters (k INT64, n INT64) PRIMARY KEY (k)")
	db, err := sql.Open("spandrel", database.DSN())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	if _, err := db.ExecContext(t.Context(), "INSERT INTO counters (k, n) VALUES (1, 0)"); err != nil {
		t.Fatal(err)
	}
	return database, db
}

func TestIncrementWhoseReplyIsLostHappensOnce(t *testing.T) {
	ctx := t.Context()
	database, direct := newCounter(t)
	proxy := spandreltest.NewProxy(t, database)
	db, err := sql.Open("spandrel", proxy.DSN())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	lost := proxy.Inject(spandreltest.LoseReply().On("Commit"))
	if _, err := db.ExecContext(ctx, "UPDATE counters SET n = n + 1 WHERE k = 1"); err != nil {
		t.Fatal(err)
	}
	if lost.Count() != 1 {
		t.Error("the fault did not strike")
	}

	var n int
	if err := direct.QueryRowContext(ctx, "SELECT n FROM counters").Scan(&n); err != nil || n != 1 {
		t.Errorf("n is %d with error %v, want 1", n, err)
	}
}
