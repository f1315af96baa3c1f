package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/internal/wire"
)

// traits are what a connector asks its database once.
type traits struct {
	dialect   dsn.Dialect
	isolation spannerpb.TransactionOptions_IsolationLevel
}

// Dialect returns the database's dialect. The first call asks for it, and
// after a failure the next one asks again.
func (d *Database) Dialect(ctx context.Context) (dsn.Dialect, error) {
	if known := d.detected.Load(); known != nil {
		return known.dialect, nil
	}
	run, _ := d.detection.Join(d.tasks, d.detect)
	select {
	case <-run.Done:
	case <-ctx.Done():
		return 0, rpc.Ended(ctx, d.Pool().Client().Trouble())
	}
	return d.traits().dialect, run.Err
}

// traits returns the zero value until they have been detected.
func (d *Database) traits() traits {
	if known := d.detected.Load(); known != nil {
		return *known
	}
	return traits{}
}

func (d *Database) detect() error {
	if d.detected.Load() != nil {
		return nil
	}
	limit := d.config.ConnectTimeout
	ctx, cancel := context.WithTimeoutCause(d.tasks.Context(), limit, fmt.Errorf("not connected after %v (connect_timeout)", limit))
	defer cancel()
	found, err := d.ask(ctx)
	if errors.Is(err, context.Canceled) {
		return rpc.ErrClosed
	} else if err != nil {
		return err
	}
	d.tracer.SetDialect(found.dialect)
	d.detected.Store(found)
	return nil
}

const optionsQuery = "SELECT option_name, option_value FROM information_schema.database_options"

func (d *Database) ask(ctx context.Context) (*traits, error) {
	if d.config.AutoConfigEmulator {
		if err := d.admin.ConfigureEmulator(ctx); err != nil {
			return nil, err
		}
	}
	if d.config.Database == "" {
		return &traits{dialect: cmp.Or(d.config.Dialect, dsn.GoogleSQL)}, nil
	}
	options, err := d.lookUp(ctx, nil, wire.Statement{SQL: optionsQuery}, 2)
	if err != nil {
		return nil, err
	}
	found := &traits{dialect: dsn.GoogleSQL}
	for _, option := range options {
		switch name, text := option[0], option[1]; {
		case name == "database_dialect" && text == "POSTGRESQL":
			found.dialect = dsn.PostgreSQL
		case name == "default_transaction_isolation":
			var s dsn.Settings
			if s.Set("isolation_level", text) == nil {
				found.isolation = s.IsolationLevel
			}
		}
	}
	return found, nil
}

// host returns t, or if that is nil a transaction that done ends.
func (d *Database) host(ctx context.Context, t *txn.Txn) (_ *txn.Txn, done func()) {
	if t != nil {
		return t, func() {}
	}
	t = txn.New(&d.env, txn.Options{})
	return t, func() { t.Rollback(ctx) }
}

// lookUp runs a small query of the driver's own beside t, which may be nil,
// and returns its cells as text.
func (d *Database) lookUp(ctx context.Context, t *txn.Txn, s wire.Statement, width int) (rows [][]string, err error) {
	t, done := d.host(ctx, t)
	defer done()
	reader, err := t.Aside(ctx, s)
	if err != nil {
		return nil, err
	}
	if len(reader.Columns().Names) != width {
		return nil, wire.ErrMalformed
	}
	err = eachRow(reader, func(cells []wire.Cell) {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell.Data)
		}
		rows = append(rows, row)
	})
	return rows, err
}

// Ping gets credentials, a session, the dialect and connections side by side,
// and makes sure that Spanner answers.
func (d *Database) Ping(ctx context.Context) (err error) {
	ctx, span := d.tracer.Start(ctx, "PING", "")
	defer func() { span.End(err) }()
	switch {
	case d.detected.Load() != nil && d.config.Database != "":
		_, err = d.lookUp(ctx, nil, wire.Statement{SQL: "SELECT 1"}, 1)
	default:
		// Asking for the dialect sets all the rest in motion.
		_, err = d.Dialect(ctx)
	}
	if err != nil {
		return err
	}
	return d.Pool().Warm(ctx)
}
