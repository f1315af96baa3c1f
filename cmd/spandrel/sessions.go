package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/pooladapter"
)

func sessions(ctx context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("sessions", flag.ContinueOnError)
	idle := flags.Duration("idle", 5*time.Minute, "mark a session as idle after this long unused")
	const synopsis = "Lists the database's regular sessions, whichever program made them."
	return withDatabase(ctx, flags, synopsis, args, stdout, func(ctx context.Context, db *engine.Database) error {
		list, err := db.Pool().Sessions(ctx)
		if err != nil {
			return err
		}
		return printSessions(stdout, list, time.Now(), *idle)
	})
}

// printSessions puts the longest unused first.
func printSessions(stdout io.Writer, list []pooladapter.SessionInfo, now time.Time, idleAfter time.Duration) error {
	slices.SortFunc(list, func(a, b pooladapter.SessionInfo) int {
		return cmp.Or(a.LastUsed.Compare(b.LastUsed), cmp.Compare(a.Name, b.Name))
	})
	ago := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return max(now.Sub(t), 0).Round(time.Second).String() + " ago"
	}
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	if len(list) > 0 {
		fmt.Fprintln(table, "SESSION\tCREATED\tLAST USED\tSTATE\tROLE\tLABELS")
	}
	idle := 0
	for _, s := range list {
		state := "-"
		if !s.LastUsed.IsZero() && now.Sub(s.LastUsed) >= idleAfter {
			state = "idle"
			idle++
		}
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
			labels = append(labels, key+"="+s.Labels[key])
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", path.Base(s.Name), ago(s.Created), ago(s.LastUsed), state,
			cmp.Or(s.Role, "-"), cmp.Or(strings.Join(labels, ","), "-"))
	}
	fmt.Fprintf(table, "Regular sessions: %d, of which %d idle for %s or more.\n", len(list), idle, idleAfter)
	fmt.Fprintln(table, "Spanner cannot list multiplexed sessions, which this driver uses by default.")
	return table.Flush()
}
