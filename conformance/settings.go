package conformance

import (
	"bytes"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
)

// The rules use a setting that has no effect, and compare with the DSN's value.
const showName = "SHOW application_name"

var settingRules = []rule{
	{"SET lasts until RESET, on its own connection", func(c *check) {
		conn, initial := c.conn(), c.text(c.query(showName))
		for _, undo := range []string{"RESET application_name", "RESET ALL", "SET application_name TO DEFAULT"} {
			conn.exec("SET application_name = 'changed'")
			conn.returns("changed", showName)
			c.returns(initial, showName)
			conn.exec(undo)
			conn.returns(initial, showName)
		}
	}},
	{"SET LOCAL lasts until the transaction ends", func(c *check) {
		conn := c.conn()
		conn.exec("SET application_name = 'outer'")
		in, tx := conn.begin(nil)
		in.exec("SET LOCAL application_name = 'inner'")
		in.returns("inner", showName)
		c.must(tx.Commit())
		conn.returns("outer", showName)
	}},
	{"With overrides SET for its calls", func(c *check) {
		conn := c.conn()
		conn.exec("SET transaction_read_only = true")
		c.refused(conn.try(insertItem, 1), errmap.ErrTransactionState)
		conn.with(spandrel.Set("transaction_read_only", "false")).insert(2)
		c.refused(conn.try(insertItem, 3), errmap.ErrTransactionState)
		c.holds("2")
	}},
	{"a bad setting is refused by name", func(c *check) {
		c.refused(c.try("SET statement_timeout = 'soon'"), errmap.ErrInvalid, "statement_timeout")
		c.refused(c.try("SET statement_timeot = '1s'"), errmap.ErrNotFound, "statement_timeout")
		c.refused(c.try("SHOW absent"), errmap.ErrNotFound, "absent")
	}},
	{"SET through the pool does not reach its next user", func(c *check) {
		pool, _ := c.singlePool()
		pool.exec("SET transaction_read_only = true")
		pool.insert(1)
	}},
	{"BEGIN or START BATCH through the pool ends there, with a warning", func(c *check) {
		pool, log := c.singlePool()
		for id, tc := range []struct {
			open, end string
			kind      error
		}{
			{"BEGIN", "COMMIT", errmap.ErrTransactionState},
			{"BEGIN", "ROLLBACK", errmap.ErrTransactionState},
			{"START BATCH DML", "RUN BATCH", errmap.ErrPrecondition},
			{"START BATCH DDL", "RUN BATCH", errmap.ErrPrecondition},
		} {
			pool.exec(tc.open)
			pool.insert(id)
			c.refused(pool.try(tc.end), tc.kind, "BeginTx", "db.Conn")
		}
		c.holds("0, 1, 2, 3")
		c.must(pool.on.(*sql.DB).Close()) // Nothing writes to the log after this.
		c.equal("warnings", strings.Count(log.String(), "returned to the pool"), 4)
	}},
	{"a misspelled key fails at Open, with the right spelling", func(c *check) {
		if err := c.openError("num_chanels=2"); !strings.Contains(err.Error(), "num_channels") {
			c.Errorf("the error suggests nothing: %v", err)
		}
	}},
	{"a secret in the DSN is in no error, String or SHOW", func(c *check) {
		const secret = "hunter2"
		for _, key := range []string{"credentials", "credentials_json", "client_cert_key"} {
			if err := c.openError(key + "=" + secret + "&num_channels=many"); strings.Contains(err.Error(), secret) {
				c.Errorf("the error shows %s: %v", key, err)
			}
			c.refused(c.row("SHOW "+key).Err(), errmap.ErrInvalid, "secret")
		}
		config := c.config()
		if config.CredentialsFile = secret; strings.Contains(fmt.Sprintf("%s %+v %#v", config, &config, config), secret) {
			c.Error("a printed Config shows the credentials")
		}
	}},
	{"SET cannot change the credentials or the endpoint", func(c *check) {
		for _, key := range []string{"credentials", "credentials_json", "endpoint", "use_plain_text", "database_role"} {
			err := c.try("SET " + key + " = 'hunter2'")
			if c.refused(err, errmap.ErrInvalid, key); strings.Contains(err.Error(), "hunter2") {
				c.Errorf("the error shows the value: %v", err)
			}
		}
	}},
}

func (c *check) config() dsn.Config {
	c.Helper()
	config, err := dsn.Parse(c.dsn)
	c.must(err)
	return config
}

// openError returns the error of a DSN with these parameters. Open does no I/O.
func (c *check) openError(parameters string) error {
	c.Helper()
	db, err := sql.Open(c.driverName, "projects/p/instances/i/databases/d?"+parameters)
	if err == nil {
		c.must(db.Close())
		c.Fatalf("Open takes %s", parameters)
	}
	return err
}

// singlePool returns a check on a pool whose users all get the same connection,
// and its log. A connector is the one way to a log without changing slog's default.
func (c *check) singlePool() (*check, *bytes.Buffer) {
	c.Helper()
	log := new(bytes.Buffer)
	connector, err := spandrel.NewConnector(c.config(), spandrel.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
	c.must(err)
	db := sql.OpenDB(connector)
	c.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	return c.through(db), log
}
