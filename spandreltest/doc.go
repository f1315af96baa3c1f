// Package spandreltest gives tests a Spanner database, and ways to make it fail.
//
// [NewDatabase] creates a fresh database on Google's emulator, which it starts
// when necessary:
//
//	d := spandreltest.NewDatabase(t, dsn.GoogleSQL, "CREATE TABLE t (k INT64, n INT64) PRIMARY KEY (k)")
//	db, err := sql.Open("spandrel", d.DSN())
//
// The emulator forgives much that Cloud Spanner does not, and never fails.
// [NewProxy] puts a [Proxy] in front of it that has multiplexed sessions,
// precommit tokens and resume tokens, fails the test if a client breaks the
// protocol, and injects a [Fault] where the test aims it:
//
//	p := spandreltest.NewProxy(t, d)
//	db, err := sql.Open("spandrel", p.DSN())
//	lost := p.Inject(spandreltest.LoseReply().On("Commit"))
//	_, err = db.ExecContext(ctx, "UPDATE t SET n = n + 1 WHERE k = 1")
//	// err is nil, lost.Count() is 1, and n has risen by one.
//
// Nothing here depends on the driver, so the proxy serves any Spanner client.
package spandreltest
