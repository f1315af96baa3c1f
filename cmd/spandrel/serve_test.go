//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

// TestServe takes a process from its start to SIGTERM.
func TestServe(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	emulator := spandreltest.NewDatabase(t, dsn.PostgreSQL).Addr
	cmd := exec.CommandContext(ctx, os.Args[0], "serve", "--emulator", "-d", fmt.Sprint("db", os.Getpid()), "-s", "0", "--http", "127.0.0.1:0")
	cmd.Env = append(os.Environ(), asCommand+"=1", "SPANNER_EMULATOR_HOST="+emulator, passwordVariable+"=secret")
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	ok(err)
	ok(cmd.Start())
	wait := sync.OnceValue(cmd.Wait)
	defer func() { cancel(); _ = wait() }()
	var banner string
	for lines := bufio.NewScanner(stdout); !strings.Contains(banner, "psql") && lines.Scan(); {
		banner += lines.Text()
	}
	m := regexp.MustCompile(`(http://\S+)/readyz.*psql -h (\S+) -p (\d+) -d (\S+)`).FindStringSubmatch(banner)
	if m == nil {
		t.Fatalf("it printed: %s", banner)
	}
	get := func(path string) string {
		response, err := http.Get(m[1] + path)
		ok(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		ok(err)
		return response.Status + " " + string(body)
	}
	connect := func(password string) (*pgx.Conn, error) {
		return pgx.Connect(ctx, fmt.Sprintf("postgres://me:%s@%s:%s/%s", password, m[2], m[3], m[4]))
	}

	_, err = connect("wrong")
	contains(t, fmt.Sprint(err), "28P01")
	idle, err := connect("secret")
	ok(err)
	busy, err := connect("secret")
	ok(err)
	_, err = busy.Exec(ctx, "create table t (id bigint primary key); begin; insert into t (id) values (1)")
	ok(err)
	contains(t, get("/readyz"), "200 OK")
	contains(t, get("/metrics"), "spandrel_sessions", "go_goroutines")

	ok(cmd.Process.Signal(syscall.SIGTERM))
	_, err = idle.WaitForNotification(ctx)
	contains(t, fmt.Sprint(err), "57P01")
	contains(t, get("/readyz"), "503")
	tag, err := busy.Exec(ctx, "commit")
	ok(err)
	contains(t, tag.String(), "COMMIT")
	ok(wait())
}
