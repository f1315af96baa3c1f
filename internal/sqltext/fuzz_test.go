package sqltext

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spandrel/spandrel/dsn"
)

func FuzzParse(f *testing.F) {
	for _, tt := range scripts {
		f.Add(tt.sql)
	}
	for _, tt := range splits {
		f.Add(tt.sql)
	}
	for _, tt := range generated {
		f.Add(tt.sql)
	}
	for sql := range commands {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, d := range []dsn.Dialect{gsql, pg} {
			checkTokens(t, sql, d)
			script, err := Parse(sql, d)
			if err != nil {
				continue
			}
			for _, s := range script.Statements {
				checkStatement(t, s, script.NumArgs)
				checkSplit(t, s, script.NumArgs)
				s.Generated([]string{"id", "a"})
				if pinned := s.Pin([]string{"id"}, script.NumArgs); pinned != nil {
					checkStatement(t, pinned, script.NumArgs+len(s.outline().rows))
					if columns, _ := pinned.Generated([]string{"id"}); columns != nil {
						t.Fatalf("%q still generates its key", pinned.SQL)
					}
				}
			}
		}
	})
}

// checkTokens: tokens are pieces of the text, in order, and any text survives quoting.
func checkTokens(t *testing.T, sql string, d dsn.Dialect) {
	end := 0
	for token := range Tokens(sql, d) {
		if token.Pos < end || token.Text == "" || !strings.HasPrefix(sql[token.Pos:], token.Text) {
			t.Fatalf("token %+v after offset %d", token, end)
		}
		end = token.end()
		token.Value()
	}
	if got := slices.Collect(Tokens(QuoteName(sql, d), d)); len(got) != 1 || got[0].Kind != QuotedName || got[0].Value() != sql {
		t.Fatalf("the quoted name reads as %+v", got)
	}
}

// checkStatement: what is sent is one statement, of the same kind, whose
// parameters are exactly those declared.
func checkStatement(t *testing.T, s *Statement, args int) {
	if s.Kind == Client {
		if s.Command.Op == 0 {
			t.Fatalf("%q has no operation", s.SQL)
		}
		return
	}
	again, err := ParseNative(s.SQL, s.dialect)
	if err != nil {
		if strings.Contains(err.Error(), "out of range") {
			return // @p99999 was an ordinary name beside the script's other names
		}
		t.Fatalf("%q: %v", s.SQL, err)
	}
	if len(again.Statements) != 1 {
		t.Fatalf("%q is %d statements", s.SQL, len(again.Statements))
	}
	sent := again.Statements[0]
	sameName := func(a, b Param) bool { return a.Name == b.Name && a.Arg >= 0 && a.Arg < args }
	if sent.SQL != s.SQL || sent.Kind != s.Kind || !slices.EqualFunc(s.Params, sent.Params, sameName) {
		t.Fatalf("%q reads again as %q", describe(s), describe(sent))
	}
}

// checkSplit: together the pieces have the same rows, with the same arguments in them.
func checkSplit(t *testing.T, s *Statement, args int) {
	pieces := s.Split(2)
	var got []string
	for _, piece := range pieces {
		checkStatement(t, piece, args)
		if len(piece.Params) > 2 {
			t.Fatalf("%s has too many parameters", describe(piece))
		}
		got = append(got, rowTokens(piece)...)
	}
	if pieces != nil && !slices.Equal(got, rowTokens(s)) {
		t.Fatalf("%s became %s", describe(s), describe(pieces...))
	}
}

func rowTokens(s *Statement) (texts []string) {
	in := s.outline()
	for _, row := range in.rows {
		for token := range Tokens(s.SQL[row.start:row.end], s.dialect) {
			if m := within(span{row.start + token.Pos, row.start + token.end()}, in.marks); len(m) > 0 {
				token.Text = "argument " + strconv.Itoa(m[0].arg)
			}
			texts = append(texts, token.Text)
		}
	}
	return texts
}
