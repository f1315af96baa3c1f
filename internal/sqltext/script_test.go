package sqltext

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spandrel/spandrel/dsn"
)

func mustParse(t testing.TB, sql string, d dsn.Dialect) *Script {
	t.Helper()
	script, err := Parse(sql, d)
	if err != nil {
		t.Fatalf("Parse(%q): %v", sql, err)
	}
	return script
}

// describe gives each statement's SQL and, in brackets, its parameters' names and arguments.
func describe(statements ...*Statement) string {
	var all []string
	for _, s := range statements {
		var params []string
		for _, p := range s.Params {
			params = append(params, fmt.Sprintf("%s=%d", p.Name, p.Arg))
		}
		all = append(all, fmt.Sprint(s.SQL, " ", params))
	}
	return strings.Join(all, " | ")
}

var scripts = []struct {
	name             string
	d                dsn.Dialect
	sql, want, names string
}{
	{"nothing", gsql, "\uFEFF ;; -- x", "", ""},
	{"BOM, CRLF and semicolon go", gsql, "\uFEFF/* a */ select 1\r\n;\r\n-- b", "/* a */ select 1 []", ""},
	{"? counts through the script", gsql, "SELECT ?, ?; SELECT ?", "SELECT @p1, @p2 [p1=0 p2=1] | SELECT @p1 [p1=2]", "p1 p2 p3"},
	{"? stays apart from words", pg, "SELECT ?AND a LIMIT?", "SELECT $1 AND a LIMIT $2 [p1=0 p2=1]", "p1 p2"},
	{"@pN binds by number", gsql, "SELECT @p2 - @P1, @p2", "SELECT @p2 - @P1, @p2 [p2=1 P1=0]", "p1 p2"},
	{"$n binds by number", pg, "SELECT $2 - $1; SELECT $4", "SELECT $2 - $1 [p2=1 p1=0] | SELECT $4 [p4=3]", "p1 p2 p3 p4"},
	{"names bind by appearance", gsql, "SELECT @p2, @Id, @ID; SELECT @id", "SELECT @p2, @Id, @ID [p2=0 Id=1] | SELECT @id [id=1]", "p2 Id"},
	{"PostgreSQL names are rewritten", pg, "SELECT @a, @A, @a; SELECT @A", "SELECT $1, $2, $1 [p1=0 p2=1] | SELECT $1 [p1=1]", "a A"},
	{"PostgreSQL @pN", pg, "SELECT @p2 - @p1", "SELECT $1 - $2 [p1=1 p2=0]", "p1 p2"},
	{"beside $n, ? is an operator", pg, "SELECT j ? $1", "SELECT j ? $1 [p1=0]", "p1"},
	{"literals and hints are left alone", gsql, "@{a=?} SELECT '?;', `@x`, @@v # ?;", "@{a=?} SELECT '?;', `@x`, @@v # ?; []", ""},
	{"so are PostgreSQL's", pg, "/*@ a=? */ SELECT $$?;$$, j ?| a, ?", "/*@ a=? */ SELECT $$?;$$, j ?| a, $1 [p1=0]", "p1"},
	{"DDL loses its comments", gsql, "-- a\nCREATE/*b*/TABLE t ( # c\n a STRING(9)  DEFAULT ('--')) -- d", "CREATE TABLE t (\na STRING(9)  DEFAULT ('--')) []", ""},
	{"DDL has no parameters", pg, "ALTER TABLE t ADD CHECK (j ? 'a'); SELECT ?", "ALTER TABLE t ADD CHECK (j ? 'a') [] | SELECT $1 [p1=0]", "p1"},
}

func TestScripts(t *testing.T) {
	for _, tt := range scripts {
		t.Run(tt.name, func(t *testing.T) {
			s := mustParse(t, tt.sql, tt.d)
			if got := describe(s.Statements...); got != tt.want || strings.Join(s.Names, " ") != tt.names || s.NumArgs != len(s.Names) {
				t.Errorf("got %q with %d arguments %v", got, s.NumArgs, s.Names)
			}
		})
	}
}

func TestParseNativeRewritesNothing(t *testing.T) {
	s, err := ParseNative("SELECT j ? 'a', @x", pg)
	if err != nil || describe(s.Statements...) != "SELECT j ? 'a', @x []" || s.NumArgs != 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestClassification(t *testing.T) {
	for _, tt := range []struct {
		d    dsn.Dialect
		sql  string
		want Statement
	}{
		{gsql, "/* x */ @{a=b} ((select 1))", Statement{Verb: "SELECT"}},
		{gsql, "graph g MATCH (n) RETURN n", Statement{Verb: "GRAPH"}},
		{gsql, "FROM t |> SET a = 1", Statement{Verb: "FROM"}},
		{gsql, "CALL cancel_query('1')", Statement{Verb: "CALL"}},
		{gsql, "selct 1", Statement{Verb: "SELCT"}},
		{gsql, "WITH update AS (SELECT 1) SELECT (1) delete", Statement{Verb: "SELECT"}},
		{pg, "WITH a(x) AS (SELECT nextval('s')), b AS (SELECT 2) delete FROM t RETURNING x", Statement{Kind: DML, Verb: "DELETE", Returning: true}},
		{gsql, "@{a=b} insert t (a) VALUES (1) then /**/ return a", Statement{Kind: DML, Verb: "INSERT", Returning: true}},
		{gsql, "UPDATE t SET a = CASE WHEN b THEN return END WHERE returning", Statement{Kind: DML, Verb: "UPDATE"}},
		{gsql, "UPDATE t SET a = CASE WHEN b THEN t.end END WHERE TRUE THEN RETURN a", Statement{Kind: DML, Verb: "UPDATE", Returning: true}},
		{pg, `UPDATE t SET "returning" = t.returning`, Statement{Kind: DML, Verb: "UPDATE"}},
		{gsql, "SELECT * FROM read_Orders (1)", Statement{Verb: "SELECT", ChangeStream: true}},
		{pg, `SELECT * FROM spanner."read_json_orders"(1)`, Statement{Verb: "SELECT", ChangeStream: true}},
		{gsql, "SELECT read_count, 'FOR UPDATE', nextval FROM t", Statement{Verb: "SELECT"}},
		{gsql, "SELECT get_next_sequence_value(SEQUENCE s)", Statement{Verb: "SELECT", Locking: true}},
		{pg, "SELECT NextVal('s')", Statement{Verb: "SELECT", Locking: true}},
		{pg, "SELECT * FROM (SELECT 1 FROM t FOR UPDATE) a", Statement{Verb: "SELECT", Locking: true}},
		{gsql, "analyze", Statement{Kind: DDL, Verb: "ANALYZE"}},
		{gsql, "ALTER DATABASE d SET OPTIONS (a = 1)", Statement{Kind: DDL, Verb: "ALTER"}},
		{pg, "GRANT UPDATE ON t TO r", Statement{Kind: DDL, Verb: "GRANT"}},
	} {
		t.Run(tt.sql, func(t *testing.T) {
			s, want := mustParse(t, tt.sql, tt.d).Statements[0], tt.want
			if s.Kind != want.Kind || s.Verb != want.Verb || s.Returning != want.Returning || s.ChangeStream != want.ChangeStream || s.Locking != want.Locking {
				t.Errorf("got %+v", *s)
			}
		})
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT ?; SELECT @a":            "mixes ? with @name",
		"SELECT $1, @a":                  "mixes $n with @name",
		"SELECT $999999999":              "$999999999 is out of range",
		"SELECT @p99999999999999999999":  "out of range",
		"SELECT $0":                      "$0 is out of range",
		"SELECT 1;\nSELECT 'a":           "string that starts on line 2",
		`SELECT "a`:                      "quoted name",
		"SELECT /*":                      "comment",
		"SET a":                          "expected = or TO",
		"SET a =":                        "expected a value",
		"SET a = ?":                      "a parameter",
		"SET a = 1 SET b = 2":            "expected the end",
		"SET a 'secret'":                 "found a string",
		"SET TRANSACTION":                "expected ISOLATION LEVEL",
		"BEGIN READ ONLY,":               "expected ISOLATION LEVEL",
		"BEGIN ISOLATION LEVEL HIGH":     "expected SERIALIZABLE",
		"COMMIT AND CHAIN":               "not supported",
		"COMMIT PREPARED 'a'":            `found "PREPARED"`,
		"START BATCH":                    "DDL or DML",
		"SAVEPOINT":                      "expected a name",
		"DROP DATABASE my-db":            "quoted if it has a hyphen",
		"DROP DATABASE IF EXISTS d":      "only a name",
		"RUN PARTITIONED QUERY":          "followed by a query",
		"RUN PARTITIONED QUERY DELETE t": "followed by a query",
	} {
		if _, err := Parse(sql, pg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}

func bulkInsert(rows int) string {
	return "INSERT INTO t (a, b, c, d) VALUES " + strings.Repeat("(?, ?, ?, 'text'), ", rows-1) + "(?, ?, ?, 'text')"
}

func TestAllocationsDoNotGrowWithTheText(t *testing.T) {
	for _, sql := range []string{"SELECT a FROM t WHERE b = ?", bulkInsert(50_000)} {
		if n := testing.AllocsPerRun(1, func() { mustParse(t, sql, gsql) }); n > 20 {
			t.Errorf("%v allocations for %d bytes", n, len(sql))
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, bench := range []struct{ name, sql string }{
		{"query", "SELECT id, name, born FROM singers WHERE id = ? AND active = ? ORDER BY name LIMIT 10"},
		{"insert1MB", bulkInsert(55_000)},
	} {
		b.Run(bench.name, func(b *testing.B) {
			b.SetBytes(int64(len(bench.sql)))
			b.ReportAllocs()
			for b.Loop() {
				mustParse(b, bench.sql, gsql)
			}
		})
	}
}
