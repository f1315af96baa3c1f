package spandrel

import (
	"database/sql"
	"database/sql/driver"

	"github.com/spandrel/spandrel/dsn"
)

// DriverName is the name to give sql.Open.
const DriverName = "spandrel"

func init() { sql.Register(DriverName, Driver{}) }

// Driver is the registered driver, for packages that wrap one.
type Driver struct {
	connector *Connector // set where sql.DB.Driver returned it
}

var _ driver.DriverContext = Driver{}

// OpenConnector parses a DSN. It does no network I/O.
func (Driver) OpenConnector(name string) (driver.Connector, error) {
	connector, err := open(name)
	if err != nil {
		return nil, err
	}
	return connector, nil
}

// Open returns a connection that has sessions and channels of its own.
// database/sql does not call it: its connections share those of one connector.
func (Driver) Open(name string) (driver.Conn, error) {
	connector, err := open(name)
	if err != nil {
		return nil, err
	}
	return &conn{engine: connector.db.Conn(), ownsDatabase: true}, nil
}

func open(name string) (*Connector, error) {
	config, err := dsn.Parse(name)
	if err != nil {
		return nil, err
	}
	return NewConnector(config)
}
