package conformance_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"

	"github.com/spandrel/spandrel"
)

// wrapperName is a driver that wraps spandrel as tracing libraries do. It hides
// ScanColumn and IsValid, so database/sql reads rows by Next alone.
const wrapperName = "spandrel-wrapped"

func init() { sql.Register(wrapperName, wrapper{}) }

type wrapper struct{ spandrel.Driver }

func (w wrapper) OpenConnector(name string) (driver.Connector, error) {
	inner, err := w.Driver.OpenConnector(name)
	if err != nil {
		return nil, err
	}
	return wrappedConnector{inner, inner.(io.Closer)}, nil
}

type wrappedConnector struct {
	driver.Connector
	io.Closer
}

func (wrappedConnector) Driver() driver.Driver { return wrapper{} }

func (c wrappedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return wrappedConn{inner.(passedConn)}, nil
}

type passedConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
}

type wrappedConn struct{ passedConn }

type passedRows interface {
	driver.RowsNextResultSet
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeScanType
}

func (c wrappedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	inner, err := c.passedConn.QueryContext(ctx, query, args)
	if err != nil {
		return nil, err
	}
	return struct{ passedRows }{inner.(passedRows)}, nil
}
