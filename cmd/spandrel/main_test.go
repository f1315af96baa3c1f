package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/pooladapter"
)

// asCommand makes the test binary run as the command.
const asCommand = "SPANDREL_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Unsetenv(dsnVariable)
	os.Unsetenv(passwordVariable)
	m.Run()
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommands(t *testing.T) {
	postgres, google := fake.New(t, fake.Dialect(dsn.PostgreSQL)), fake.New(t, fake.NoMultiplexing())
	failing := func(h fake.Handler) string {
		s := fake.New(t)
		s.Handle("", h)
		return s.DSN()
	}
	for _, c := range []struct {
		name   string
		args   []string
		status int
		want   []string
	}{
		{"no command", nil, 2, []string{"Usage:"}},
		{"help", []string{"--help"}, 0, []string{"spandrel serve --emulator"}},
		{"help on a command", []string{"serve", "--help"}, 0, []string{"-listen address", "-p project"}},
		{"version", []string{"--version"}, 0, []string{"spandrel ", "go1."}},
		{"an unknown command", []string{"start"}, 2, []string{"serve, check or sessions"}},
		{"an unknown flag", []string{"check", "--nope"}, 2, []string{"-nope"}},
		{"no DSN", []string{"check"}, 2, []string{dsnVariable}},
		{"a mistyped key", []string{"check", postgres.DSN() + "&num_chanels=1"}, 2, []string{"did you mean num_channels"}},

		{"check", []string{"check", postgres.DSN(), "--timeout", "1m"}, 0, []string{"dialect    PostgreSQL", "sessions   multiplexed", " of 4 ready", "latency "}},
		{"check of regular sessions", []string{"check", google.DSN()}, 0, []string{"GoogleSQL", "regular, at most 400"}},
		{"check of a missing database", []string{"check", failing(fake.Fail(fake.Error(codes.NotFound, "Database not found: d")))}, 1, []string{"Database not found", "auto_config_emulator"}},
		{"check without permission", []string{"check", failing(fake.Fail(fake.Error(codes.PermissionDenied, "no")))}, 1, []string{"roles/spanner.databaseUser"}},
		{"check without an answer", []string{"check", "--timeout=50ms", failing(fake.Wait(nil))}, 1, []string{"--timeout", "Check the host and port"}},
		{"sessions", []string{"sessions", postgres.DSN()}, 0, []string{"Regular sessions: 0", "cannot list multiplexed"}},

		{"serve of GoogleSQL", []string{"serve", "--listen=127.0.0.1:0", google.DSN()}, 1, []string{"uses GoogleSQL"}},
		{"serve on a port in use", []string{"serve", "--listen", postgres.Addr, postgres.DSN()}, 1, []string{"Another program has that port"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var out strings.Builder
			if status := run(t.Context(), c.args, &out, &out); status != c.status {
				t.Errorf("status %d, want %d:\n%s", status, c.status, &out)
			}
			contains(t, out.String(), c.want...)
		})
	}
}

// TestServeFlags opens no socket.
func TestServeFlags(t *testing.T) {
	const path = "projects/p1/instances/i1/databases/d1"
	for _, c := range []struct{ name, args, want string }{
		{"the default is loopback", path, path + " 127.0.0.1:5432 "},
		{"PGAdapter's flags", "-p p1 -i i1 -d d1 -s 5433", path + " 127.0.0.1:5433 "},
		{"a full path in -d", "-d " + path, path},
		{"the emulator needs no DSN", "--emulator", "databases/local"},
		{"a Unix socket", "--listen /run/.s.PGSQL.5432 " + path, "psql -h /run -p 5432"},
		{"a password file", "--password-file " + writeFile(t, "\uFEFFa secret\r\n") + " " + path, "[a secret]"},

		{"all interfaces", "--listen :5432 " + path, "needs both TLS and a password"},
		{"all interfaces without TLS", "--listen 0.0.0.0:5432 --password-file " + writeFile(t, "x") + " " + path, "needs both TLS and a password"},
		{"an empty password file", "--password-file " + writeFile(t, "\n") + " " + path, "not empty"},
		{"a certificate without its key", "--tls-cert x " + path, "go together"},
		{"no -d", "-p p1 -i i1", "-p, -i and -d go together"},
		{"both a DSN and flags", "-d d1 " + path, "not both"},
		{"a port out of range", "-s 70000 " + path, "invalid port"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o, err := parseServe(strings.Fields(c.args), nil)
			if err != nil {
				contains(t, err.Error(), c.want)
				return
			}
			contains(t, o.server.Database.DatabasePath()+" "+o.listen.String()+" ["+o.server.Password+"] "+psqlLine(o.listen, "d"), c.want)
		})
	}
	contains(t, psqlLine(&net.TCPAddr{IP: net.IPv6unspecified, Port: 1}, "d"), "psql -h localhost -p 1 -d d")
}

func TestSessionsTable(t *testing.T) {
	now := time.Now()
	var out strings.Builder
	err := printSessions(&out, []pooladapter.SessionInfo{
		{Name: "x/sessions/busy", Created: now.Add(-time.Hour), LastUsed: now.Add(-time.Second), Labels: map[string]string{"b": "2", "a": "1"}},
		{Name: "x/sessions/old", Created: now.Add(-time.Hour), LastUsed: now.Add(-10 * time.Minute), Role: "reader"},
	}, now, 5*time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	contains(t, out.String(), `SESSION  CREATED     LAST USED  STATE  ROLE    LABELS
old      1h0m0s ago  10m0s ago  idle   reader  -
busy     1h0m0s ago  1s ago     -      -       a=1,b=2
Regular sessions: 2, of which 1 idle`)
}
