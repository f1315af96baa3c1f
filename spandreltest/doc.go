// Package spandreltest gives tests a Spanner database, and ways to make it fail.
//
// [NewDatabase] creates a fresh database on Google's emulator, which it starts
// when necessary:
//
//	d := spandreltest.NewDatabase(t, dsn.GoogleSQL, "CREATE TABLE t (k INT64, n INT64) PRIMARY KEY (k)")
//	db, err := sql.Open("spandrel", d.DSN())
package spandreltest
