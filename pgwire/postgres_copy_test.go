//go:build unix

package pgwire_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgconn"
)

var copyFiles = []struct{ name, options, data string }{
	{"text", "", "1\ta\t2024-01-05\t1.50\n2\t\\N\t\\N\t\\N\n3\t\t\\N\t0"},
	{"text escapes", "(id, s)", "1\ta\\tb\\nc\\\\d\\\te\n2\t\\101\\x41\\xg\\q\\\\N\n3\ta\\\nb\n"},
	{"text with its end marker", "(id)", "1\n\\.\n"},
	{"text with other marks", "(id, s) from stdin (delimiter '|', null 'nil')", "1|nil\n2|a\\|b\n"},
	{"no rows", "", ""},
	{"csv", "from stdin csv", "1,\"a,\"\"b\"\"\nc\",2024-01-05,1\n2,,,\n3,\"\",,\n4, a\"b,c\"d ,,\n"},
	{"csv with CRLF", "from stdin with (format csv, header)", "id,s,d,n\r\n1,\"a\r\nb\",,1\r\n2,c,,2\r\n"},
	{"csv with CR", "(id, s) from stdin csv", "1,a\r2,b\r"},
	{"csv with a byte-order mark before its header", "(id, s) from stdin csv header", "\uFEFFid,s\n1,é\n"},
	{"csv with semicolons", "from stdin delimiter ';' csv", "1;a,b;Jan 5, 2024; 2.5\n2;;20240105;\n"},
	{"csv with another quote and escape", `(id, s) from stdin (format csv, quote '''', escape '\')`, `1,'a\'b\\c\d'` + "\n" + `2,"`},
	{"csv with forced columns", "(id, s, d) from stdin (format csv, force_not_null (s), force_null (d))", "1,,\"\"\n"},
	{"csv in Windows-1252", "(id, s) from stdin (format csv, encoding 'WIN1252')", "1,\xe9\x80\n"},
	{"csv in Latin-1", "(id, s) from stdin (format csv, encoding 'latin1')", "1,\xe9\n"},
	{"csv whose header matches", "(id, s) from stdin (format csv, header match)", "id,s\n1,a\n"},
	{"binary", "(id, s) from stdin binary", "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
		"\x00\x02\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00" + "\x00\x02\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00\x02\xff\xff\xff\xff\xff\xff"},

	{"a header that does not match", "(id, s) from stdin (format csv, header match)", "s,id\na,1\n"},
	{"an undeclared header", "from stdin csv", "id,s,d,n\n1,,,\n"},
	{"a field too few", "from stdin csv", "1,a\n"},
	{"a bad number", "from stdin csv", "1,,,\n2,,,\"1,5\"\n"},
	{"a bad date", "from stdin csv", "1,,2024-02-30,\n"},
	{"a day before its month", "from stdin csv", "1,,31.12.2024,\n"},
	{"a field too many", "from stdin csv", "1,,,\n2,,,,\n"},
	{"an empty line", "from stdin csv", "1,,,\n\n2,,,\n"},
	{"an open quote", "(id, s) from stdin csv", "1,\"a"},
	{"mixed line endings", "(id, s) from stdin csv", "1,a\n2,b\r\n"},
	{"bytes that are not UTF-8", "(id, s) from stdin csv", "1,a\n2,\xe9x\n"},
	{"a byte that is no character", "(id, s) from stdin (format csv, encoding 'WIN1252')", "1,\x81\n"},
	{"a missing key", "(id, s) from stdin csv", "1,a\n,b\n"},
	{"a repeated key", "(id) from stdin csv header", "id\n1\n2\n3\n2\n4\n"},
	{"text as binary", "from stdin binary", "1\t2\t3\t4\n1\t2\t3\t4\n1\t2\t3\t4\n"},
	{"an unknown column", "(nope)", ""},
	{"a column twice", "(id, id)", ""},
	{"an unknown option", "from stdin (nope)", ""},
	{"an option twice", "from stdin (format csv, format csv)", ""},
	{"an unknown format", "from stdin (format xml)", ""},
	{"a quote outside csv", "from stdin (quote '\"')", ""},
	{"a long delimiter", "from stdin (delimiter '||')", ""},
	{"a forced column that is not copied", "(id) from stdin (format csv, force_null (s))", ""},
}

var copyOutputs = []string{
	"", "csv", "binary", "(format csv, header, force_quote *)", "(format csv, force_quote (s), null 'nil', delimiter ';')",
	`(format csv, quote '''', escape '\')`, "(delimiter '-', null '')", "(encoding 'latin1')", "(format csv, force_null (s))",
}

// spellCopy keeps the line and column of an error.
func spellCopy(tag pgconn.CommandTag, err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code + " " + regexp.MustCompile(`line \d+(, column \w+)?`).FindString(e.Where)
	}
	return fmt.Sprint(tag, err)
}

func compareCopies(t *testing.T, theirs, ours *target) {
	clients := []client{theirs.connect(t, ""), ours.connect(t, "")}
	both := func(what string, do func(client) string) {
		equal(t, what, do(clients[1]), do(clients[0]))
	}
	dump := func(c client, sql string) string {
		var out strings.Builder
		tag, err := c.PgConn().CopyTo(t.Context(), &out, sql)
		return fmt.Sprintf("%s %q", spellCopy(tag, err), out.String())
	}
	for _, file := range copyFiles {
		sql := "copy loads " + file.options
		if !strings.Contains(sql, "stdin") {
			sql += " from stdin"
		}
		// Inside a transaction the rows take another path.
		for _, wrap := range [][2]string{{"", ""}, {"begin", "commit"}} {
			both(file.name+" "+wrap[0], func(c client) string {
				c.exec("delete from loads where true; commit; " + wrap[0])
				result := spellCopy(c.PgConn().CopyFrom(t.Context(), iotest.OneByteReader(strings.NewReader(file.data)), sql))
				c.exec(wrap[1])
				// We name the column of a NULL too, and place a bad signature on line 1.
				result = strings.NewReplacer("23502 line 2, column id", "23502 line 2").Replace(result)
				if strings.Contains(sql, "binary") {
					result = strings.TrimSuffix(result, "line 1")
				}
				return result + dump(c, "copy (select * from loads order by id) to stdout")
			})
		}
	}

	// A binary dump of every type goes from PostgreSQL to us.
	clients[0].exec(`insert into kinds values (1, true, 1e-7, 0.1, -12345.670, e'a\t"b";\\\r\né', '\x00ff', '1999-12-31', '1999-12-31 23:59:59.5+00',
		'{"a": "b,c"}', '{1,null}', '{"a b",""}'), (2, null, null, null, null, '', null, null, null, null, '{}', null)`)
	var data strings.Builder
	must(clients[0].PgConn().CopyTo(t.Context(), &data, "copy kinds to stdout binary"))(t)
	must(clients[1].PgConn().CopyFrom(t.Context(), strings.NewReader(data.String()), "copy kinds from stdin binary"))(t)
	for _, options := range copyOutputs {
		both("out "+options, func(c client) string { return dump(c, "copy (select * from kinds order by id) to stdout "+options) })
	}
	both("one column of a table", func(c client) string {
		c.exec(`delete from loads where true; insert into loads (id, s) values (1, '\.')`)
		return dump(c, "copy public.loads (s) to stdout csv header")
	})
}
