// Package spandrel is a database/sql driver for Cloud Spanner, in both of its
// SQL dialects.
//
//	db, err := sql.Open("spandrel", "projects/P/instances/I/databases/D")
//
// Placeholders are ?, @name or, in the PostgreSQL dialect, $1. Arguments are
// converted to the type that the statement needs, and a conversion that would
// change a value is an error. Package [github.com/spandrel/spandrel/dsn]
// describes the connection string.
//
// # Writes happen once
//
// A write ends in one of three ways. A nil error means that it was stored,
// once. An [*errmap.OutcomeUnknownError] means that the commit was sent and no
// answer came in time; its Resolve method finds out. Any other error means that
// it was not stored. Lost replies, lost sessions and overload are handled
// inside the driver.
//
// When Spanner aborts a [sql.Tx], the driver replays it, and fails with
// [errmap.ErrSerialization] only if something that it read has changed.
// [RunTransaction] runs a function again instead, and so survives that too.
//
// # The rest of Spanner
//
// [With] gives calls a staleness, a tag, a priority or any other setting, and
// [Record] reads back timestamps and plans. [Apply] writes mutations and
// [CopyFrom] loads rows in bulk. Batches, savepoints and partitioned work are
// SQL statements, such as START BATCH DML and RUN PARTITIONED QUERY.
//
// # Pools
//
// A sql.DB owns one set of sessions and gRPC channels, so open one for each
// database and keep it. Its connections are only state and cost nothing.
// [NewConnector] adds a logger and telemetry, and [Stats] shows the pools.
package spandrel
