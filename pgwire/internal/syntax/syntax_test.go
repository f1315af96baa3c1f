package syntax

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

func TestParse(t *testing.T) {
	for sql, want := range map[string]string{
		`TRUNCATE TABLE ONLY A, s."B;" RESTRICT`:      `&{[{public a A} {s B; s."B;"}]}`,
		`copy T ("A", b) from stdin with (freeze on)`: "&{{public t T} [A b]  true ",
		`copy (select ')' from (t)) to stdout`:        "&{{  } [] select ')' from (t) false ",
		`fetch forward all in "C"`:                    "&{C 9223372036854775807 false}",
		`select pg_catalog.set_config('A', '', 'on')`: "&{a  true}",
		`select set_config('a', $1, true)`:            "<nil>",

		"truncate t cascade":                       "0A000",
		"truncate t restart identity":              "0A000",
		"copy t from '/data.csv'":                  "0A000",
		"copy t to program 'gzip'":                 "0A000",
		"copy t from stdin where id > 1":           "0A000",
		"declare c scroll cursor for select 1":     "0A000",
		"declare c cursor with hold for select 1":  "0A000",
		"fetch backward 1 c":                       "0A000",
		"fetch -1 c":                               "0A000",
		"execute p (1 + 1)":                        "0A000",
		"copy t from stdin (encoding 'shift_jis')": "22023",
		"copy (select 1) from stdin":               "42601",
		"copy (select 1 to stdout":                 "42601",
		"copy t from stdin csv nope":               "42601",
		"truncate":                                 "42601",
		"prepare p as":                             "42601",
	} {
		script, err := sqltext.ParseNative(sql, dsn.PostgreSQL)
		if err != nil {
			t.Fatal(err)
		}
		command, err := Parse(script.Statements[0])
		got := fmt.Sprint(command)
		if err != nil {
			got = string(pgerr.From(err).State)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", sql, got, want)
		}
	}
}
