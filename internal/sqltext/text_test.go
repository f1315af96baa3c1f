package sqltext

import (
	"strings"
	"testing"

	"github.com/spandrel/spandrel/dsn"
)

func TestANoBreakSpaceIsASpaceExceptInALiteral(t *testing.T) {
	script, err := Parse("SELECT\u00a0'a\u00a0b',\u00a0x\u00a0FROM t", dsn.PostgreSQL)
	if want := "SELECT 'a\u00a0b', x FROM t"; err != nil || script.Statements[0].SQL != want {
		t.Errorf("got %+v, %v; want %q", script, err, want)
	}
}

func TestAnotherEncodingIsRefusedByLine(t *testing.T) {
	if _, err := Parse("SELECT 'ë',\n'Zo\xeb'", dsn.GoogleSQL); err == nil || !strings.Contains(err.Error(), "line 2 of the SQL is not valid UTF-8") {
		t.Errorf("the error is %v", err)
	}
}
