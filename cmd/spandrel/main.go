// Spandrel serves a Spanner database to PostgreSQL clients, and checks a
// connection to Spanner. Run "spandrel --help" for its commands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spandrel/spandrel/dsn"
)

const usage = `spandrel connects PostgreSQL clients to Cloud Spanner.

Usage:
  spandrel serve [flags] DSN     serve a database of the PostgreSQL dialect
  spandrel serve --emulator      serve a fresh database on a local emulator
  spandrel check DSN             connect, and report what works or what to fix
  spandrel sessions DSN          list the database's regular sessions
  spandrel --version

A DSN looks like projects/P/instances/I/databases/D. If none is given, it is
read from ` + dsnVariable + `. Run "spandrel COMMAND --help" for a command's flags.
`

const dsnVariable = "SPANDREL_DSN"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// A usageError is a mistake on the command line.
type usageError struct{ error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// run returns the exit status: 1 for a failure, and 2 for a mistake in args.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		fmt.Fprint(stderr, usage)
		return 2
	}
	var err error
	switch name, rest := args[0], args[1:]; name {
	case "serve":
		err = serve(ctx, rest, stdout, stderr)
	case "check":
		err = check(ctx, rest, stdout)
	case "sessions":
		err = sessions(ctx, rest, stdout)
	case "help", "--help", "-help", "-h":
		fmt.Fprint(stdout, usage)
	case "version", "--version", "-version":
		fmt.Fprintln(stdout, "spandrel", version())
	default:
		// The word may be a DSN, which can hold a secret.
		err = misuse("the first argument must be serve, check or sessions")
	}
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	fmt.Fprintln(stderr, "spandrel:", strings.TrimPrefix(err.Error(), "spandrel: "))
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintln(stderr, `Run "spandrel --help" for usage.`)
		return 2
	}
	if fix := advice(err); fix != "" {
		fmt.Fprintln(stderr, fix)
	}
	return 1
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(unknown)"
	}
	return info.Main.Version + " " + info.GoVersion
}

// parseFlags returns the DSN, which may stand among the flags, or "".
func parseFlags(flags *flag.FlagSet, synopsis string, args []string, stdout io.Writer) (string, error) {
	flags.SetOutput(io.Discard)
	var words []string
	for {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			fmt.Fprintf(stdout, "Usage: spandrel %s [flags] DSN\n\n%s\n\nFlags:\n", flags.Name(), synopsis)
			flags.SetOutput(stdout)
			flags.PrintDefaults()
			return "", err
		} else if err != nil {
			return "", usageError{err}
		}
		if flags.NArg() == 0 {
			break
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
	if len(words) > 1 {
		return "", misuse("%s takes one DSN, and got %d arguments", flags.Name(), len(words))
	}
	return strings.Join(words, ""), nil
}

// parseDSN reads a DSN that must name a database.
func parseDSN(text string) (dsn.Config, error) {
	if text == "" {
		text = os.Getenv(dsnVariable)
	}
	if text == "" {
		return dsn.Config{}, misuse("no DSN is given, and %s is not set", dsnVariable)
	}
	config, err := dsn.Parse(text)
	if err != nil {
		return config, usageError{err}
	} else if config.Database == "" {
		return config, misuse("the DSN names no database: end its path with /databases/ID")
	}
	return config, nil
}
