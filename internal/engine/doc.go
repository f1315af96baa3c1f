// Package engine is what both front ends share: a connection's state and
// settings, and what each kind of statement does.
//
// A [Database] owns the pools and the statement cache. A [Conn] is only state,
// so making one costs nothing. Conn.Execute runs one statement of any kind:
//
//   - A query outside a transaction is one single-use call.
//   - A write outside a transaction gets one of its own, which is run again
//     after a conflict. Nothing is handed out before it has committed.
//   - Inside a transaction, both go to one txn.Txn, which replays by itself.
//   - DDL goes to package admin, and client statements change only the Conn.
//
// Arguments are sent as their natural types. When Spanner rejects those, or
// would convert them in silence, the statement is planned once and the
// arguments are converted to the types that it needs.
package engine
