package spandreltest_test

import (
	"strings"
	"testing"

	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/emulator"
	"github.com/spandrel/spandrel/spandreltest"
)

// Google's client starts a goroutine when it is imported.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func dial(t testing.TB, addr string) *grpc.ClientConn {
	t.Helper()
	conn, err := emulator.Dial(addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestDatabaseHasItsDialectAndSchemaUntilTheTestEnds(t *testing.T) {
	admin := databasepb.NewDatabaseAdminClient(dial(t, spandreltest.NewDatabase(t, 0).Addr))
	for _, tt := range []struct {
		dialect dsn.Dialect
		want    string
		ddl     string
	}{
		{dsn.GoogleSQL, "INT64", "CREATE TABLE songs (k INT64) PRIMARY KEY (k)"},
		{dsn.PostgreSQL, "bigint", "CREATE TABLE songs (k bigint PRIMARY KEY)"},
	} {
		var db *spandreltest.Database
		t.Run(tt.want, func(t *testing.T) {
			db = spandreltest.NewDatabase(t, tt.dialect, tt.ddl)
			if want := "spanner://" + db.Addr + "/" + db.Path + "?use_plain_text=true"; db.DSN() != want {
				t.Errorf("DSN = %s, want %s", db.DSN(), want)
			}
			schema, err := admin.GetDatabaseDdl(t.Context(), &databasepb.GetDatabaseDdlRequest{Database: db.Path})
			if err != nil || !strings.Contains(schema.String(), tt.want) {
				t.Errorf("schema = %v, %v", schema, err)
			}
		})
		if _, err := admin.GetDatabase(t.Context(), &databasepb.GetDatabaseRequest{Name: db.Path}); status.Code(err) != codes.NotFound {
			t.Errorf("after the test, GetDatabase = %v, want NotFound", err)
		}
	}
}
