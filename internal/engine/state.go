package engine

import (
	"context"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
)

// state is a connection's settings. What it points to is never modified, so a
// copy is a snapshot.
type state struct {
	session *Settings // outlives the transaction
	current *Settings // the same, with SET LOCAL applied
}

// tags wait for the next statement and the next transaction, and apply once.
type tags struct{ statement, transaction string }

// Settings returns the settings in force. They must not be modified.
func (c *Conn) Settings() *Settings { return c.current }

// Restore goes back to what Settings returned earlier. No transaction may be
// open, then or now.
func (c *Conn) Restore(earlier *Settings) { c.state = state{earlier, earlier} }

// Set does what SET and SET LOCAL do.
func (c *Conn) Set(key, text string, local bool) error {
	return c.change(key, local, func(s *Settings) error { return s.Set(key, text) })
}

// reset gives a setting the DSN's value.
func (c *Conn) reset(key string, local bool) error {
	return c.change(key, local, func(s *Settings) error { return s.reset(key, &c.db.settings) })
}

var errTooLate = errmap.New(errmap.ErrTransactionState, "this setting must be made before the transaction's first statement").WithState("25001")

func (c *Conn) change(key string, local bool, option Option) error {
	current, err := c.current.with(option)
	if err != nil {
		return err
	}
	switch key = dsn.Canonical(key); {
	case key == "statement_tag" && current.StatementTag != "":
		c.next.statement = current.StatementTag
		return nil
	case key == "statement_tag":
		c.next.statement = ""
	case key == "transaction_tag" && c.tx != nil:
		local = true
	case key == "transaction_tag":
		if c.next.transaction = current.TransactionTag; current.TransactionTag != "" {
			return nil
		}
	}
	switch {
	case local && c.tx == nil:
		return nil // as in PostgreSQL, it ends with the statement
	case local && c.tx.started && c.db.transactionOptions(current) != c.db.transactionOptions(c.current):
		return errTooLate
	case !local:
		if c.session, err = c.session.with(option); err != nil {
			return err
		}
	}
	c.current = current
	return nil
}

// resetAll gives every setting the DSN's value, except inside the transaction.
func (c *Conn) resetAll() {
	if c.session, c.next = &c.db.settings, (tags{}); c.tx == nil {
		c.current = c.session
	} else {
		c.current = c.tx.within(c.session)
	}
}

// within returns s with the settings that fix the nature of the transaction.
func (tx *transaction) within(s *Settings) *Settings {
	s, from := new(*s), tx.settings
	s.ReadOnly, s.IsolationLevel, s.ReadLockMode, s.Staleness = from.ReadOnly, from.IsolationLevel, from.ReadLockMode, from.Staleness
	s.DisableAbortRetry, s.Rerun, s.Report = from.DisableAbortRetry, from.Rerun, from.Report
	return s
}

// restore takes the settings back to a snapshot, as far as a rollback does.
func (c *Conn) restore(before state) {
	kind := c.db.config.ConnectionState
	if kind == dsn.StateTransactional || kind == dsn.StateDefault && c.db.traits().dialect == dsn.PostgreSQL {
		c.state = before
	}
}

// settingsFor returns the settings of a call.
func (c *Conn) settingsFor(ctx context.Context) (*Settings, error) {
	s := c.current
	if c.next != (tags{}) {
		s = new(*s)
		if c.next.statement != "" {
			s.StatementTag = c.next.statement
		}
		if c.next.transaction != "" {
			s.TransactionTag = c.next.transaction
		}
	}
	return s.with(optionsOf(ctx)...)
}

// takeSettings is settingsFor, and uses up a statement tag that SET gave.
func (c *Conn) takeSettings(ctx context.Context) (*Settings, error) {
	s, err := c.settingsFor(ctx)
	c.next.statement = ""
	return s, err
}
