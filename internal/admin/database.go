package admin

import (
	"context"
	"errors"
	"path"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// create makes a call that starts an operation under parent, and waits for it.
func (c *Client) create(ctx context.Context, what, method, parent string, request proto.Message) error {
	op := new(longrunningpb.Operation)
	call := c.pool.Client().Call(rpc.Method{Name: method})
	err := call.Invoke(ctx, c.router("parent", parent), request, op)
	if err != nil && !call.Doubt {
		return err
	}
	if err == nil {
		if op, err = c.await(ctx, op); err == nil {
			return failure(op)
		}
	}
	return errmap.Unknown("creation of the "+what, err, nil)
}

// CreateDatabase creates a database in the instance. The statements, which
// GoogleSQL alone allows, are applied with it.
func (c *Client) CreateDatabase(ctx context.Context, name string, dialect dsn.Dialect, statements []string) error {
	request := &databasepb.CreateDatabaseRequest{
		Parent:          c.config.InstancePath(),
		DatabaseDialect: databasepb.DatabaseDialect_GOOGLE_STANDARD_SQL,
		ExtraStatements: statements,
	}
	if dialect == dsn.PostgreSQL {
		request.DatabaseDialect = databasepb.DatabaseDialect_POSTGRESQL
	} else {
		dialect = dsn.GoogleSQL
	}
	request.CreateStatement = "CREATE DATABASE " + sqltext.QuoteName(name, dialect)
	return c.create(ctx, "database", databasepb.DatabaseAdmin_CreateDatabase_FullMethodName, request.Parent, request)
}

// DropDatabase drops a database of the instance.
func (c *Client) DropDatabase(ctx context.Context, name string) error {
	request := &databasepb.DropDatabaseRequest{Database: c.config.InstancePath() + "/databases/" + name}
	call := c.pool.Client().Call(rpc.Method{Name: databasepb.DatabaseAdmin_DropDatabase_FullMethodName})
	switch err := call.Invoke(ctx, c.router("database", request.Database), request, new(rpc.Bytes)); {
	case err == nil, call.Doubt && errmap.From(err).Code == codes.NotFound:
		return nil
	case call.Doubt:
		return errmap.Unknown("dropping of the database", err, nil)
	default:
		return err
	}
}

// Databases lists the names of the instance's databases.
func (c *Client) Databases(ctx context.Context) (names []string, err error) {
	request := &databasepb.ListDatabasesRequest{Parent: c.config.InstancePath()}
	method := rpc.Method{Name: databasepb.DatabaseAdmin_ListDatabases_FullMethodName}
	for {
		var page databasepb.ListDatabasesResponse
		if err := c.pool.Client().Invoke(ctx, c.router("parent", request.Parent), method, request, &page); err != nil {
			return nil, err
		}
		for _, database := range page.GetDatabases() {
			names = append(names, path.Base(database.GetName()))
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return names, nil
		}
	}
}

// ConfigureEmulator creates the instance and the database unless they exist.
// Only an emulator has the instance configuration that it names.
func (c *Client) ConfigureEmulator(ctx context.Context) error {
	project := "projects/" + c.config.Project
	err := c.create(ctx, "instance", instancepb.InstanceAdmin_CreateInstance_FullMethodName, project, &instancepb.CreateInstanceRequest{
		Parent:     project,
		InstanceId: c.config.Instance,
		Instance:   &instancepb.Instance{Config: project + "/instanceConfigs/emulator-config", DisplayName: c.config.Instance, NodeCount: 1},
	})
	if err = unlessExists(err); err != nil || c.config.Database == "" {
		return err
	}
	return unlessExists(c.CreateDatabase(ctx, c.config.Database, c.config.Dialect, nil))
}

// unlessExists also turns "outcome unknown" into its cause: the caller's own
// statement has not been sent yet.
func unlessExists(err error) error {
	if unknown, ok := errors.AsType[*errmap.OutcomeUnknownError](err); ok {
		err = unknown.Cause
	}
	if errors.Is(err, errmap.ErrAlreadyExists) {
		return nil
	}
	return err
}
