// Package conformance checks spandrel against a real database: the contract of
// database/sql, the driver's statements, and its conversion of values.
//
//	func TestSpanner(t *testing.T) {
//		conformance.Run(t, "spandrel", os.Getenv("SPANNER_DSN"))
//	}
//
// The database may have either dialect and may be in use. The suite creates
// tables whose names start with a random prefix, touches no others, and drops
// them at the end. That takes three schema changes in all.
//
// The driver may be spandrel's own, or one that wraps it, as otelsql does.
package conformance
