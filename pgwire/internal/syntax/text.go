package syntax

import (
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
