package catalog

import (
	"cmp"
	"errors"
	"strings"
	"testing"
	"time"
)

func TestRewrite(t *testing.T) {
	session := &Session{User: "o'hara", Database: "d", Version: "v", PID: 7, Zone: time.UTC, MaxSize: 1000, Setting: func(name string) (string, error) {
		if name != "timezone" {
			return "", errors.New("unknown")
		}
		return "UTC", nil
	}}
	for _, c := range []struct{ name, sql, want string }{
		{"a call names its column", "SELECT pg_catalog.VERSION(), current_schema", `SELECT 'v'::text as "version" , 'public'::text as "current_schema"`},
		{"an alias is kept", "select version() v, current_database() as d", "select 'v'::text v, 'd'::text as d"},
		{"an argument gets no name", "select coalesce(a, current_user, b) from t order by a, user", "select coalesce(a, 'o''hara'::text , b) from t order by a, 'o''hara'::text"},
		{"a subquery", "delete from t where a in (select pg_backend_pid()) returning user", `delete from t where a in (select 7::bigint as "pg_backend_pid" ) returning 'o''hara'::text as "user"`},
		{"settings", "select 1 where current_setting('TimeZone') = current_setting('x', true)", "select 1 where 'UTC'::text = null::text"},
		{"catalog tables", "select pg_type.oid from pg_type, pg_class c join pg_catalog.pg_am on true", "select pg_type.oid from pg_catalog.pg_type , pg_catalog.pg_class c join pg_catalog.pg_am on true"},
		{"literals, names and comments", `select 'version()', $$current_user$$, "user", e'\' user' /* version() */ from t -- user`, ""},
		{"columns and functions of the user's", "select version, t.user, s.version(), a as user, pg_type from t where version = 1", ""},
		{"a setting that is not a literal", "select current_setting($1)", ""},
		{"date_trunc gets a zone", "select date_trunc('day', f(a, array[b, c])), date_trunc('day', a, 'x')", "select date_trunc('day', f(a, array[b, c]), 'UTC'::text), date_trunc('day', a, 'x')"},
		{"an open parenthesis", "select version(", ""},
	} {
		got, err := Rewrite(c.sql, session)
		if got, want := strings.Join(strings.Fields(got), " "), cmp.Or(c.want, c.sql); err != nil || got != want {
			t.Errorf("%s:\n got %s, %v\nwant %s", c.name, got, err, want)
		}
		if c.want != "" && !Concerns(c.sql) {
			t.Errorf("%s: Concerns passes it over", c.name)
		}
	}
}

func TestRecognizeTakesOnlyWhatItKnows(t *testing.T) {
	const from = " from pg_catalog.pg_namespace n "
	for sql, want := range map[string]bool{
		`select n.nspname as "Name"` + from + "where n.nspname !~ '^pg_' and n.nspname <> 'x' order by 1": true,
		"select n.nspname" + from + "order by 1":                                                          true,
		"select n.nspname, n.oid" + from + "order by 1":                                                   false,
		"select count(*)" + from + "order by 1":                                                           false,
		"select n.nspname" + from + "order by 1 limit 1":                                                  false,
		"select n.nspname" + from + "where n.nspname = 'a' or n.nspname = 'b' order by 1":                 false,
		"select n.nspname" + from + "where n.nspname = $1 order by 1":                                     false,
		"select 'select n.nspname" + from + "order by 1'":                                                 false,
		"select": false,
	} {
		if got := Recognize(sql) != nil; got != want {
			t.Errorf("%s: recognized is %t", sql, got)
		}
	}
}
