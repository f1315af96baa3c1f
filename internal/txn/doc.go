// Package txn runs one transaction: begin, statements, replay and commit.
//
// A [Txn] lives through attempts. An attempt is one transaction on the server,
// with its id, sequence numbers and precommit token. Spanner ends an attempt by
// aborting it or losing its session. The driver ends one when a write must be
// undone: after ROLLBACK TO, or when a DML statement may or may not have run.
//
// The journal carries the Txn from one attempt to the next. It holds each
// statement, and a hash of what the caller has seen of its result. A replay
// runs them again and goes on only if it sees the same.
//
// No attempt follows one whose Commit may have reached the server, unless the
// server says that it aborted. That rule makes every write happen once.
package txn
