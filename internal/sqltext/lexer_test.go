package sqltext

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spandrel/spandrel/dsn"
)

const (
	gsql = dsn.GoogleSQL
	pg   = dsn.PostgreSQL
)

func TestOneToken(t *testing.T) {
	for _, tt := range []struct {
		d     dsn.Dialect
		sql   string
		kind  TokenKind
		value string
	}{
		{gsql, `'a\'?;'`, String, `a'?;`},
		{gsql, `"\x41\101\u00e9\n\xe9"`, String, "AAé\né"},
		{gsql, `b'\xe9'`, String, "\xe9"},
		{gsql, `''`, String, ""},
		{gsql, `"""a"b""c\""""`, String, `a"b""c"`},
		{gsql, `R'a\'\n'`, String, `a\'\n`},
		{gsql, "bR\"\"\"a\nb\"\"\"", String, "a\nb"},
		{gsql, "`a\\`?`", QuotedName, "a`?"},
		{gsql, "@`select`", Parameter, "select"},
		{gsql, "@a_1", Parameter, "a_1"},
		{gsql, "@@error", Variable, "@@error"},
		{gsql, `@{a='}', b=@c /*}*/}`, Hint, `@{a='}', b=@c /*}*/}`},
		{gsql, "1.5e-3", Number, "1.5e-3"},
		{gsql, "0xFF", Number, "0xFF"},
		{gsql, "/* /* */ a # ? \r\n\u00a0-- ;", Word, "a"},
		{gsql, `'a\'`, Unterminated, `'a\'`},
		{gsql, "@{a", Unterminated, "@{a"},
		{gsql, "/*/", Unterminated, "/*/"},
		{pg, `'a''\'`, String, `a'\`},
		{pg, `E'a\'''\n\303\251\v'`, String, "a''\név"},
		{pg, "$$'?$$", String, "'?"},
		{pg, "$a$ $$ $b$ $a$", String, " $$ $b$ "},
		{pg, `"a""\"`, QuotedName, `a"\`},
		{pg, "é$1", Word, "é$1"},
		{pg, "$12", Parameter, "12"},
		{pg, "/* /* */ ' */ a", Word, "a"},
		{pg, "/*@ a=? */", Hint, "/*@ a=? */"},
		{pg, "/* /* */", Unterminated, "/* /* */"},
		{pg, "$a$ $$", Unterminated, "$a$ $$"},
	} {
		t.Run(tt.sql, func(t *testing.T) {
			got := slices.Collect(Tokens(tt.sql, tt.d))
			if len(got) != 1 || got[0].Kind != tt.kind || got[0].Value() != tt.value {
				t.Errorf("got %+v, want kind %d and value %q", got, tt.kind, tt.value)
			}
		})
	}
}

func TestPostgreSQLOperators(t *testing.T) {
	var got []string
	for token := range Tokens("a?|b?&c@>d<@e@@f#g->>h::i<=@j?||k", pg) {
		got = append(got, token.Text)
	}
	if want := "a ?| b ?& c @> d <@ e @@ f # g ->> h :: i <= @j ? || k"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}

func TestQuotePath(t *testing.T) {
	if got := fmt.Sprint(QuotePath("s.a`b", gsql), " ", QuotePath(`s.a"b`, pg)); got != "`s`.`a\\`b` \"s\".\"a\"\"b\"" {
		t.Error(got)
	}
}
