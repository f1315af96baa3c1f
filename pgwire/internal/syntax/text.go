package syntax

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// SchemaTag returns the command tag of a DDL statement, such as CREATE INDEX.
func SchemaTag(s *sqltext.Statement) string {
	if s.Verb != "CREATE" && s.Verb != "ALTER" && s.Verb != "DROP" {
		return s.Verb
	}
	words := []string{s.Verb}
	for t := range sqltext.Tokens(s.SQL, dsn.PostgreSQL) {
		if slices.ContainsFunc([]string{s.Verb, "OR", "REPLACE", "UNIQUE"}, t.Is) {
			continue
		}
		// These start the name of a kind of object, as in CHANGE STREAM.
		if words = append(words, strings.ToUpper(t.Text)); len(words) > 2 || !slices.ContainsFunc([]string{"CHANGE", "SEARCH", "LOCALITY"}, t.Is) {
			break
		}
	}
	return strings.Join(words, " ")
}

var zoneless = regexp.MustCompile(`^'\d{4}-\d\d?-\d\d?[T ]\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?'$`)

// ZonelessLiteral returns the first literal of sql that has a date and a time
// but no zone, or "".
func ZonelessLiteral(sql string) string {
	if !strings.Contains(sql, "'") {
		return ""
	}
	for t := range sqltext.Tokens(sql, dsn.PostgreSQL) {
		if t.Kind == sqltext.String && zoneless.MatchString(t.Text) {
			return t.Text
		}
	}
	return ""
}
