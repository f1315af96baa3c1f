// Package bench measures spandrel beside Google's go-sql-spanner and
// spanner.Client. It is all test files, so that nothing else links them. A plain
// go test runs each case once, at a tiny size, and checks its results. Flags
// turn on the tables, which are printed as Markdown:
//
//	go test ./bench -tags spanner_vtproto -v -run Table -table  # the targets
//	go test ./bench -tags spanner_vtproto -v -run Wide -table   # other inputs, small and large
//	go test ./bench -v -run Load -table                         # memory, crowds and pgwire
//	go test ./bench -v -run Soak -soak 20m -timeout 30m         # on the emulator, with faults
//
// -case picks rows by a regular expression, -time and -rounds say how long each
// driver runs, and -alone leaves out the peers, as a profile needs:
//
//	go test ./bench -v -run Table -table -alone -case '^50,000 rows$' -time 5s -cpuprofile cpu.out
//
// # Method
//
// The server is another process, and sends rows that it encoded ahead of time,
// so this process's CPU time (user and system) is the client's. The drivers take
// turns in each round, and the median round is reported.
//
// Every operation checks what it reads, and the server counts the rows that are
// committed. A warm-up compares every byte; the timed rounds compare long values
// by their length and their ends, so that checking hides little of a difference.
//
// Drivers have their default settings unless a case says otherwise, and all find
// the server through SPANNER_EMULATOR_HOST. That spares Google's clients their
// built-in metrics, and every driver TLS. database/sql keeps an idle connection
// for each caller.
//
// The tag spanner_vtproto changes only queries that set ExperimentalBorrowRows.
// spanner.Client sets it here and go-sql-spanner never does, so one build has the
// first at its fastest and the second as it is by default.
package bench
