// Package catalog answers what PostgreSQL clients ask about the server and its schema.
//
// [Rewrite] replaces the functions that Spanner lacks, such as version(), with
// their values. It works on tokens, so the text of a literal, a quoted name or a
// comment is never touched.
//
// The queries behind psql's \d commands use too much of PostgreSQL to rewrite.
// [Recognize] knows them by their tokens, and answers from the information schema.
package catalog

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// A Session is what the rewritten functions tell of a connection.
type Session struct {
	User, Database, Version string
	PID                     uint32
	Zone                    *time.Location
	// MaxSize bounds the rewritten text, since a short name may stand for a long value.
	MaxSize int
	// Setting returns the value of a run-time parameter.
	Setting func(name string) (string, error)
}

// A function gives the SQL that stands for a call, or nothing to leave it alone.
type function func(s *Session, args []sqltext.Token) (string, error)

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'::text" }

func constant(sql string) function {
	return func(*Session, []sqltext.Token) (string, error) { return sql, nil }
}

func user(s *Session, _ []sqltext.Token) (string, error)     { return literal(s.User), nil }
func database(s *Session, _ []sqltext.Token) (string, error) { return literal(s.Database), nil }

// keywords are the functions that are called without parentheses.
var keywords = map[string]function{
	"current_user": user, "session_user": user, "current_role": user, "user": user,
	"current_catalog": database, "current_schema": constant(literal("public")),
}

var functions = map[string]function{
	"version":                func(s *Session, _ []sqltext.Token) (string, error) { return literal(s.Version), nil },
	"current_schema":         keywords["current_schema"],
	"current_schemas":        currentSchemas,
	"current_database":       database,
	"current_setting":        currentSetting,
	"pg_get_userbyid":        user,
	"pg_backend_pid":         func(s *Session, _ []sqltext.Token) (string, error) { return strconv.Itoa(int(s.PID)) + "::bigint", nil },
	"pg_is_in_recovery":      constant("false"),
	"pg_table_is_visible":    tableIsVisible,
	"pg_type_is_visible":     constant("true"),
	"pg_function_is_visible": constant("true"),
	"pg_encoding_to_char":    constant(literal("UTF8")),
	"pg_client_encoding":     constant(literal("UTF8")),
	"pg_advisory_unlock_all": constant(literal("")),
	"obj_description":        constant("null::text"),
	"col_description":        constant("null::text"),
	"shobj_description":      constant("null::text"),
}

// tables are the catalog tables that Spanner finds only by their full names.
var tables = []string{
	"pg_am", "pg_attrdef", "pg_attribute", "pg_class", "pg_collation", "pg_constraint", "pg_description", "pg_enum", "pg_extension",
	"pg_index", "pg_indexes", "pg_namespace", "pg_proc", "pg_range", "pg_roles", "pg_sequence", "pg_sequences", "pg_settings",
	"pg_tables", "pg_type", "pg_views",
}

func currentSchemas(_ *Session, args []sqltext.Token) (string, error) {
	if len(args) == 1 && args[0].Is("true") {
		return "array['pg_catalog', 'public']", nil
	}
	return "array['public']", nil
}

func currentSetting(s *Session, args []sqltext.Token) (string, error) {
	lenient := len(args) == 3 && args[2].Is("true")
	if len(args) != 1 && !lenient && (len(args) != 3 || !args[2].Is("false")) || args[0].Kind != sqltext.String {
		return "", nil
	}
	text, err := s.Setting(strings.ToLower(args[0].Value()))
	if err != nil && lenient {
		return "null::text", nil
	}
	return literal(text), err
}

// tableIsVisible takes a column such as c.oid.
func tableIsVisible(_ *Session, args []sqltext.Token) (string, error) {
	var column strings.Builder
	for i, t := range args {
		if isName(t) != (i%2 == 0) || i%2 == 1 && !t.Is(".") {
			return "", nil
		}
		column.WriteString(t.Text)
	}
	return "(" + column.String() + "::bigint in (select visible.oid::bigint from pg_catalog.pg_class visible join pg_catalog.pg_namespace home" +
		" on home.oid = visible.relnamespace where home.nspname in ('public', 'pg_catalog')))", nil
}

func isName(t sqltext.Token) bool { return t.Kind == sqltext.Word || t.Kind == sqltext.QuotedName }

// mayChange reports whether a word could be one that Rewrite replaces.
func mayChange(t sqltext.Token) bool {
	starts := func(prefix string) bool {
		return len(t.Text) > len(prefix) && strings.EqualFold(t.Text[:len(prefix)], prefix)
	}
	return t.Kind == sqltext.Word && (starts("pg_") || starts("current_") || t.Is("version") || t.Is("user") ||
		t.Is("session_user") || t.Is("date_trunc") || t.Is("obj_description") || t.Is("col_description") || t.Is("shobj_description"))
}

// Concerns reports whether sql could be for [Rewrite] or [Recognize]. It is the
// quick test that nearly all statements fail.
func Concerns(sql string) bool {
	for t := range sqltext.Tokens(sql, dsn.PostgreSQL) {
		if mayChange(t) {
			return true
		}
	}
	return false
}

// A clause is the part of a query that a token is in.
type clause uint8

const (
	elsewhere clause = iota
	inTargets
	inFrom
)

var clauses = map[string]clause{
	"select": inTargets, "returning": inTargets, "from": inFrom,
	"where": elsewhere, "group": elsewhere, "order": elsewhere, "having": elsewhere, "limit": elsewhere, "offset": elsewhere,
	"union": elsewhere, "intersect": elsewhere, "except": elsewhere,
}

// Rewrite returns a query or DML statement in the form that Spanner can run.
func Rewrite(sql string, s *Session) (string, error) {
	tokens := slices.Collect(sqltext.Tokens(sql, dsn.PostgreSQL))
	partners := pairParentheses(tokens)
	at := func(i int) (t sqltext.Token) {
		if 0 <= i && i < len(tokens) {
			t = tokens[i]
		}
		return t
	}
	var out strings.Builder
	copied := 0
	stack := []clause{elsewhere}
	zoned := map[int]bool{} // the ends of the calls that lack a zone
	for i := 0; i < len(tokens); i++ {
		t, top := tokens[i], len(stack)-1
		switch {
		case t.Is("("):
			stack = append(stack, elsewhere)
		case t.Is(")") && top > 0:
			stack = stack[:top]
		}
		if zoned[i] {
			zone, err := zoneArgument(s.Zone)
			if err != nil {
				return "", err
			}
			out.WriteString(sql[copied:t.Pos] + zone)
			copied = t.Pos
		}
		before := at(i - 1)
		if t.Kind != sqltext.Word || before.Is(".") || before.Is("as") || before.Is("into") {
			continue
		}
		name, last := strings.ToLower(t.Text), i
		if c, ok := clauses[name]; ok && (name != "from" || !before.Is("distinct")) {
			stack[top] = c
			continue
		}
		if name == "pg_catalog" && at(i+1).Is(".") {
			name, last = strings.ToLower(at(i+2).Text), i+2
		}

		var text string
		var err error
		end := 0
		if at(last + 1).Is("(") {
			end = partners[last+1]
		}
		switch {
		case end > 0 && name == "date_trunc":
			zoned[end] = countArguments(tokens, partners, last+1) == 2
		case end > 0 && functions[name] != nil:
			text, err = functions[name](s, tokens[last+2:end])
			last = end
		case end == 0 && keywords[name] != nil:
			text, err = keywords[name](s, nil)
		case end == 0 && stack[top] == inFrom && (before.Is("from") || before.Is("join") || before.Is(",")):
			text = tableFor(name, at(last+1), s)
		}
		if err != nil {
			return "", err
		} else if text == "" {
			continue
		}
		// A call that is a whole result column gives the column its name.
		after := at(last + 1)
		_, endsClause := clauses[strings.ToLower(after.Text)]
		if stack[top] == inTargets && slices.ContainsFunc([]string{"select", "distinct", "returning", ","}, before.Is) &&
			(after.Kind == 0 || after.Is(",") || after.Is(")") || endsClause) {
			text += ` as "` + name + `"`
		}
		out.WriteString(sql[copied:t.Pos] + text + " ")
		if out.Len() > s.MaxSize {
			return "", pgerr.New(pgerr.Limit, "with the value of %s written in, the statement is over the limit of %d bytes", name, s.MaxSize)
		}
		copied, i = tokens[last].Pos+len(tokens[last].Text), last
	}
	if copied == 0 {
		return sql, nil
	}
	return out.String() + sql[copied:], nil
}

// pairParentheses maps the index of each opening parenthesis or bracket to that of its partner.
func pairParentheses(tokens []sqltext.Token) map[int]int {
	partners := map[int]int{}
	var open []int
	for i, t := range tokens {
		if top := len(open) - 1; t.Is("(") || t.Is("[") {
			open = append(open, i)
		} else if (t.Is(")") || t.Is("]")) && top >= 0 {
			partners[open[top]], open = i, open[:top]
		}
	}
	return partners
}

// countArguments counts those of the call whose parenthesis is at open.
func countArguments(tokens []sqltext.Token, partners map[int]int, open int) int {
	n := 1
	for i := open + 1; i < partners[open]; i = max(i, partners[i]) + 1 {
		if tokens[i].Is(",") {
			n++
		}
	}
	return n
}

// zoneArgument makes date_trunc work in the client's zone, not the database's.
func zoneArgument(zone *time.Location) (string, error) {
	if zone.String() == "" {
		return "", pgerr.New(pgerr.Unsupported, "date_trunc needs a TimeZone that has a name").
			WithHint("Set TimeZone to a name such as Europe/Oslo, or give one as the third argument.")
	}
	return ", " + literal(zone.String()), nil
}

// tableFor returns what stands for a table in a FROM list, given the token after it.
func tableFor(name string, after sqltext.Token, s *Session) string {
	if slices.Contains(tables, name) {
		return "pg_catalog." + name
	}
	if name != "pg_database" {
		return ""
	}
	text := "(select 1::bigint as oid, " + literal(s.Database) + " as datname, 10::bigint as datdba, 6::bigint as encoding," +
		" 'C'::text as datcollate, 'C'::text as datctype, false as datistemplate, true as datallowconn)"
	_, endsClause := clauses[strings.ToLower(after.Text)]
	if !isName(after) || endsClause || slices.ContainsFunc([]string{"join", "left", "right", "full", "inner", "cross", "on", "using"}, after.Is) {
		text += " pg_database"
	}
	return text
}
