package pgwire

import (
	"slices"
	"strings"

	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/pgwire/internal/catalog"
	"github.com/spandrel/spandrel/pgwire/internal/params"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
	"github.com/spandrel/spandrel/pgwire/internal/syntax"
)

// version is the answer to version(). Clients read the release from its start.
const version = "PostgreSQL " + params.Version + " (spandrel on Cloud Spanner)"

// An action is what a statement does. It is empty if it has no Statement.
type action struct {
	*engine.Statement
	// At most one of these is set. If none is, the engine runs the Statement.
	command syntax.Command
	catalog *catalog.Query
	// source is the statement as written, if the rewritten one holds the value of a setting.
	source *engine.Statement
}

// A statement is a prepared statement.
type statement struct {
	action
	size int
	// declared has an entry for each parameter, which is zero where the client named no type.
	declared []pgvalue.Input
	// inputs is declared with the gaps filled, once Spanner has been asked.
	inputs []pgvalue.Input
	// told says that the client has been given inputs and columns, and relies on them.
	told    bool
	columns *stream.Columns
}

// interpret finds out who runs a statement, and in what form.
func (s *session) interpret(parsed *engine.Statement, declared []pgvalue.Input) (a action, err error) {
	a.Statement = parsed
	if !parsed.Partitioned {
		if a.command, err = syntax.Parse(parsed.Statement); a.command != nil || parsed.Kind == sqltext.Client {
			return a, err
		}
		if parsed.Kind != sqltext.DDL && catalog.Concerns(parsed.SQL) {
			if a, err = s.rewrite(parsed); err != nil || a.catalog != nil {
				return a, err
			}
		}
	}
	a.Statement, err = s.fixLiterals(a.Statement, declared)
	return a, err
}

// rewrite deals with a statement that asks about the server or its catalog.
func (s *session) rewrite(parsed *engine.Statement) (a action, err error) {
	a.Statement = parsed
	if a.catalog = catalog.Recognize(parsed.SQL); a.catalog != nil {
		return a, nil
	}
	var source *engine.Statement
	sql, err := catalog.Rewrite(parsed.SQL, &catalog.Session{
		User: s.user, Database: s.server.config.Database.Database, Version: version, PID: s.pid,
		Zone: s.settings.current.Style.Zone, MaxSize: s.server.config.MaxMessageSize,
		Setting: func(name string) (string, error) {
			source = parsed
			return s.setting(name)
		},
	})
	if a.source = source; err == nil && sql != parsed.SQL {
		a.Statement, _, err = s.parseOne(sql)
	}
	return a, err
}

// parseOne parses at most one statement, and counts its parameters.
func (s *session) parseOne(sql string) (_ *engine.Statement, parameters int, err error) {
	script, err := s.server.db.ParseNative(s.ctx, sql)
	switch {
	case err != nil || len(script.Statements) == 0:
		return nil, 0, err
	case len(script.Statements) > 1:
		return nil, 0, pgerr.New(pgerr.Syntax, "cannot insert multiple commands into a prepared statement")
	}
	return script.Statements[0], len(script.Names), nil
}

// prepare costs no round trip.
func (s *session) prepare(sql string, declared []pgvalue.Input) (*statement, error) {
	if err := pgvalue.CheckText(sql); err != nil {
		return nil, err
	}
	parsed, parameters, err := s.parseOne(sql)
	if err != nil {
		return nil, err
	}
	st := &statement{size: len(sql)}
	if parsed != nil {
		if st.action, err = s.interpret(parsed, declared); err != nil {
			return nil, err
		}
		st.size = max(st.size, len(st.SQL))
	}
	if _, ok := st.command.(*syntax.Prepare); ok {
		parameters = 0 // They are those of the statement inside.
	}
	st.declared = append(declared, make([]pgvalue.Input, max(parameters-len(declared), 0))...)
	if !slices.ContainsFunc(st.declared, isOpen) {
		st.inputs = st.declared
	}
	st.size += 24 * len(st.declared)
	return st, s.checkUsable(&st.action)
}

func isOpen(in pgvalue.Input) bool { return in.Type == nil }

// store keeps a statement under a name.
func (s *session) store(name string, st *statement) error {
	const hint = "Close or DEALLOCATE the statements that you no longer use."
	config, count := &s.server.config, len(s.statements)
	if s.statements[""] != nil {
		count--
	}
	switch st.size += len(name); {
	case name == "":
		st.size = 0
	case s.statements[name] != nil:
		return pgerr.New(pgerr.DuplicateStatement, "prepared statement %s already exists", pgerr.Quote(name))
	case count >= config.MaxStatements:
		return pgerr.New(pgerr.Limit, "a connection may hold %d prepared statements", config.MaxStatements).WithHint(hint)
	case s.storedText+st.size > config.MaxMessageSize:
		return pgerr.New(pgerr.Limit, "a connection may hold %d bytes of prepared statements", config.MaxMessageSize).WithHint(hint)
	}
	s.statements[name] = st
	s.storedText += st.size
	return nil
}

func (s *session) lookUp(name string) (*statement, error) {
	if st := s.statements[name]; st != nil {
		return st, nil
	}
	return nil, pgerr.New(pgerr.NoStatement, "prepared statement %s does not exist", pgerr.Quote(name))
}

func (s *session) forget(name string) {
	if st := s.statements[name]; st != nil {
		s.storedText -= st.size
		delete(s.statements, name)
	}
}

// plan learns the types of the parameters, and returns the result's columns if
// there are any. The answer may come from the engine's cache, unless fresh is set.
func (s *session) plan(st *statement, fresh bool) (*stream.Columns, error) {
	if err := s.settleSchema(); err != nil {
		return nil, err
	}
	declared := make([]*value.Type, len(st.declared))
	for i, in := range st.declared {
		declared[i] = in.Type
	}
	d, err := s.planAction(&st.action, declared, fresh)
	if err != nil || st.told {
		return d.Columns, err
	}
	st.inputs = slices.Clone(st.declared)
	for i, t := range d.Params {
		if t == nil {
			t = value.String // The statement does not use it.
		}
		if isOpen(st.inputs[i]) {
			st.inputs[i] = pgvalue.InputOf(t)
		}
	}
	return d.Columns, nil
}

func (s *session) planAction(a *action, declared []*value.Type, fresh bool) (d engine.Description, err error) {
	d.Params = declared
	switch c := a.command.(type) {
	case nil:
	case *syntax.SetConfig:
		d.Columns = textColumns("set_config")
		return d, nil
	case *syntax.Fetch:
		if p := s.portals[c.Name]; p != nil && p.rows != nil && !c.Move {
			d.Columns = p.rows.Columns()
		}
		return d, nil
	case *syntax.Execute:
		target, err := s.lookUp(c.Name)
		// Only a query or DML can be executed, so this recurs once at most.
		if err == nil && target.command == nil {
			d.Columns, err = s.plan(target, fresh)
		}
		return d, err
	case *syntax.Declare:
		query, err := s.prepare(c.SQL, nil)
		if err == nil && query.command == nil {
			d, err = s.planAction(&query.action, declared, fresh)
		}
		return engine.Description{Params: d.Params}, err
	default:
		return d, nil
	}
	switch {
	case a.Statement == nil:
		return d, nil
	case a.catalog != nil:
		d.Columns = textColumns(a.catalog.Names...)
		return d, nil
	case a.Command.Op == sqltext.OpShow:
		rows, err := s.show(a)
		if err == nil {
			d.Columns = rows.Columns()
		}
		return d, err
	}
	// The engine caches only the plan in which no type is declared. It serves if it agrees.
	open := make([]*value.Type, len(declared))
	if !fresh && !slices.Equal(open, declared) {
		d, err = s.conn.Describe(s.ctx, a.Statement, open, false)
		if err == nil && slices.EqualFunc(declared, d.Params, func(t, planned *value.Type) bool { return t == nil || t == planned }) {
			return d, nil
		}
	}
	return s.conn.Describe(s.ctx, a.Statement, declared, fresh)
}

func (a *action) op() sqltext.Op {
	if a.Statement == nil {
		return 0
	}
	return a.Command.Op
}

// returnsRows is known from the text alone.
func (a *action) returnsRows() bool {
	switch c := a.command.(type) {
	case nil:
		return a.Statement != nil && (a.Kind == sqltext.Query || a.Returning || a.op() == sqltext.OpShow)
	case *syntax.Fetch:
		return !c.Move
	case *syntax.SetConfig:
		return true
	}
	return false
}

// tag returns the command tag, and whether a count follows it.
func (a *action) tag() (tag string, counted bool) {
	switch {
	case a.Kind == sqltext.DDL:
		return syntax.SchemaTag(a.Statement.Statement), false
	case a.Verb == "INSERT":
		return "INSERT 0", true
	case a.Kind == sqltext.DML, a.Verb == "FETCH":
		return a.Verb, true
	case a.Kind == sqltext.Query:
		return "SELECT", true
	}
	switch a.op() {
	case sqltext.OpBegin:
		return strings.Replace(a.Verb, "START", "START TRANSACTION", 1), false
	case sqltext.OpStartBatchDDL, sqltext.OpStartBatchDML, sqltext.OpRunBatch, sqltext.OpAbortBatch:
		return a.Verb + " BATCH", false
	}
	return a.Verb, false
}
