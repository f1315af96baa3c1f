package main

import (
	"log/slog"
	"net/http"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/pgwire"
)

func TestReadinessFollowsSpanner(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	spanner := fake.New(t, fake.Dialect(dsn.PostgreSQL))
	config, err := dsn.Parse(spanner.DSN())
	ok(err)
	server, err := pgwire.NewServer(t.Context(), pgwire.Config{Database: config})
	ok(err)
	defer func() { ok(server.Shutdown(t.Context())) }()
	m := new(monitor)
	ok(m.start("127.0.0.1:0", slog.New(slog.DiscardHandler)))
	defer m.close()
	ask := func() string {
		response, err := http.Get("http://" + m.addr.String() + "/readyz")
		ok(err)
		defer response.Body.Close()
		return response.Status
	}
	contains(t, ask(), "503")
	m.ready.Store(server)
	contains(t, ask(), "200")
	spanner.Next("ExecuteStreamingSql", func(*fake.Call) error { return status.Error(codes.PermissionDenied, "no") })
	contains(t, ask(), "503")
	contains(t, ask(), "200")
}
