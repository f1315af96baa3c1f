package sqltext

import (
	"fmt"
	"strings"

	"github.com/spandrel/spandrel/dsn"
)

// A Script is SQL text of any number of statements, which share one list of arguments.
type Script struct {
	Statements []*Statement
	NumArgs    int
	// Names[i] is the name by which sql.Named binds argument i. In GoogleSQL
	// it is the first spelling, and letter case does not tell names apart.
	Names []string
}

// Kind says which part of Spanner, or of the driver, runs a statement.
type Kind uint8

// The kinds of statement.
const (
	Query Kind = iota
	DML
	DDL
	Client
)

// A Statement is one statement of a Script.
type Statement struct {
	Kind Kind
	// Verb is the first keyword in upper case, or the one after a WITH list.
	Verb string
	// SQL is the text to send: as written apart from placeholders, without the
	// final semicolon. DDL has no comments, which the admin API rejects.
	SQL string
	// Params has each distinct parameter once. DDL has none.
	Params []Param
	// Returning is set for DML with THEN RETURN or RETURNING.
	Returning bool
	// ChangeStream is set for a query that reads a change stream.
	ChangeStream bool
	// Locking is set for a query that needs a read/write transaction.
	Locking bool
	// Command is set for the Client kind.
	Command Command

	dialect dsn.Dialect
}

// A Param ties a parameter of a statement to an argument of its script.
type Param struct {
	Name string // the key on the wire: p1 for $1
	Arg  int
}

// Parse reads a script whose placeholders are ?, @name or, in PostgreSQL, $n.
// Where $n appears, ? is the jsonb operator.
func Parse(sql string, d dsn.Dialect) (*Script, error) { return parse(sql, d, false) }

// ParseNative is Parse for PostgreSQL clients, whose only placeholder is $n.
func ParseNative(sql string, d dsn.Dialect) (*Script, error) {
	return parse(sql, d, d == dsn.PostgreSQL)
}

// A draft is a statement whose parameters are not bound yet: how they bind
// depends on the whole script.
type draft struct {
	statement *Statement // the one that Spanner runs
	outer     *Statement // RUN PARTITIONED QUERY, if any
	span
	marks int // how many of the script's marks are its own
}

type span struct{ start, end int }

func parse(sql string, d dsn.Dialect, native bool) (*Script, error) {
	sql, err := clean(sql, d)
	if err != nil {
		return nil, err
	}
	l := lexer{sql: sql, pg: d == dsn.PostgreSQL}
	script := new(Script)
	drafts, marks := make([]draft, 0, 1), make([]mark, 0, 16)
	for l.pos < len(sql) {
		r := reader{lexer: l, native: native}
		s := &Statement{dialect: d}
		before, start := len(marks), l.skipSpace(l.pos)
		if marks, err = r.read(s, marks); err != nil {
			return nil, err
		}
		l.pos = r.pos
		if r.tokens == 0 {
			continue
		}
		text := span{start, start + len(strings.TrimRight(sql[start:r.stop], " \t\r\n\v\f"))}
		s.SQL = sql[text.start:text.end]
		switch {
		case r.partitioned > 0:
			if s.Kind != Query || r.tokens == len(runPartitionedQuery) {
				return nil, fmt.Errorf("RUN PARTITIONED QUERY on line %d must be followed by a query", line(sql, start))
			}
			text.start = l.skipSpace(r.partitioned)
			outer := &Statement{Kind: Client, Verb: "RUN", SQL: s.SQL, Command: Command{Op: OpRunPartitionedQuery, Query: s}, dialect: d}
			drafts = append(drafts, draft{s, outer, text, len(marks) - before})
			s = outer
		case s.Kind == Client:
			if s.Command, err = parseCommand(s); err != nil {
				return nil, err
			}
		case s.Kind == DDL:
			s.SQL = withoutComments(s.SQL, d)
		default:
			drafts = append(drafts, draft{s, nil, text, len(marks) - before})
		}
		script.Statements = append(script.Statements, s)
	}
	if err := script.bind(sql, d, drafts, marks); err != nil {
		return nil, err
	}
	return script, nil
}

func line(sql string, pos int) int { return strings.Count(sql[:pos], "\n") + 1 }

// withoutComments keeps the layout of what has no comment in it, because
// Spanner stores the text of views and expressions.
func withoutComments(sql string, d dsn.Dialect) string {
	var b strings.Builder
	b.Grow(len(sql))
	l := lexer{sql: sql}
	for t := range Tokens(sql, d) {
		switch gap := sql[l.pos:t.Pos]; {
		case b.Len() == 0:
		case l.run(l.pos, space) >= t.Pos:
			b.WriteString(gap)
		case strings.Contains(gap, "\n"):
			b.WriteByte('\n')
		default:
			b.WriteByte(' ')
		}
		b.WriteString(t.Text)
		l.pos = t.end()
	}
	return b.String()
}
