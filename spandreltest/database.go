package spandreltest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/emulator"
)

const (
	project      = "projects/spandreltest"
	adminTimeout = 2 * time.Minute
)

// A Database is a database on the emulator that belongs to one test.
type Database struct {
	// Addr is the emulator's host:port.
	Addr string
	// Path is projects/P/instances/I/databases/D.
	Path string

	dialect dsn.Dialect
}

// DSN returns the data source name of the database. It already has a query
// string, so append further parameters as "&key=value".
func (db *Database) DSN() string { return formatDSN(db.Addr, db.Path) }

func formatDSN(addr, path string) string {
	return "spanner://" + addr + "/" + path + "?use_plain_text=true"
}

// NewDatabase creates a database with the given schema, and drops it when the
// test ends. The zero dialect is GoogleSQL. It is safe in parallel tests.
//
// The first call starts an emulator as [StartEmulator] does, which the whole
// process then shares. If there is none to start, the test is skipped, or
// fails when the environment has CI=true.
func NewDatabase(t testing.TB, dialect dsn.Dialect, ddl ...string) *Database {
	t.Helper()
	e, err := sharedEmulator(nil)
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); errors.Is(err, ErrNoEmulator) && !ci {
		t.Skipf("spandreltest: %v", err)
	}
	var db *Database
	if err == nil {
		db, err = createDatabase(t, e.Addr, dialect, ddl)
	}
	if status.Code(err) == codes.Unavailable {
		if e, err = sharedEmulator(e); err == nil {
			db, err = createDatabase(t, e.Addr, dialect, ddl)
		}
	}
	if err != nil {
		t.Fatalf("spandreltest: %v", err)
	}
	return db
}

// createDatabase gives the database an instance of its own: an instance holds
// only about 100 databases, and other processes may use the same emulator.
func createDatabase(t testing.TB, addr string, dialect dsn.Dialect, ddl []string) (*Database, error) {
	id := "t" + strings.ToLower(rand.Text()[:16])
	instance := project + "/instances/" + id
	db := &Database{Addr: addr, Path: instance + "/databases/" + id, dialect: dialect}

	return db, withAdmin(addr, func(ctx context.Context, conn *grpc.ClientConn) error {
		wait := func(op *longrunningpb.Operation, err error) error {
			for operations := longrunningpb.NewOperationsClient(conn); err == nil && !op.GetDone(); {
				time.Sleep(10 * time.Millisecond)
				op, err = operations.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: op.GetName()})
			}
			if err != nil {
				return err
			}
			return status.ErrorProto(op.GetError())
		}

		if err := wait(instancepb.NewInstanceAdminClient(conn).CreateInstance(ctx, &instancepb.CreateInstanceRequest{
			Parent: project, InstanceId: id,
			Instance: &instancepb.Instance{Config: project + "/instanceConfigs/emulator-config", DisplayName: id, NodeCount: 1},
		})); err != nil {
			return fmt.Errorf("creating an instance on the emulator at %s: %w", addr, err)
		}
		t.Cleanup(func() {
			if err := db.drop(instance); err != nil {
				t.Errorf("spandreltest: dropping %s: %v", db.Path, err)
			}
		})

		admin := databasepb.NewDatabaseAdminClient(conn)
		create := &databasepb.CreateDatabaseRequest{Parent: instance, CreateStatement: "CREATE DATABASE " + id}
		if dialect == dsn.PostgreSQL {
			create.DatabaseDialect = databasepb.DatabaseDialect_POSTGRESQL
		}
		if err := wait(admin.CreateDatabase(ctx, create)); err != nil {
			return fmt.Errorf("creating a database on the emulator at %s: %w", addr, err)
		}
		if len(ddl) == 0 {
			return nil
		}
		if err := wait(admin.UpdateDatabaseDdl(ctx, &databasepb.UpdateDatabaseDdlRequest{Database: db.Path, Statements: ddl})); err != nil {
			return fmt.Errorf("creating the schema: %w", err)
		}
		return nil
	})
}

// drop deletes the instance, and with it every database that the test made there.
func (db *Database) drop(instance string) error {
	return withAdmin(db.Addr, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := instancepb.NewInstanceAdminClient(conn).DeleteInstance(ctx, &instancepb.DeleteInstanceRequest{Name: instance})
		if code := status.Code(err); code == codes.NotFound || code == codes.Unavailable {
			return nil // the test deleted it, or it went with the emulator
		}
		return err
	})
}

// withAdmin lends f a connection. None is kept, as its goroutines would look
// like the test's own leak.
func withAdmin(addr string, f func(context.Context, *grpc.ClientConn) error) error {
	conn, err := emulator.Dial(addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	return f(ctx, conn)
}
