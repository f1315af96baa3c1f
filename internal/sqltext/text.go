package sqltext

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spandrel/spandrel/dsn"
)

const noBreakSpace = "\u00a0"

// clean refuses text that no request can carry, and mends text pasted from a
// web page: the PostgreSQL dialect does not take a no-break space for a space.
func clean(sql string, d dsn.Dialect) (string, error) {
	if !utf8.ValidString(sql) {
		before, _, _ := strings.Cut(strings.ToValidUTF8(sql, "\xff"), "\xff")
		return "", fmt.Errorf("line %d of the SQL is not valid UTF-8: save it in that encoding", line(sql, len(before)))
	}
	if d != dsn.PostgreSQL || !strings.Contains(sql, noBreakSpace) {
		return sql, nil
	}
	var b strings.Builder
	end := 0
	for t := range Tokens(sql, d) {
		if t.Kind == String || t.Kind == QuotedName {
			b.WriteString(strings.ReplaceAll(sql[end:t.Pos], noBreakSpace, " ") + t.Text)
			end = t.end()
		}
	}
	return b.String() + strings.ReplaceAll(sql[end:], noBreakSpace, " "), nil
}
