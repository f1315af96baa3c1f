package pgwire

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/api/option"

	"github.com/spandrel/spandrel/dsn"
)

// Config says what a Server serves, and to whom. Only Database is required.
type Config struct {
	// Database must be of the PostgreSQL dialect. Its settings are what each
	// client starts with.
	Database dsn.Config
	// ClientOptions are applied after those that Database implies.
	ClientOptions []option.ClientOption

	// Logger receives refusals and faults. Nil means slog.Default.
	Logger *slog.Logger
	// These receive the driver's metrics and traces. Nil turns them off.
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider

	// TLS lets clients encrypt. Beyond loopback they must.
	TLS *tls.Config
	// Password, if set, is asked of every client by SCRAM-SHA-256, whatever its user name.
	Password string

	// MaxConnections is the most clients at once. The default is 2,000.
	MaxConnections int
	// MaxMessageSize bounds, in bytes, a client's message, a row of its COPY
	// data, and the text of all its prepared statements. The default is 64 MiB.
	MaxMessageSize int
	// MaxStatements is the most prepared statements of one client. The default is 10,000.
	MaxStatements int
	// StartupTimeout is the time that a client has to log in. The default is 10 seconds.
	StartupTimeout time.Duration
}

func (c Config) withDefaults() (Config, error) {
	if min(c.MaxConnections, c.MaxMessageSize, c.MaxStatements) < 0 || c.StartupTimeout < 0 {
		return c, errors.New("pgwire: a limit is negative: use zero for its default")
	}
	if c.Database.Database == "" {
		return c, errors.New("pgwire: the DSN names no database: end its path with /databases/ID")
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.MaxConnections = cmp.Or(c.MaxConnections, 2000)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, 64<<20)
	c.MaxStatements = cmp.Or(c.MaxStatements, 10_000)
	c.StartupTimeout = cmp.Or(c.StartupTimeout, 10*time.Second)
	if c.TLS != nil {
		c.TLS = c.TLS.Clone()
		c.TLS.NextProtos = []string{alpn}
	}
	return c, nil
}

// Allows returns the error with which [Server.Serve] would refuse a listener at
// addr, so that a program can find out before it listens.
func (c Config) Allows(addr net.Addr) error {
	if isLocal(addr) || c.TLS != nil && c.Password != "" {
		return nil
	}
	return fmt.Errorf("other machines can reach %s, so it needs both TLS and a password", addr)
}

func isLocal(addr net.Addr) bool {
	switch addr := addr.(type) {
	case *net.TCPAddr:
		return addr.IP.IsLoopback()
	case *net.UnixAddr:
		return true
	}
	return false
}
