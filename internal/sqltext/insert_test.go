package sqltext

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/spandrel/spandrel/dsn"
)

var splits = []struct {
	name      string
	d         dsn.Dialect
	sql, want string
}{
	{"rows keep their order", gsql, "INSERT OR UPDATE t (a) VALUES (?), (f(?, ')')), ([?]) THEN RETURN a",
		"INSERT OR UPDATE t (a) VALUES (@p1), (f(@p2, ')')) THEN RETURN a [p1=0 p2=1] | INSERT OR UPDATE t (a) VALUES ([@p1]) THEN RETURN a [p1=2]"},
	{"a repeated name counts once", gsql, "INSERT t (a, b) VALUES (@x, @y), (@X, @y), (@z, @x)",
		"INSERT t (a, b) VALUES (@p1, @p2), (@p1, @p2) [p1=0 p2=1] | INSERT t (a, b) VALUES (@p1, @p2) [p1=2 p2=0]"},
	{"the tail's parameters count in each piece", pg, "INSERT INTO s.t AS x VALUES ($3), ($2) ON CONFLICT (a) DO UPDATE SET b = j ? $1",
		"INSERT INTO s.t AS x VALUES ($1) ON CONFLICT (a) DO UPDATE SET b = j ? $2 [p1=2 p2=0] | INSERT INTO s.t AS x VALUES ($1) ON CONFLICT (a) DO UPDATE SET b = j ? $2 [p1=1 p2=0]"},
	{"not when it fits", gsql, "INSERT t (a) VALUES (?), (?)", ""},
	{"not when one row is too wide", gsql, "INSERT t (a, b, c) VALUES (1, 2, ?), (?, ?, ?)", ""},
	{"not with a subquery", gsql, "INSERT t (a) VALUES (?), (?), ((SELECT MAX(a) + ? FROM t))", ""},
	{"not with a subquery in the tail", pg, "INSERT INTO t VALUES (?), (?), (?) RETURNING (SELECT count(*) FROM t)", ""},
	{"not from a query", gsql, "INSERT t (a, b, c) SELECT ?, ?, ?", ""},
	{"not with a limit", pg, "INSERT INTO t VALUES (?), (?), (?) LIMIT 1", ""},
	{"not with an asserted count", gsql, "INSERT t (a) VALUES (?), (?), (?) ON CONFLICT DO NOTHING ASSERT_ROWS_MODIFIED 3", ""},
	{"not an UPDATE", gsql, "UPDATE t SET a = ?, b = ? WHERE c = ?", ""},
}

func TestSplit(t *testing.T) {
	for _, tt := range splits {
		t.Run(tt.name, func(t *testing.T) {
			if got := describe(mustParse(t, tt.sql, tt.d).Statements[0].Split(2)...); got != tt.want {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestEqualPiecesShareTheirText(t *testing.T) {
	pieces := mustParse(t, bulkInsert(1000), pg).Statements[0].Split(950)
	if len(pieces) != 4 || len(pieces[0].Params) != 948 || unsafe.StringData(pieces[0].SQL) != unsafe.StringData(pieces[2].SQL) {
		t.Errorf("got %d pieces, or they share nothing", len(pieces))
	}
}

var generated = []struct {
	d                   dsn.Dialect
	sql, returned, want string
}{
	{gsql, "INSERT t (A) VALUES (1), (2) THEN RETURN a, id, id", "a id id", "[1] 2"},
	{gsql, "INSERT t (id, a) VALUES (1, 1), (DEFAULT, 2) THEN RETURN *", "Id a made", "[0 2] 2"},
	{gsql, "INSERT t (a) VALUES (1) THEN RETURN f(a, 1) AS x, *, id AS y", "x id a y", "[1] 1"},
	{gsql, "INSERT t (a) VALUES (1) THEN RETURN t.id, a.field, NULL", "id field _", "[0] 1"},
	{pg, `INSERT INTO t (A, "B") VALUES (1, 2) RETURNING a, "A", "B"`, "a A B", "[1] 1"},
	{pg, "INSERT INTO t DEFAULT VALUES RETURNING id", "id", "[0] 1"},
	{gsql, "INSERT t (id) VALUES (1) THEN RETURN id", "id", "[] 0"},
	{gsql, "INSERT t (a) VALUES (1) THEN RETURN * REPLACE (1 AS id)", "id a", "[] 0"},
	{gsql, "INSERT t (a) VALUES (1) THEN RETURN WITH ACTION id", "id ACTION", "[] 0"},
	{gsql, "INSERT OR IGNORE t (a) VALUES (1) THEN RETURN id", "id", "[] 0"},
	{gsql, "INSERT t (a) SELECT 1 THEN RETURN id", "id", "[] 0"},
	{pg, "INSERT INTO t (a) VALUES (1) ON CONFLICT DO NOTHING RETURNING id", "id", "[] 0"},
	{pg, "INSERT INTO t VALUES (1) RETURNING id", "id", "[] 0"},
}

func TestGenerated(t *testing.T) {
	for _, tt := range generated {
		t.Run(tt.sql, func(t *testing.T) {
			if got := fmt.Sprint(mustParse(t, tt.sql, tt.d).Statements[0].Generated(strings.Fields(tt.returned))); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestPin(t *testing.T) {
	for _, tt := range []struct {
		name      string
		d         dsn.Dialect
		sql, want string
	}{
		{"absent columns are appended", gsql, "INSERT t (a) VALUES (@x), (@X) THEN RETURN *",
			"INSERT t (a, `id`, `at`) VALUES (@p1, @p2, @p3), (@p1, @p4, @p5) THEN RETURN * [p1=0 p2=10 p3=11 p4=12 p5=13]"},
		{"only DEFAULT cells are replaced", pg, "INSERT INTO t (ID, b) VALUES (?, DEFAULT), (default, ?) RETURNING *",
			`INSERT INTO t (ID, b, "at") VALUES ($1, DEFAULT, $2), ($3, $4, $5) RETURNING * [p1=0 p2=11 p3=12 p4=1 p5=13]`},
		{"DEFAULT VALUES becomes a row", pg, "INSERT INTO t DEFAULT VALUES RETURNING *",
			`INSERT INTO t ("id", "at") VALUES ($1, $2) RETURNING * [p1=10 p2=11]`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := describe(mustParse(t, tt.sql, tt.d).Statements[0].Pin([]string{"id", "at"}, 10)); got != tt.want {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestPinnedInsertSplits(t *testing.T) {
	pinned := mustParse(t, "INSERT t (a) VALUES (?), (?)", gsql).Statements[0].Pin([]string{"id"}, 2)
	const piece = "INSERT t (a, `id`) VALUES (@p1, @p2)"
	if got := describe(pinned.Split(3)...); got != piece+" [p1=0 p2=2] | "+piece+" [p1=1 p2=3]" {
		t.Errorf("got %s", got)
	}
}
