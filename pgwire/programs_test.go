//go:build unix

package pgwire_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// program finds one of PostgreSQL's programs. Without it the test is skipped, or fails in CI.
func program(t testing.TB, name string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	// Debian keeps the server's programs off the PATH.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); ci {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed: it comes with PostgreSQL", name)
	return ""
}

// run runs a client program against s, and returns all that it printed.
func (s *target) run(t testing.TB, input, name string, args ...string) (string, error) {
	t.Helper()
	host, port, _ := net.SplitHostPort(s.addr)
	cmd := exec.CommandContext(t.Context(), program(t, name), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "PGHOST=" + host, "PGPORT=" + port, "PGUSER=postgres", "PGGSSENCMODE=disable", "LC_ALL=C"}
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// startPostgres runs a real server until the test ends.
func startPostgres(t *testing.T) *target {
	t.Helper()
	initdb, postgres := program(t, "initdb"), program(t, "postgres")
	dir := t.TempDir()
	// PostgreSQL refuses to run as root.
	var attributes syscall.SysProcAttr
	if os.Geteuid() == 0 {
		nobody := must(user.Lookup("nobody"))(t)
		uid, gid := must(strconv.Atoi(nobody.Uid))(t), must(strconv.Atoi(nobody.Gid))(t)
		attributes.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		must(0, os.Chmod(filepath.Dir(dir), 0o711))(t)
		must(0, os.Chown(dir, uid, gid))(t)
	}
	setUp := exec.Command(initdb, "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", dir)
	setUp.SysProcAttr, setUp.Dir = &attributes, dir
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}

	l := listen(t)
	s := &target{addr: l.Addr().String()}
	l.Close()
	_, port, _ := net.SplitHostPort(s.addr)
	server := exec.Command(postgres, "-D", dir, "-F", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "TimeZone=UTC")
	server.SysProcAttr, server.Dir = &attributes, dir
	must(0, server.Start())(t)
	t.Cleanup(func() {
		must(0, server.Process.Signal(syscall.SIGINT))(t)
		must(0, server.Wait())(t)
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, s.url(""))
		if err == nil {
			conn.Close(ctx)
			return s
		} else if ctx.Err() != nil {
			t.Fatalf("PostgreSQL did not start: %v", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
