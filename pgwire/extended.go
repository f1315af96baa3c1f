package pgwire

import (
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// all is the row limit of a statement that has none.
const all = math.MaxInt64

// query runs the statements of a simple Query as one implicit transaction.
func (s *session) query(sql string) error {
	s.forget("")
	s.closePortal("")
	if err := pgvalue.CheckText(sql); err != nil {
		return err
	}
	script, err := s.server.db.ParseNative(s.ctx, sql)
	if err != nil {
		return err
	}
	if len(script.Statements) == 0 {
		s.link.send(&pgproto3.EmptyQueryResponse{})
	}
	s.ahead = lookahead{closed: true, simple: true}
	for i, parsed := range script.Statements {
		s.ahead.script = script.Statements[i+1:]
		s.ahead.left = len(s.ahead.script)
		a, err := s.interpret(parsed, nil)
		if err != nil {
			return err
		}
		if len(parsed.Params) > 0 && parsed.Verb != "PREPARE" {
			return pgerr.New(pgerr.NoParameter, "there is no parameter $%d", parsed.Params[0].Arg+1)
		}
		p := &portal{action: a}
		err = s.run(p, all, true)
		if p.closeRows(); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) parse(m *pgproto3.Parse) error {
	// If a waiting statement fails, the client takes this one as skipped.
	if m.Name != "" {
		if err := s.settle(false); err != nil {
			return err
		}
	} else {
		s.forget("")
	}
	declared := make([]pgvalue.Input, len(m.ParameterOIDs))
	for i, oid := range m.ParameterOIDs {
		declared[i] = pgvalue.Declared(oid)
	}
	st, err := s.prepare(m.Query, declared)
	if err == nil {
		err = s.store(m.Name, st)
	}
	if err == nil {
		s.link.send(&pgproto3.ParseComplete{})
	}
	return err
}

// formats are the format codes of a Bind: none, one for all, or one for each.
type formats []int16

func (f formats) binary(i int) bool { return len(f) > 0 && f[min(i, len(f)-1)] == 1 }

func (f formats) check(n int, what string) error {
	if len(f) > 1 && len(f) != n {
		return pgerr.New(pgerr.ProtocolViolation, "bind message has %d formats for %d %s", len(f), n, what)
	}
	if slices.ContainsFunc(f, func(code int16) bool { return code != 0 && code != 1 }) {
		return pgerr.New(pgerr.BadParameter, "unsupported format code")
	}
	return nil
}

func (s *session) bind(m *pgproto3.Bind) error {
	st, err := s.lookUp(m.PreparedStatement)
	if err != nil {
		return err
	}
	if len(m.Parameters) != len(st.declared) {
		return pgerr.New(pgerr.ProtocolViolation, "bind message supplies %d parameters, but prepared statement %s requires %d",
			len(m.Parameters), pgerr.Quote(m.PreparedStatement), len(st.declared))
	}
	if err := formats(m.ParameterFormatCodes).check(len(m.Parameters), "parameters"); err != nil {
		return err
	}
	p, err := s.newPortal(st, m.Parameters, m.ParameterFormatCodes)
	if err != nil {
		return err
	}
	p.formats = m.ResultFormatCodes
	if err := s.keepPortal(m.DestinationPortal, p); err != nil {
		return err
	}
	s.link.send(&pgproto3.BindComplete{})
	return nil
}

// newPortal binds values to the parameters of a statement.
func (s *session) newPortal(st *statement, values [][]byte, f formats) (p *portal, err error) {
	if err := s.checkUsable(&st.action); err != nil {
		return nil, err
	}
	if st.inputs == nil && len(values) > 0 {
		if _, err := s.plan(st, false); err != nil {
			return nil, err
		}
	}
	p = &portal{action: st.action, statement: st, expected: st.columns}
	// A value that does not fit a cached plan may fit today's schema.
	if err = s.decodeAll(p, values, f); err != nil && !st.told && slices.ContainsFunc(st.declared, isOpen) {
		if _, err = s.plan(st, true); err == nil {
			err = s.decodeAll(p, values, f)
		}
	}
	if err == nil && st.source != nil {
		p.action, err = s.interpret(st.source, st.declared)
	}
	return p, err
}

func (s *session) decodeAll(p *portal, values [][]byte, f formats) (err error) {
	p.args, p.size = make([]value.Arg, len(values)), 0
	for i, data := range values {
		if p.args[i], err = s.decode(p.statement.inputs[i], data, f.binary(i), &p.size); err != nil {
			return pgerr.From(err).At("parameter $%d", i+1)
		}
	}
	return nil
}

// decode reads one value of a row, and adds its size to the row's.
func (s *session) decode(in pgvalue.Input, data []byte, binary bool, size *int) (value.Arg, error) {
	s.link.scratch = s.link.scratch[:0]
	arg, err := in.Arg(&s.link.scratch, data, binary, &s.settings.current.Style)
	if *size += len(s.link.scratch); *size > pgvalue.MaxSize {
		return arg, pgvalue.ErrTooLarge()
	}
	return arg, err
}

func (s *session) describe(m *pgproto3.Describe) error {
	if m.ObjectType == 'S' {
		return s.describeStatement(m.Name)
	} else if m.ObjectType != 'P' {
		return pgerr.New(pgerr.ProtocolViolation, "invalid DESCRIBE message subtype %d", m.ObjectType)
	}
	p, err := s.portal(m.Name)
	if err != nil {
		return err
	}
	// The result describes itself, so running the portal saves planning it.
	if len(s.queue) > 0 {
		if next, ok := s.queue[0].(*pgproto3.Execute); ok && next.Portal == m.Name {
			s.queue = s.queue[1:]
			return s.execute(next, true)
		}
	}
	if p.rows != nil {
		p.expected = p.rows.Columns()
	} else if p.expected == nil && (p.returnsRows() || p.command != nil) {
		if p.expected, err = s.plan(p.statement, false); err != nil {
			return err
		}
	}
	return s.describeRows(p.expected, p.formats)
}

func (s *session) describeStatement(name string) error {
	st, err := s.lookUp(name)
	if err == nil {
		err = s.checkUsable(&st.action)
	}
	if err == nil && !st.told {
		// A named statement lasts, so it is worth a round trip to see today's schema.
		st.columns, err = s.plan(st, name != "")
	}
	if err != nil {
		return err
	}
	st.told = true
	oids := make([]uint32, len(st.inputs))
	for i, in := range st.inputs {
		oids[i] = in.OID
	}
	s.link.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	return s.describeRows(st.columns, nil)
}

func (s *session) execute(m *pgproto3.Execute, describe bool) error {
	s.ahead.left--
	p, err := s.portal(m.Portal)
	if err != nil {
		return err
	}
	limit := int64(int32(m.MaxRows))
	if limit <= 0 {
		limit = all
	}
	if err = s.run(p, limit, describe); err != nil {
		s.closePortal(m.Portal)
	}
	return err
}

func (s *session) close(m *pgproto3.Close) error {
	switch {
	case m.ObjectType == 'P':
		s.closePortal(m.Name)
	case m.ObjectType != 'S':
		return pgerr.New(pgerr.ProtocolViolation, "invalid CLOSE message subtype %d", m.ObjectType)
	default:
		if err := s.settle(false); err != nil {
			return err
		}
		s.forget(m.Name)
	}
	s.link.send(&pgproto3.CloseComplete{})
	return nil
}
