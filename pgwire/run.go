package pgwire

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/syntax"
)

// An outcome is the content of CommandComplete.
type outcome struct {
	tag     string
	counted bool
	count   int64
}

// run starts a portal or goes on with it, for up to limit rows. If describe is
// set, the client is first told what the rows look like.
func (s *session) run(p *portal, limit int64, describe bool) error {
	if err := s.checkUsable(&p.action); err != nil {
		return err
	}
	if c, ok := p.command.(*syntax.Execute); ok {
		if err := s.resolve(p, c); err != nil {
			return err
		}
	}
	rows := p.returnsRows()
	if describe && !rows && !s.ahead.simple {
		s.link.send(&pgproto3.NoData{})
	}
	switch {
	case p.Statement == nil:
		s.link.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case p.started && p.rows == nil:
		return pgerr.New(pgerr.WrongState, "the portal has already run")
	case s.canWait(p):
		p.started = true
		return s.wait(p)
	}
	if err := s.settle(false); err != nil {
		return err
	}
	if fetch, ok := p.command.(*syntax.Fetch); ok {
		p.started = true
		return s.fetch(p, fetch, describe)
	}

	var result outcome
	if result.tag, result.counted = p.tag(); !p.started {
		p.started = true
		if err := s.start(p, &result); err != nil {
			return err
		}
	}
	if !rows {
		if s.tx.block == none && s.changes(&p.action) {
			s.tx.kept = keptWrites
		}
		return s.complete(result)
	}
	err := s.checkColumns(p, p.rows.Columns())
	if err == nil && describe {
		err = s.describeRows(p.rows.Columns(), p.formats)
	}
	if err == nil {
		result.count, err = s.sendRows(p, limit, p.formats)
	}
	switch {
	case err != nil:
		return err
	case !p.drained:
		s.link.send(&pgproto3.PortalSuspended{})
		return nil
	}
	return s.complete(result)
}

// changes reports whether a statement that has just run changed the database.
func (s *session) changes(a *action) bool {
	switch c := a.command.(type) {
	case *syntax.Copy:
		return c.From
	case *syntax.Truncate:
		return true
	}
	return a.op() == sqltext.OpRunBatch || a.Kind == sqltext.DML && a.command == nil && !s.conn.InBatch()
}

// complete commits an implicit transaction before it reports its last
// statement as done, so that a client never sees both a tag and an error.
func (s *session) complete(result outcome) error {
	if s.tx.block == implicit && s.last() {
		if err := s.endTransaction(true); err != nil {
			return err
		}
	}
	s.link.out = appendComplete(s.link.out, result.tag, result.counted, result.count)
	return nil
}

// start runs a statement, and leaves its rows in p or its account in result.
func (s *session) start(p *portal, result *outcome) (err error) {
	if err := s.enter(&p.action); err != nil {
		return err
	}
	switch {
	case p.command != nil:
		return s.runCommand(p, result)
	case p.catalog != nil:
		rows, err := p.catalog.Rows(s.ctx, schemaSource{s}, s.user)
		p.rows = textRows(p.catalog.Names, rows...)
		return err
	}
	switch p.op() {
	case sqltext.OpShow:
		p.rows, err = s.show(&p.action)
		return err
	case sqltext.OpSet, sqltext.OpReset, sqltext.OpSetTransaction:
		return s.set(p.Statement)
	case sqltext.OpBegin:
		return s.begin(p.Statement)
	case sqltext.OpCommit, sqltext.OpRollback:
		result.tag, err = s.end(p.op() == sqltext.OpCommit)
		return err
	case sqltext.OpSavepoint, sqltext.OpRelease, sqltext.OpRollbackTo:
		return s.savepoint(p.Statement)
	case sqltext.OpCreateDatabase, sqltext.OpDropDatabase:
		return pgerr.New(pgerr.Unsupported, "%s DATABASE is not supported: this server serves one database", p.Verb)
	}
	done, err := s.conn.Execute(s.ctx, p.call())
	switch {
	case err != nil:
	case done.Rows != nil:
		p.rows = done.Rows
		s.tx.stored = p.Returning && s.tx.block == none
	case result.counted && !s.conn.InBatch():
		result.count, err = done.Count()
	}
	return err
}

// call leaves Typed unset, so that the engine converts a declared type that
// Spanner refuses, and notices a plan that another client's DDL has outdated.
func (p *portal) call() engine.Call { return engine.Call{Statement: p.Statement, Args: p.args} }

// runSQL runs a statement of the server's own that returns no rows.
func (s *session) runSQL(sql string) error {
	statement, _, err := s.parseOne(sql)
	if err == nil {
		_, err = s.conn.Execute(s.ctx, engine.Call{Statement: statement})
	}
	return err
}
