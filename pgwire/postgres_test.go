//go:build unix

package pgwire_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

var sharedSchema = []string{
	`create table items (id bigint primary key, name text not null, price numeric, code varchar(3), constraint cheap check (price < 1000))`,
	`create unique index items_name on items (name)`,
	`create table parts (id bigint primary key, item bigint, constraint parts_item foreign key (item) references items (id))`,
	`create table kinds (id bigint primary key, b boolean, f float8, r float4, n numeric, s text, y bytea, d date, t timestamptz, j jsonb, ids bigint[], tags text[])`,
	`create table loads (id bigint primary key, s text, d date, n numeric)`,
}

const seedRows = `delete from parts where true; delete from items where true;
	insert into items (id, name, price) values (1, 'nut', 1.50), (2, 'bolt', null), (3, 'it''s', 20); insert into parts (id, item) values (1, 1)`

var columnsBeforeError = regexp.MustCompile(`columns [^;]*; ERROR`)

// TestAgainstPostgreSQL sends the same messages to a real server and to ours.
func TestAgainstPostgreSQL(t *testing.T) {
	t.Parallel()
	theirs, ours := startPostgres(t), onEmulator(t, sharedSchema...)
	theirs.connect(t, "").exec(strings.Join(sharedSchema, ";"))

	// same plays each request on both, and then compares what is stored.
	same := func(t *testing.T, requests [][]message) {
		a, b := theirs.logIn(t), ours.logIn(t)
		requests = slices.Concat([][]message{{query(seedRows)}}, requests, [][]message{{query("rollback")}, {query("select id, name, price from items order by id")}})
		for _, request := range requests {
			// Spanner names a result's columns only if its first rows succeed.
			want := columnsBeforeError.ReplaceAllString(a.ask(request...), "ERROR")
			if got := b.ask(request...); got != want {
				t.Errorf("%+v\n got %s\nwant %s", request[0], got, want)
			}
		}
	}
	for name, script := range statementScripts {
		t.Run("simple/"+name, func(t *testing.T) {
			var requests [][]message
			for _, sql := range script {
				requests = append(requests, []message{query(sql)})
			}
			same(t, requests)
		})
	}
	for name, requests := range pipelines {
		t.Run("extended/"+name, func(t *testing.T) { same(t, requests) })
	}
	t.Run("values", func(t *testing.T) { compareValues(t, theirs) })
	t.Run("copy", func(t *testing.T) { compareCopies(t, theirs, ours) })
}

func insert(id string) string {
	return "insert into items (id, name) values (" + id + ", 'n" + id + "')"
}

var statementScripts = map[string][]string{
	"queries": {
		"select id, name, price from items order by id", "select name from items where id = 99", "select count(*) from items",
		"select 'a?b' as q, true as b, null::text as n, 1.5::float8 as f", "select id from items order by id limit 1; select name from items where id = 2",
		"", ";", "-- ping", "/* a; b */ select name from items where name = 'it''s'", "select 'version()' as v, current_schema::text as s",
	},
	"writes": {
		insert("4"), "update items set price = 2 where id < 3", "delete from items where id = 4", "delete from items where id = 4",
		"insert into items (id, name) values (5, 'x'), (6, 'y') returning id, name", "update items set price = 7 where id = 5 returning price",
		"truncate parts", "select count(*) from parts", "begin", "truncate table parts, items", "select count(*) from items", "rollback", "vacuum",
	},
	"every type": {
		`insert into kinds (id, b, f, r, n, s, y, d, t, j, ids, tags) values (1, true, 1e15, 0.1, -0.050, 'é', '\x00ff', '2024-02-29',
			'2024-01-01 00:00:00.5+00', '{"b":1,"a":[null]}', '{1,null}', '{"a b","",x}')`, "insert into kinds (id) values (2)",
		"select * from kinds order by id", "set time zone 'Asia/Kolkata'", "select t from kinds order by id", "set extra_float_digits = 0",
		"select 0.1::float8 + 0.2::float8 as f", "delete from kinds where true",
	},
	"errors": {
		insert("1"), "insert into items (id, name) values (9, 'nut')", "insert into items (id, name) values (9, null)", "insert into parts (id, item) values (9, 9)",
		"update items set price = 5000 where id = 1", "update items set code = 'long' where id = 1", "select id / 0 from items", "select id + 9223372036854775807 from items",
		"select nope from items", "select * from nope", "selec 1", "select 'open", "select 'x'::bigint", "select nope(1)", "select $1", "truncate nope",
		"create table items (id bigint primary key)", "select '\xff'", "delete from items where id = 1",
	},
	"schema changes": {
		"create table extra (id bigint primary key); create index extra_id on extra (id desc); " + insert("4"), "alter table extra add column s text",
		"drop index extra_id; drop table extra",
	},
	"one string is one transaction": {
		insert("4") + ";" + insert("5"), insert("6") + ";" + insert("1") + ";" + insert("7"), insert("8") + "; select id / 0 from items",
		insert("9") + "; select count(*) from items; " + insert("10"), insert("11") + "; commit; " + insert("1"), insert("12") + "; begin; " + insert("13"), "rollback",
		"begin; " + insert("14") + "; commit; " + insert("15") + "; rollback", "savepoint a; select 1",
	},
	"transactions": {
		"begin", insert("4"), "begin", "commit", "commit", "start transaction", insert("5"), "abort", "begin work", insert("6"), "end",
		"begin read only", "show transaction_read_only", insert("7"), "rollback", "show transaction_read_only",
		"begin isolation level serializable", "show transaction isolation level", "commit", "set transaction read only",
	},
	"a failed transaction takes only a rollback": {
		"begin", insert("4"), "select nope", "select 1", insert("5"), "set application_name = 'x'", "begin", "savepoint a", "", "commit",
	},
	"savepoints": {
		"savepoint a", "begin", insert("4"), "savepoint a", insert("5"), "savepoint b", insert("1"), "release b", "rollback to b", insert("6"),
		"rollback to savepoint a", "rollback to b", "rollback to a", "savepoint a", insert("7"), "release a", insert("8"), "commit",
	},
	"settings": {
		"set application_name = 'shop'", "show application_name", "begin", "set datestyle = 'ISO, DMY'", "savepoint a", "set local timezone = 'Europe/Oslo'",
		"rollback to a", "show timezone", "rollback", "show datestyle", "begin", "set local application_name = 'x'", "commit", "set local application_name = 'y'",
		"set application_name = 'z'; select nope", "set time zone -5", "set time zone interval '+05:30' hour to minute", "reset timezone", "set timezone = 'Nowhere/Land'",
		"set nope = 1", "show nope", "set server_version = '1'", "set app.tenant = 7", "select current_setting('app.tenant')", "select current_setting('a.b', true)",
		"select set_config('app.tenant', '8', false)", "show app.tenant", "show app.other", "reset all", "set default_transaction_read_only = on", insert("4"), "discard all",
		"set statement_timeout = '5s'; select nope", "set statement_timeout = 7000", "show statement_timeout",
	},
	"prepared statements": {
		"prepare q (bigint) as select name from items where id = $1", "execute q (1)", "execute q", "execute q ('x')", "prepare q as select 1",
		"prepare w as update items set price = $1 where id = $2", "execute w (-2.50, 2)", "execute w (null, 1)", "deallocate q", "execute q (1)", "deallocate all", "deallocate w",
	},
	"cursors": {
		"declare c cursor for select id from items", "begin", "declare c no scroll cursor for select id from items order by id", "fetch c", "move 1 in c",
		"fetch forward 5 from c", "fetch all c", "close c", "declare b binary cursor for select id from items order by id", "fetch next b", "close all", "fetch c", "rollback",
	},
}

const insertItem = "insert into items (id, name) values ($1, $2)"

var binaryResults = &pgproto3.Bind{ResultFormatCodes: []int16{1}}

var pipelines = map[string][][]message{
	"untyped parameters": {
		pipeline(extended("select name from items where id = $1 and price > $2", "1", "1.25")),
		pipeline(extended("select id from items where id = any($1) order by id", "{1, 3}")),
		pipeline(extended("select id from items where name = $1", "007")),
		pipeline(extended("select $1::text as a, $2::boolean as b, $3::float8 as c, $4::date as d", "007", "yes", "1.5", "Jan 5 2024")),
		pipeline(extended("select $1 as a", "text")),
		pipeline(extended("select id from items order by id limit $1", "2")),
		pipeline(extended(insertItem+" returning name", "4", "")),
		pipeline(extended(insertItem, "x", "y")), pipeline(extended(insertItem, "99999999999999999999", "y")), pipeline(extended(insertItem, "5", "\xff")),
		pipeline(extended(insertItem, "5")), pipeline(extended("")), pipeline(extended("select 1; select 2")),
	},
	"declared parameters": {
		{parse("", "select name from items where id = $1 and name <> $2", 23, 1043), describe('S', ""), bind("", "", "1", "x"), execute("", 0), syncUp},
		{parse("", "update items set price = $1 where id = $2", 21), describe('S', ""), bind("", "", "3", "2"), execute("", 0), syncUp},
		{parse("", "select name from items where id = $1", 23), &pgproto3.Bind{ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 0, 0, 2}}}, execute("", 0), syncUp},
		{parse("", "select $1 is null as n", 25), &pgproto3.Bind{Parameters: [][]byte{nil}}, execute("", 0), syncUp},
	},
	"named statements": {
		{parse("q", "select id, name, price from items where id = $1"), describe('S', "q"), parse("w", insertItem), describe('S', "w"), syncUp},
		{bind("", "q", "1"), execute("", 0), bind("", "w", "4", "x"), execute("", 0), syncUp},
		{parse("q", "select 1"), syncUp}, {&pgproto3.Close{ObjectType: 'S', Name: "q"}, &pgproto3.Close{ObjectType: 'S', Name: "nope"}, syncUp},
		{bind("", "q", "1"), execute("", 0), syncUp}, {execute("nope", 0), syncUp}, {describe('S', "nope"), syncUp}, {syncUp},
		{parse("", "select id, name, price from items order by id"), binaryResults, describe('P', ""), execute("", 0), syncUp},
		{parse("", "show timezone"), describe('S', ""), bind("", ""), execute("", 0), syncUp},
	},
	"writes up to a Sync are one transaction": {
		pipeline(extended(insertItem, "4", "a"), extended("update items set price = $1 where id > $2", "3", "1"), extended("select count(*) from items")),
		pipeline(extended(insertItem, "5", "b"), extended(insertItem, "1", "c"), extended(insertItem, "6", "d")),
		pipeline(extended(insertItem, "7", "e"), extended(insertItem, "x", "f")),
		pipeline(extended(insertItem+" returning id", "8", "g"), []message{parse("", "select 'open")}),
		pipeline(extended(insertItem, "1", "h"), []message{parse("later", "select 1")}), {parse("later", "select 1"), syncUp},
		pipeline(extended("begin"), extended(insertItem, "9", "i"), extended(insertItem, "10", "j")), pipeline(extended("commit")),
		pipeline(extended("begin"), extended(insertItem, "1", "k"), extended("commit")), pipeline(extended("select 1")), pipeline(extended("commit")),
		slices.Concat(extended(insertItem, "11", "l"), []message{query(insert("1"))}),
	},
	"schema changes come before what follows them": {
		pipeline(extended("select count(*) from items"), extended("create table fresh (id bigint primary key)"), extended("select count(*) from items"),
			extended("alter table fresh add column s text"), extended("insert into fresh (id, s) values ($1, $2) returning s", "1", "a")),
		pipeline(extended("drop table fresh")),
	},
	"portals": {
		{parse("", "select id from items order by id"), bind("", ""), execute("", 2), execute("", 2), execute("", 2), syncUp},
		{query("begin")}, {parse("q", "select id from items order by id"), bind("a", "q"), bind("b", "q"), describe('P', "b"), execute("a", 1), syncUp},
		{execute("b", 3), execute("a", 1), execute("b", 1), syncUp}, pipeline(extended(insertItem, "4", "a")), {execute("a", 0), syncUp},
		{query("commit")}, {execute("a", 0), syncUp}, {bind("c", "q"), bind("c", "q"), syncUp},
		{parse("", insertItem), bind("", "", "5", "b"), execute("", 0), execute("", 0), syncUp},
	},
}
