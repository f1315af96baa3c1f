package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/engine"
)

// withDatabase parses a command's arguments, and runs work within its --timeout.
func withDatabase(ctx context.Context, flags *flag.FlagSet, synopsis string, args []string, stdout io.Writer,
	work func(context.Context, *engine.Database) error) error {
	timeout := flags.Duration("timeout", 15*time.Second, "longest wait for Spanner")
	text, err := parseFlags(flags, synopsis, args, stdout)
	if err != nil {
		return err
	} else if *timeout <= 0 {
		return misuse("--timeout must be more than zero")
	}
	config, err := parseDSN(text)
	if err != nil {
		return err
	}
	// A look at the database should not fill a pool of regular sessions.
	config.MinSessions = new(0)
	db, err := engine.Open(config, engine.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("no answer within %s (--timeout)", *timeout))
	defer cancel()
	return work(ctx, db)
}

func check(ctx context.Context, args []string, stdout io.Writer) error {
	const synopsis = "Connects to Spanner, and reports the dialect, sessions, channels and latency."
	return withDatabase(ctx, flag.NewFlagSet("check", flag.ContinueOnError), synopsis, args, stdout, func(ctx context.Context, db *engine.Database) error {
		config := db.Config()
		line := func(name, format string, args ...any) {
			fmt.Fprintf(stdout, "%-10s %s\n", name, fmt.Sprintf(format, args...))
		}
		line("database", "%s", config.DatabasePath())
		line("endpoint", "%s", cmp.Or(config.Endpoint, "Cloud Spanner"))

		// The first ping connects.
		var times [6]time.Duration
		for i := range times {
			start := time.Now()
			if err := db.Ping(ctx); err != nil {
				return err
			}
			times[i] = time.Since(start).Round(10 * time.Microsecond)
		}
		dialect, err := db.Dialect(ctx)
		if err != nil {
			return err
		}
		line("dialect", "%s", map[dsn.Dialect]string{dsn.PostgreSQL: "PostgreSQL", dsn.GoogleSQL: "GoogleSQL, which serve cannot take"}[dialect])

		stats := db.Pool().Stats()
		if stats.UsesMultiplexed {
			line("sessions", "multiplexed")
		} else {
			line("sessions", "regular, at most %d", stats.MaxSessions)
		}
		line("channels", "%d of %d ready", stats.ReadyChannels, stats.Channels)
		queries := times[1:]
		slices.Sort(queries)
		line("connect", "%s", times[0])
		line("latency", "%s (median of %d queries, from %s to %s)", queries[len(queries)/2], len(queries), queries[0], queries[len(queries)-1])
		return nil
	})
}
