package sqltext

import (
	"fmt"
	"slices"
	"strings"
)

var verbs = []struct {
	word string
	kind Kind
}{
	{"SELECT", Query}, {"INSERT", DML}, {"UPDATE", DML}, {"DELETE", DML}, {"WITH", Query},
	{"FROM", Query}, {"VALUES", Query}, {"GRAPH", Query}, {"CALL", Query},
	{"CREATE", DDL}, {"ALTER", DDL}, {"DROP", DDL}, {"RENAME", DDL}, {"GRANT", DDL}, {"REVOKE", DDL}, {"ANALYZE", DDL},
	{"SET", Client}, {"RESET", Client}, {"SHOW", Client}, {"BEGIN", Client}, {"START", Client}, {"COMMIT", Client},
	{"END", Client}, {"ROLLBACK", Client}, {"ABORT", Client}, {"SAVEPOINT", Client}, {"RELEASE", Client}, {"RUN", Client},
}

var runPartitionedQuery = []string{"RUN", "PARTITIONED", "QUERY"}

// A reader classifies one statement in one pass over its tokens.
type reader struct {
	lexer
	native bool

	tokens      int // read so far
	stop        int // where the statement's text ends
	partitioned int // where the text after RUN PARTITIONED QUERY starts, or zero

	started   bool // the place for the verb has passed
	depth     int  // of parentheses
	verbDepth int
	cases     int // CASE expressions open outside parentheses
}

// read consumes a statement and its semicolon. It fills in what s is and
// appends its placeholders to marks.
func (r *reader) read(s *Statement, marks []mark) ([]mark, error) {
	var previous Token
	for {
		t := r.next()
		if t.Kind == 0 || t.punctuation() == ';' {
			r.stop = t.Pos
			return marks, nil
		}
		r.tokens++
		if !r.started && t.Kind != Hint && t.punctuation() != '(' {
			r.start(s, t)
		}
		switch t.Kind {
		case Unterminated:
			return nil, fmt.Errorf("the %s that starts on line %d is never closed", opened(t), line(r.sql, t.Pos))
		case Parameter:
			if s.Kind <= DML && (!r.native || t.Text[0] == '$') {
				if len(marks) == cap(marks) {
					// Counting sigils is far cheaper than growing step by step.
					marks = slices.Grow(marks, max(len(marks), strings.Count(r.sql[t.Pos:], t.Text[:1])))
				}
				marks = append(marks, mark{span: span{t.Pos, t.end()}})
			}
		case Word:
			r.keyword(s, previous, t)
		case Symbol:
			switch t.punctuation() {
			case '(':
				r.depth++
				if s.Kind == Query && previous.isName() {
					r.call(s, previous.Value())
				}
			case ')':
				r.depth--
			}
		}
		previous = t
	}
}

func opened(t Token) string {
	switch c := t.Text[0]; {
	case c == '/':
		return "comment"
	case c == '`', c == '"' && t.pg, strings.HasPrefix(t.Text, "@`"):
		return "quoted name"
	case c == '@':
		return "hint"
	}
	return "string"
}

func (r *reader) start(s *Statement, t Token) {
	if t.Is("RUN") && r.tokens == 1 {
		ahead := r.lexer
		if !slices.ContainsFunc(runPartitionedQuery[1:], func(word string) bool { return !ahead.next().Is(word) }) {
			r.lexer, r.partitioned, r.tokens = ahead, ahead.pos, len(runPartitionedQuery)
			return
		}
	}
	r.started, r.verbDepth = true, r.depth
	if t.Kind == Word && !s.setVerb(t) {
		s.Verb = strings.ToUpper(t.Text)
	}
	if ahead := r.lexer; (s.Verb == "CREATE" || s.Verb == "DROP") && ahead.next().Is("DATABASE") {
		s.Kind = Client
	}
}

func (s *Statement) setVerb(t Token) bool {
	for _, verb := range verbs {
		if t.Is(verb.word) {
			s.Verb, s.Kind = verb.word, verb.kind
			return true
		}
	}
	return false
}

func (r *reader) keyword(s *Statement, previous, t Token) {
	top := r.depth == r.verbDepth
	switch {
	case previous.punctuation() == '.':
		// After a dot even a reserved word is a name.
	case s.Kind == Query && t.Is("UPDATE") && previous.Is("FOR"):
		s.Locking = true
	case !top:
	case s.Verb == "WITH":
		// The name of a common table never follows a parenthesis, so it may be a verb's.
		if previous.punctuation() == ')' && slices.ContainsFunc([]string{"SELECT", "INSERT", "UPDATE", "DELETE"}, t.Is) {
			s.setVerb(t)
			s.Locking = s.Locking && s.Kind == Query
			s.ChangeStream = s.ChangeStream && s.Kind == Query
		}
	case s.Kind != DML:
	case r.pg:
		s.Returning = s.Returning || t.Is("RETURNING")
	case t.Is("CASE"):
		r.cases++
	case t.Is("END"):
		r.cases--
	case t.Is("RETURN") && previous.Is("THEN") && r.cases == 0:
		// RETURN is not reserved: inside CASE it is a column.
		s.Returning = true
	}
}

// call notes what a function means for the query that calls it.
func (r *reader) call(s *Statement, function string) {
	if r.pg {
		s.Locking = s.Locking || strings.EqualFold(function, "nextval")
		s.ChangeStream = s.ChangeStream || hasPrefixFold(function, "read_json_") || hasPrefixFold(function, "read_proto_bytes_")
		return
	}
	s.Locking = s.Locking || strings.EqualFold(function, "GET_NEXT_SEQUENCE_VALUE")
	s.ChangeStream = s.ChangeStream || hasPrefixFold(function, "READ_")
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) > len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}
