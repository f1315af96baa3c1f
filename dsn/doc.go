// Package dsn reads and writes the connection strings of spandrel.
//
// [Parse] turns any of these into a [Config]:
//
//	spanner:///projects/P/instances/I/databases/D?num_channels=8&statement_timeout=5s
//	spanner://localhost:9010/projects/P/instances/I/databases/D?auto_config_emulator=true
//	projects/P/instances/I/databases/D;minSessions=10;maxSessions=50
//
// A Config holds only what was asked for. [Config.Resolve] adds the defaults
// and the environment, and its result is what the driver runs on.
// [Config.Format] gives a string that parses to the same Config, secrets
// included; [Config.String] is the one to log.
//
// The part of a Config that a connection may change is its [Settings].
// [Settings.Set], [Settings.Reset] and [Config.Show] serve the SQL statements
// of those names. All of this is driven by one table of parameters, so a key
// has the same spellings and values wherever it is written.
package dsn
