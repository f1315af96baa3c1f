package pgwire

import (
	"context"

	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
	"github.com/spandrel/spandrel/pgwire/internal/syntax"
)

// runCommand runs a statement that Spanner lacks.
func (s *session) runCommand(p *portal, result *outcome) (err error) {
	*result = outcome{tag: p.Verb}
	switch c := p.command.(type) {
	case *syntax.Copy:
		if result.counted = true; c.From {
			result.count, err = s.copyFrom(c)
		} else {
			result.count, err = s.copyTo(c)
		}
	case *syntax.Truncate:
		result.tag, err = "TRUNCATE TABLE", s.truncate(c.Tables)
	case *syntax.Prepare:
		err = s.prepareCommand(c)
	case *syntax.Deallocate:
		if c.Name == "" {
			result.tag += " ALL"
			s.forgetAll()
		} else if _, err = s.lookUp(c.Name); err == nil {
			s.forget(c.Name)
		}
	case *syntax.Discard:
		if result.tag += " " + c.What; c.What == "ALL" {
			err = s.discardAll()
		}
	case *syntax.Declare:
		result.tag, err = "DECLARE CURSOR", s.declare(c, p.args)
	case *syntax.Close:
		if result.tag += " CURSOR"; c.Name == "" {
			result.tag += " ALL"
			s.closePortals(0)
		} else if _, err = s.portal(c.Name); err == nil {
			s.closePortal(c.Name)
		}
	case *syntax.SetConfig:
		var text string
		if err = s.assign(c.Name, &c.Value, c.Local); err == nil {
			text, err = s.setting(c.Name)
		}
		p.rows, result.counted = textRows([]string{"set_config"}, []string{text}), true
	}
	return err
}

func (s *session) forgetAll() {
	for name := range s.statements {
		s.forget(name)
	}
}

func (s *session) discardAll() error {
	if s.tx.block != none {
		return pgerr.New(pgerr.ActiveTransaction, "DISCARD ALL cannot run inside a transaction block")
	}
	s.closePortals(0)
	s.forgetAll()
	s.conn.Reset()
	return s.restoreInitial("", false)
}

// truncate deletes by mutations if it can, because those have no limit on rows
// and need no order. Inside a transaction later statements must see the effect.
func (s *session) truncate(tables []syntax.Table) error {
	if s.tx.block == none && !s.nonAtomic() {
		var mutations []engine.Mutation
		for _, t := range tables {
			mutations = append(mutations, engine.Mutation{Op: wire.Delete, Table: t.Path(), All: true})
			// A mutation ignores the case of a name, so make sure of the table first.
			if _, err := s.tableColumns(t, nil); err != nil {
				return err
			}
		}
		return s.conn.Apply(s.ctx, mutations)
	}
	for _, t := range tables {
		if err := s.runSQL("DELETE FROM " + t.SQL + " WHERE true"); err != nil {
			return err
		}
	}
	return nil
}

// prepareQuery prepares the statement inside PREPARE, DECLARE or COPY.
func (s *session) prepareQuery(sql string, declared []pgvalue.Input, dml bool) (*statement, error) {
	st, err := s.prepare(sql, declared)
	if err == nil && (st.Statement == nil || st.command != nil || st.Kind != sqltext.Query && (st.Kind != sqltext.DML || !dml)) {
		return nil, pgerr.New(pgerr.Syntax, "syntax error: expected a query, found %s", pgerr.Quote(sql))
	}
	return st, err
}

func (s *session) prepareCommand(c *syntax.Prepare) error {
	st, err := s.prepareQuery(c.SQL, c.Types, true)
	if err != nil {
		return err
	}
	if _, err := s.plan(st, true); err != nil {
		return err
	}
	return s.store(c.Name, st)
}

// resolve turns the portal of an EXECUTE into that of the statement it names.
func (s *session) resolve(p *portal, c *syntax.Execute) error {
	st, err := s.lookUp(c.Name)
	switch {
	case err != nil:
		return err
	case st.command != nil:
		return pgerr.New(pgerr.Unsupported, "EXECUTE cannot run %s", st.Verb)
	case len(c.Args) != len(st.declared):
		return pgerr.New(pgerr.Syntax, "wrong number of parameters for prepared statement %s: expected %d", pgerr.Quote(c.Name), len(st.declared))
	}
	target, err := s.newPortal(st, c.Args, nil)
	if err == nil {
		p.action, p.args, p.size = target.action, target.args, target.size
	}
	return err
}

// open starts a query whose rows the server passes on in another form.
func (s *session) open(sql string, args []value.Arg, dml bool) (*portal, error) {
	st, err := s.prepareQuery(sql, nil, dml)
	switch {
	case err != nil:
		return nil, err
	case len(st.declared) > len(args):
		return nil, pgerr.New(pgerr.NoParameter, "there is no parameter $%d", len(st.declared))
	case !st.returnsRows():
		return nil, pgerr.New(pgerr.Unsupported, "the statement must have a RETURNING clause")
	}
	p := &portal{action: st.action, statement: st, args: args, started: true}
	return p, s.start(p, new(outcome))
}

func (s *session) declare(c *syntax.Declare, args []value.Arg) error {
	if s.tx.block == none {
		return pgerr.New(pgerr.NoTransaction, "DECLARE CURSOR can only be used in transaction blocks")
	}
	p, err := s.open(c.SQL, args, false)
	if err != nil {
		return err
	}
	if c.Binary {
		p.formats = formats{1}
	}
	if err = s.keepPortal(c.Name, p); err != nil {
		p.closeRows()
	}
	return err
}

// fetch runs FETCH or MOVE.
func (s *session) fetch(p *portal, c *syntax.Fetch, describe bool) error {
	cursor, err := s.portal(c.Name)
	if err != nil {
		return err
	} else if cursor.rows == nil {
		return pgerr.New(pgerr.WrongState, "portal %s has not been started", pgerr.Quote(c.Name))
	}
	f, result := p.formats, outcome{tag: p.Verb, counted: true}
	if s.ahead.simple {
		f = cursor.formats
	}
	if c.Move {
		result.count, err = s.eachRow(cursor, c.Count, func([]wire.Cell) error { return nil })
	} else {
		if err = s.checkColumns(p, cursor.rows.Columns()); err == nil && describe {
			err = s.describeRows(cursor.rows.Columns(), f)
		}
		if err == nil {
			result.count, err = s.sendRows(cursor, c.Count, f)
		}
	}
	if err != nil {
		// Its rows have ended, and must not pass for complete after ROLLBACK TO.
		s.closePortal(c.Name)
		return err
	}
	return s.complete(result)
}

// A schemaSource reads the information schema for package catalog.
type schemaSource struct{ *session }

func (s schemaSource) Databases(ctx context.Context) ([]string, error) {
	return s.server.db.Databases(ctx)
}

// Strings runs outside the client's transaction, which may be one that cannot
// read the information schema.
func (s schemaSource) Strings(ctx context.Context, sql string, args ...string) (rows [][]string, err error) {
	call := engine.Call{Typed: true}
	if call.Statement, _, err = s.parseOne(sql); err != nil {
		return nil, err
	}
	for _, arg := range args {
		call.Args = append(call.Args, value.Raw(value.String, wire.Cell{Kind: wire.String, Data: []byte(arg)}))
	}
	result, err := s.conn.Aside(ctx, call)
	if err != nil {
		return nil, err
	}
	p := &portal{rows: result}
	defer p.closeRows()
	_, err = s.eachRow(p, all, func(cells []wire.Cell) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell.Data)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}
