package pgwire

import (
	"slices"
	"strconv"

	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
	"github.com/spandrel/spandrel/pgwire/internal/syntax"
)

const castHint = "Give the literal its type, as in %[1]s::timestamptz, %[1]s::date or %[1]s::text."

// fixLiterals writes out the dates and timestamps of a statement as the client's
// TimeZone and DateStyle read them. Spanner would read them in the database's
// zone, and month first. As in PostgreSQL, this happens when a statement is parsed.
func (s *session) fixLiterals(parsed *engine.Statement, declared []pgvalue.Input) (*engine.Statement, error) {
	literals := syntax.DateLiterals(parsed.SQL)
	if literals == nil {
		return parsed, nil
	}
	if err := s.typeLiterals(parsed, declared, literals); err != nil {
		return nil, err
	}
	texts := make([]string, len(literals))
	for i, l := range literals {
		if texts[i] = l.Text; syntax.IsDated(l.Type) {
			exact, err := pgvalue.InputOf(l.Type).Exact(l.Value(), &s.settings.current.Style)
			if err != nil {
				return nil, err
			}
			// The space keeps a word such as E from becoming its prefix.
			texts[i] = " '" + exact + "'"
		}
	}
	sql := syntax.Replace(parsed.SQL, literals, func(i int) string { return texts[i] })
	if parsed.Partitioned {
		sql = "RUN PARTITIONED QUERY " + sql
	}
	fixed, _, err := s.parseOne(sql)
	return fixed, err
}

// typeLiterals learns the types that the text does not give, by planning the
// statement with parameters in place of those literals.
func (s *session) typeLiterals(parsed *engine.Statement, declared []pgvalue.Input, literals []syntax.Literal) error {
	first := slices.IndexFunc(literals, func(l syntax.Literal) bool { return l.Type == nil })
	if first < 0 {
		return nil
	}
	example := literals[first].Text
	if parsed.Kind == sqltext.DDL {
		return pgerr.New(pgerr.BadDatetime, "the literal %s may be a timestamp, which Spanner would read in another time zone", pgerr.Quote(literals[first].Value())).
			WithHint(castHint, example)
	}
	if err := s.checkUsable(&action{Statement: parsed}); err != nil {
		return err
	}
	if err := s.settleSchema(); err != nil {
		return err
	}
	err := s.planLiterals(parsed, declared, literals, false)
	if isRefusal(err) {
		// An expression matches its copy in GROUP BY only if they have the same parameters.
		if shared := s.planLiterals(parsed, declared, literals, true); !isRefusal(shared) {
			return shared
		}
		if e := pgerr.From(err); e.State != pgerr.NoTable && e.State != pgerr.NoColumn && e.State != pgerr.Syntax {
			return e.WithHint("If %[1]s is the cause: "+castHint, example)
		}
	}
	return err
}

// isRefusal reports whether err finds fault with a statement's text.
func isRefusal(err error) bool {
	return err != nil && slices.Contains([]pgerr.State{"0A", "22", "42", "54"}, pgerr.From(err).State[:2])
}

// planLiterals gives equal literals one parameter if shared is set.
func (s *session) planLiterals(parsed *engine.Statement, declared []pgvalue.Input, literals []syntax.Literal, shared bool) error {
	count := 0
	for _, p := range parsed.Params {
		count = max(count, p.Arg+1)
	}
	types := make([]*value.Type, count)
	for i, in := range declared[:min(count, len(declared))] {
		types[i] = in.Type
	}
	numbers, byText := make([]int, len(literals)), map[string]int{}
	probe, _, err := s.parseOne(syntax.Replace(parsed.SQL, literals, func(i int) string {
		l := literals[i]
		if l.Type != nil {
			// Spanner might not take it as written. Any value of its type will do.
			if l.Type.Elem != nil {
				return " '{}'"
			}
			return " '2000-01-01'"
		}
		if numbers[i] = byText[l.Text]; numbers[i] == 0 || !shared {
			types = append(types, nil)
			numbers[i], byText[l.Text] = len(types), len(types)
		}
		return " $" + strconv.Itoa(numbers[i]) + " "
	}))
	if err != nil {
		return err
	}
	// A cached plan could be of a column that another client has since replaced.
	d, err := s.conn.Describe(s.ctx, probe, types, true)
	for i, n := range numbers {
		if err == nil && n > 0 {
			literals[i].Type = d.Params[n-1]
		}
	}
	return err
}
