package sqltext

import (
	"slices"
	"testing"

	"github.com/spandrel/spandrel/dsn"
)

func onlyStatement(t *testing.T, sql string, d dsn.Dialect) *Statement {
	t.Helper()
	script, err := Parse(sql, d)
	if err != nil {
		t.Fatal(err)
	}
	return script.Statements[0]
}

func TestAParameterHasThePlaceThatTellsMostOfItsType(t *testing.T) {
	for sql, want := range map[string][]Place{
		"SELECT ?, f(?) LIMIT ?":                                {Elsewhere, Elsewhere, Elsewhere},
		"INSERT INTO t (a, b) VALUES (?, f(?)), (1, ?)":         {Direct, Elsewhere, Direct},
		"UPDATE t SET a = ?, b = b + ? WHERE t.c <= ?":          {Direct, Elsewhere, Direct},
		"SELECT 1 FROM t WHERE a IN (?, ? + 1) AND b = ? * 2":   {Direct, Elsewhere, Factor},
		"SELECT ? - ?, a / ? FROM t":                            {Paired, Paired, Factor},
		"SELECT @x FROM t WHERE a = @x":                         {Direct},
		"SELECT ? IS NULL, (? is not null), a + ? IS NULL":      {Tested, Tested, Elsewhere},
		"SELECT 1 FROM t WHERE (@x IS NULL OR a = @x) AND b=@y": {Optional, Direct},
		"SELECT '? IS NULL' /* = */ , ?":                        {Elsewhere},
	} {
		for _, d := range []dsn.Dialect{dsn.GoogleSQL, dsn.PostgreSQL} {
			if got := onlyStatement(t, sql, d).Places(); !slices.Equal(got, want) {
				t.Errorf("%s in %v: got %v, want %v", sql, d, got, want)
			}
		}
	}
}

func TestSubstituteChangesOnlyTheChosenPlaceholders(t *testing.T) {
	s := onlyStatement(t, "SELECT '$2', $1 IS NULL WHERE $2 IS NULL OR a=$2", dsn.PostgreSQL)
	got := s.Substitute(func(param int, tested bool) string {
		if s.Params[param].Name == "p2" && tested {
			return "0"
		}
		return ""
	})
	if want := "SELECT '$2', $1 IS NULL WHERE  0 IS NULL OR a=$2"; got.SQL != want || s.SQL == want {
		t.Errorf("got %q from %q, want %q", got.SQL, s.SQL, want)
	}
}
