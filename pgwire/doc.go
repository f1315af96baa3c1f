// Package pgwire serves a Spanner database of the PostgreSQL dialect to
// PostgreSQL clients: psql, pgx, lib/pq, node-postgres and the like.
//
//	server, err := pgwire.NewServer(ctx, pgwire.Config{Database: cfg})
//	listener, err := net.Listen("tcp", "127.0.0.1:5432")
//	go server.Serve(listener)
//	defer server.Shutdown(ctx)
//
// All clients share one set of sessions and channels, so an idle client costs a
// goroutine and a small buffer. Transactions run on the same engine as the
// database/sql driver: a write happens once, and one whose outcome cannot be
// learned fails with SQLSTATE 40003.
//
// The server reads a client's messages up to the next Sync before it runs any.
// Knowing what follows saves round trips: a lone query is one call to Spanner, a
// lone write is two, and consecutive writes travel as one batch.
//
// A listener that other machines can reach is refused unless [Config.TLS] and
// [Config.Password] are both set.
package pgwire
