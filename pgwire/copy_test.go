package pgwire_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/spandreltest"
)

func TestCopy(t *testing.T) {
	t.Parallel()
	// Forty columns reach Spanner's limit on values with few rows.
	const width, perChunk = 40, 500
	ddl := "create table grid (id bigint primary key"
	for i := range width - 1 {
		ddl += fmt.Sprintf(", c%d boolean", i)
	}
	s, proxy := behindProxy(t, notesTable, ddl+")")
	c := s.connect(t, "")
	lines := func(first, n int) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, "%d%s\n", first+i, strings.Repeat(",", width-1))
		}
		return b.String()
	}
	load := func(data string) (int64, error) {
		tag, err := c.PgConn().CopyFrom(t.Context(), strings.NewReader("header\n"+data), "copy grid from stdin csv header")
		return tag.RowsAffected(), err
	}
	count := func(table string) int64 { return c.number("select count(*) from " + table) }

	t.Run("an atomic COPY past the limit stores nothing", func(t *testing.T) {
		_, err := load(lines(0, 2001))
		contains(t, wantState(t, err, "54000").Hint, "partitioned_non_atomic")
		equal(t, "rows", count("grid"), 0)
	})
	t.Run("a duplicate far into a transaction names its line", func(t *testing.T) {
		c.exec("begin; savepoint a")
		_, err := load(lines(0, 60) + lines(7, 1) + lines(60, 5))
		equal(t, "place", wantState(t, err, "23505").Where, "COPY grid, line 62")
		c.exec("rollback to a; commit")
		equal(t, "rows", count("grid"), 0)
	})

	c.exec("set spanner.autocommit_dml_mode = 'partitioned_non_atomic'")
	t.Run("a non-atomic COPY has no limit", func(t *testing.T) {
		equal(t, "rows reported", must(load(lines(0, 2001)))(t), 2001)
		equal(t, "rows", count("grid"), 2001)
	})
	t.Run("a non-atomic COPY that fails says where to go on", func(t *testing.T) {
		_, err := load(lines(10_000, perChunk+10) + "x" + lines(0, 1))
		e := wantState(t, err, "22P02")
		equal(t, "place", e.Where, `COPY grid, line 512, column id: "x0"`)
		equal(t, "detail", e.Detail, "This COPY is not atomic, and 500 rows are stored. Nothing from line 502 on is stored.")
		equal(t, "rows", count("grid"), 2001+perChunk)
	})
	t.Run("a part whose outcome is unknown is named", func(t *testing.T) {
		proxy.Inject(spandreltest.DeleteSession().After(0).On("Commit"))
		_, err := load(lines(20_000, 3))
		contains(t, wantState(t, err, "40003").Detail, "Lines 2 to 4 may be stored.")
	})

	data := func(text string) message { return &pgproto3.CopyData{Data: []byte(text)} }
	const sql = "copy notes (id) from stdin"
	t.Run("the extended protocol sends a Sync before the data", func(t *testing.T) {
		p := s.logIn(t)
		p.send(pipeline(extended(sql))...)
		equal(t, "start", p.until("CopyIn"), "ParseComplete; BindComplete; NoData; CopyInResponse")
		equal(t, "end", p.ask(data("1\n2"), data("2\n"), &pgproto3.CopyDone{}, syncUp), "COPY 2; ready I")
		equal(t, "sum", c.number("select sum(id) from notes"), 23)
	})
	for name, ending := range map[string]struct {
		last message
		want string
	}{
		"gives up":            {&pgproto3.CopyFail{Message: "no"}, "CopyInResponse; ERROR 57014; ready I"},
		"leaves":              {&pgproto3.Terminate{}, "CopyInResponse; closed"},
		"breaks the protocol": {query("select 1"), "CopyInResponse; FATAL 08P01; closed"},
	} {
		t.Run("a client that "+name+" stores nothing", func(t *testing.T) {
			equal(t, "answer", s.logIn(t).ask(query(sql), data("7\n8\n"), ending.last), ending.want)
			equal(t, "rows", count("notes"), 2)
		})
	}
}
