//go:build unix

package pgwire_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestPsqlDescribesTheSchema(t *testing.T) {
	t.Parallel()
	s := onEmulator(t,
		`create table shops (id bigint primary key, name varchar(10) not null default 'x', next bigint generated always as (id + 1) stored, constraint named check (name <> ''))`,
		`create table "Orders" (id bigint primary key, shop bigint, at timestamptz, constraint placed foreign key (shop) references shops (id))`,
		`create unique index by_shop on "Orders" (shop desc) include (at)`,
		`create view shop_ids sql security invoker as select shops.id from shops`,
		`create sequence numbers bit_reversed_positive`, `create schema old`, `create table old.things (id bigint primary key)`)
	for _, c := range []struct {
		command string
		want    []string
	}{
		{`\dt`, []string{"Schema|Name|Type|Owner\npublic|Orders|table|postgres\npublic|shops|table|postgres\n(2 rows)"}},
		{`\dt+ old.t*`, []string{"old|things|table|postgres|permanent|", "(1 row)"}},
		{`\di`, []string{"public|by_shop|index|postgres|Orders\npublic|shops_pkey|index|postgres|shops\n(3 rows)"}},
		{`\d`, []string{"numbers|sequence", "shop_ids|view", "(4 rows)"}},
		{`\dn`, []string{"old|postgres\npublic|postgres\n(2 rows)"}},
		{`\l`, []string{"|postgres|UTF8|"}},
		{`\d shops`, []string{"name|character varying(10)||not null|'x'", "next|bigint|||generated always as", `"shops_pkey" PRIMARY KEY, btree (id)`,
			`"named" CHECK (`, `TABLE ""Orders"" CONSTRAINT "placed" FOREIGN KEY (shop) REFERENCES shops(id)`}},
		{`begin; delete from shops where true; \d+ "Orders"`, []string{"at|timestamp with time zone|", `"by_shop" UNIQUE, btree (shop DESC) INCLUDE (at)`, `    "placed" FOREIGN KEY`}},
		{`\d by_shop`, []string{"shop|bigint|yes|shop\nat|timestamp with time zone|no|at", `unique, btree, for table "public.Orders"`}},
		{`\d+ shop_ids`, []string{"View definition:\nSELECT id FROM shops"}},
		{`\d numbers`, []string{`Sequence "public.numbers"`}},
		{`select version(), current_schema(), current_user;`, []string{"version|current_schema|current_user\nPostgreSQL 14.1 (spandrel on Cloud Spanner)|public|postgres"}},
		{`select relname from pg_class c where relname like 'shop%' and pg_table_is_visible(c.oid) order by 1;`, []string{"shop_ids\nshops\n(2 rows)"}},
		{`\du`, []string{"\npostgres|"}},
		{`\du+`, []string{"\npostgres|"}},
		{"\\set FETCH_COUNT 1\nselect x from unnest(array[1, 2]) as x order by x;", []string{"x\n1\n2\n(2 rows)"}},
	} {
		t.Run(c.command, func(t *testing.T) {
			out, err := s.run(t, c.command, "psql", "--no-align", "--set=ON_ERROR_STOP=1")
			if contains(t, out, c.want...); err != nil {
				t.Error(err)
			}
		})
	}
	t.Run("ON_ERROR_ROLLBACK keeps the good statements", func(t *testing.T) {
		out, _ := s.run(t, `begin; insert into shops (id) values (1); insert into shops (id) values (1); insert into shops (id) values (2); commit;
			select 'stored', count(*) from shops;`, "psql", "--no-align", "--set=ON_ERROR_ROLLBACK=on")
		contains(t, out, "ERROR:", "COMMIT", "stored|2")
	})
}

func TestPsqlCopiesFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	s := onEmulator(t, `create table people (name varchar(8), id bigint primary key, born date, paid numeric)`)
	const stored = "Zoë|1|2024-02-01|1.50\n"
	for _, c := range []struct {
		name, before, options, file string
		want                        []string
	}{
		{"a byte-order mark is no part of the first value", "", "", "\uFEFFZoë,1,2024-02-01,1.50\r\n", []string{stored}},
		{"empty cells are NULL", "", "", ",1,,\n\"\",2,,\n", []string{"∅|1|∅|∅\n|2|∅|∅\n"}},
		{"semicolons", "", "delimiter ';'", "Zoë;1;1 Feb 2024;1.50", []string{stored}},
		{"a chosen order reads any date", "set datestyle = 'dmy';", "", "Zoë,1,01.02.2024,1.50\n", []string{stored}},
		{"Windows-1252", "", "encoding 'win1252'", "Zo\xeb,1,2024/2/1,1.50\n", []string{stored}},

		{"an ambiguous date is refused", "", "", "a,1,,\nb,2,01/02/2024,\n", []string{"is ambiguous", "SET DateStyle", `line 2, column born: "01/02/2024"`, "(0 rows)"}},
		{"a year of two digits is refused", "set datestyle = 'dmy';", "", "a,1,01/02/24,\n", []string{"no year of four digits", "(0 rows)"}},
		{"undeclared semicolons", "", "", "a;1;;\n", []string{"separated by ';'", "DELIMITER", "line 1"}},
		{"an undeclared header", "", "", "name,id,born,paid\na,1,,\n", []string{"The HEADER option", "(0 rows)"}},
		{"a header in another order", "", "header", "Name,Paid,Born,ID\na,2,,1\n", []string{`got "Paid", expected "id"`, "(0 rows)"}},
		{"a decimal comma", "", "delimiter ';'", "a;1;;1,50\n", []string{"a point before any decimals", "column paid"}},
		{"an empty line", "", "", "a,1,,\n\n", []string{"The line is empty", "line 2"}},
		{"a row of empty cells", "", "", "a,1,,\n,,,\n", []string{"only empty cells", "line 2"}},
		{"a title", "", "", "People in 2024\na,1,,\n", []string{"no titles", `line 1: "People in 2024"`}},
		{"undeclared Windows-1252", "", "", "Zo\xeb,1,,\n", []string{"0xeb", "ENCODING 'WIN1252'"}},
		{"UTF-8 declared as something else", "", "encoding 'win1252'", "\uFEFFZoë,1,,\n", []string{"byte-order mark of UTF-8"}},
		{"UTF-16", "", "", "\xff\xfea\x00,\x001\x00\n\x00", []string{"UTF-16"}},
		{"a long value", "", "", "\"a\nb\",1,,\nMaximilian,2,,\n", []string{"too long for type character varying(8)", "line 3, column name"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "people.csv")
			must(0, os.WriteFile(file, []byte(c.file), 0o600))(t)
			script := "truncate people;" + c.before + "\n\\copy people from '" + file + "' csv " + c.options + "\nselect * from people order by id;"
			contains(t, must(s.run(t, script, "psql", "--no-align", "--pset=null=∅"))(t), c.want...)
		})
	}
}

func TestPgbench(t *testing.T) {
	t.Parallel()
	const clients, transactions = 3, 8
	s := onEmulator(t, `create table accounts (id bigint primary key, balance bigint, moves bigint)`)
	c := s.connect(t, "")
	c.exec("insert into accounts (id, balance, moves) values (1, 0, 0), (2, 0, 0), (3, 0, 0)")
	script := filepath.Join(t.TempDir(), "transfer.sql")
	must(0, os.WriteFile(script, []byte(`
\set a random(1, 3)
\set b random(1, 3)
\set amount random(-50, 50)
begin;
update accounts set balance = balance - :amount, moves = moves + 1 where id = :a;
select balance from accounts where id = :b \gset
update accounts set balance = :balance::bigint + :amount where id = :b;
end;
`), 0o600))(t)
	for i, mode := range []string{"simple", "extended", "prepared"} {
		out, err := s.run(t, "", "pgbench", "--no-vacuum", "--protocol="+mode, "--file="+script, "--max-tries=1000",
			"--client="+strconv.Itoa(clients), "--transactions="+strconv.Itoa(transactions))
		if err != nil {
			t.Fatalf("%s: %v\n%s", mode, err, out)
		}
		equal(t, mode+": transfers", c.number("select sum(moves) from accounts"), int64((i+1)*clients*transactions))
		equal(t, mode+": total", c.number("select sum(balance) from accounts"), 0)
	}
}
