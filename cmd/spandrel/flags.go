package main

import (
	"cmp"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/pgwire"
)

const (
	passwordVariable = "SPANDREL_PASSWORD"
	socketPrefix     = "/.s.PGSQL."
)

// serveOptions are the arguments of serve, checked.
type serveOptions struct {
	server   pgwire.Config
	listen   net.Addr
	http     string
	emulator bool
	drain    time.Duration
}

func parseServe(args []string, stdout io.Writer) (*serveOptions, error) {
	o, flags := new(serveOptions), flag.NewFlagSet("serve", flag.ContinueOnError)
	listen := flags.String("listen", "127.0.0.1:5432", "`address` for clients, or the path of a Unix socket; beyond loopback it needs TLS and a password")
	flags.BoolVar(&o.emulator, "emulator", false, "start an emulator, or use the one in SPANNER_EMULATOR_HOST, and create the database on it")
	flags.StringVar(&o.http, "http", "", "`address` at which to serve /readyz and /metrics")
	cert := flags.String("tls-cert", "", "PEM `file` of the server's certificate chain")
	key := flags.String("tls-key", "", "PEM `file` of its private key")
	passwordFile := flags.String("password-file", "", "`file` that holds the clients' password (default $"+passwordVariable+")")
	flags.IntVar(&o.server.MaxConnections, "max-connections", 0, "most clients at once (default 2000)")
	flags.IntVar(&o.server.MaxMessageSize, "max-message-size", 0, "most `bytes` in a client's message or a row of COPY data (default 64 MiB)")
	flags.IntVar(&o.server.MaxStatements, "max-statements", 0, "most prepared statements of one client (default 10000)")
	flags.DurationVar(&o.server.StartupTimeout, "startup-timeout", 0, "time that a client has to log in (default 10s)")
	flags.DurationVar(&o.drain, "drain-timeout", 25*time.Second, "time that open transactions have to end after SIGTERM")
	var named dsn.Config
	flags.StringVar(&named.Project, "p", "", "`project`, in place of a DSN")
	flags.StringVar(&named.Instance, "i", "", "`instance`, in place of a DSN")
	flags.StringVar(&named.Database, "d", "", "`database` id or full path, in place of a DSN")
	port := flags.Int("s", -1, "`port`, in place of that of --listen")
	flags.Lookup("s").DefValue = "0" // so that the help shows no default

	text, err := parseFlags(flags, "Serves a Spanner database of the PostgreSQL dialect to PostgreSQL clients.", args, stdout)
	if err != nil {
		return nil, err
	}
	if o.server.Database, err = chooseDatabase(text, named, o.emulator); err != nil {
		return nil, err
	}
	if o.listen, err = resolve(*listen, *port); err != nil {
		return nil, misuse("bad address for clients: %w", err)
	}
	if o.server.Password, err = readPassword(*passwordFile); err != nil {
		return nil, err
	}
	if (*cert == "") != (*key == "") {
		return nil, misuse("--tls-cert and --tls-key go together")
	} else if *cert != "" {
		pair, err := tls.LoadX509KeyPair(*cert, *key)
		if err != nil {
			return nil, fmt.Errorf("loading --tls-cert and --tls-key: %w", err)
		}
		o.server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	if err := o.server.Allows(o.listen); err != nil {
		return nil, misuse("%w: give --tls-cert, --tls-key, and --password-file or %s", err, passwordVariable)
	}
	return o, nil
}

// chooseDatabase takes the DSN, or PGAdapter's flags, or the emulator's defaults.
func chooseDatabase(text string, named dsn.Config, emulator bool) (dsn.Config, error) {
	byFlags := named.Project+named.Instance+named.Database != ""
	switch {
	case byFlags && text != "":
		return named, misuse("give a DSN or -p, -i and -d, not both")
	case strings.Contains(named.Database, "/"):
		return parseDSN(named.Database)
	case text != "" || !byFlags && !emulator:
		return parseDSN(text)
	case emulator:
		named.Project, named.Instance, named.Database = cmp.Or(named.Project, "local"), cmp.Or(named.Instance, "local"), cmp.Or(named.Database, "local")
	case named.Project == "" || named.Instance == "" || named.Database == "":
		return named, misuse("-p, -i and -d go together, because a server serves one database")
	}
	if err := named.Validate(); err != nil {
		return named, usageError{err}
	}
	return named, nil
}

// resolve settles the address before it is judged, so that a name cannot change in between.
func resolve(address string, port int) (net.Addr, error) {
	if strings.Contains(address, "/") && port < 0 {
		if !strings.Contains(address, socketPrefix) {
			return nil, fmt.Errorf("clients look for a Unix socket at FOLDER%sPORT", socketPrefix)
		}
		return net.ResolveUnixAddr("unix", address)
	}
	if port >= 0 {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		address = net.JoinHostPort(host, strconv.Itoa(port))
	}
	return net.ResolveTCPAddr("tcp", address)
}

func readPassword(file string) (string, error) {
	if file == "" {
		return os.Getenv(passwordVariable), nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("reading --password-file: %w", err)
	}
	password := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	if password == "" || strings.ContainsAny(password, "\r\n") {
		return "", fmt.Errorf("the password file %s must hold one line that is not empty", file)
	}
	return password, nil
}
