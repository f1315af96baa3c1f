package conformance

import (
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spandrel/spandrel/errmap"
)

var statementRules = []rule{
	{"a parameter binds by its number or its name", func(c *check) {
		c.returns("-1", "SELECT {2} - {1}", 5, 4)
		c.returns("1", "SELECT ? - ?", 5, 4)
		c.returns("b a b", "SELECT {2}, {1}, {2}", "a", "b")
		c.returns("a b a", "SELECT @first, @second, @first", sql.Named("second", "b"), sql.Named("first", "a"))
		c.returns("a b", "SELECT @first, @second", "a", "b")
	}},
	{"a placeholder or semicolon inside a literal, name, comment or hint is left alone", func(c *check) {
		const marks = "? @x $1 ;"
		literals := []string{"'%s'", `"%s"`, "'''%s'''", `r"%s"`}
		if c.postgres {
			literals = []string{"'%s'", "E'%s'", "$$%s$$", "$tag$%s$tag$"}
		}
		for _, literal := range literals {
			c.returns(marks+" 7", "SELECT "+fmt.Sprintf(literal, marks)+", ?", 7)
		}
		c.returns("'"+marks+" 7", "SELECT "+c.either(`'\'`, "'''")+marks+"', ?", 7)
		for _, query := range []string{
			c.either("SELECT ? AS `%s`", `SELECT ? AS "%s"`),
			"SELECT /* %s */ ?",
			"SELECT -- ' %s\n ?",
			c.either("SELECT # %s\n ?", "SELECT /* /* nested */ %s */ ?"),
			c.either("@{USE_ADDITIONAL_PARALLELISM=TRUE /* %s */} SELECT ?", "/*@ USE_ADDITIONAL_PARALLELISM=TRUE */ SELECT ? -- %s"),
		} {
			c.returns("7", fmt.Sprintf(query, marks), 7)
		}
	}},
	{"a wrong number of arguments is an error with both counts", func(c *check) {
		c.refused(c.try(insertItem, 1, 2, 3), errmap.ErrInvalid, "1", "3")
		c.refused(c.try(insertItem), errmap.ErrInvalid, "1", "0")
		c.refused(c.row("SELECT {1}, {2}", 1).Err(), errmap.ErrInvalid, "2", "1")
		c.refused(c.row("SELECT 1", 1).Err(), errmap.ErrInvalid, "0", "1")
		c.holds("")
	}},
	{"a name that the SQL or the call lacks is in the error", func(c *check) {
		c.refused(c.try("SELECT @wanted", sql.Named("wanted", 1), sql.Named("surplus", 2)), errmap.ErrInvalid, "surplus")
		c.refused(c.try("SELECT @wanted, @absent", sql.Named("wanted", 1)), errmap.ErrInvalid, "absent")
	}},
	{"comments, a semicolon, a byte-order mark, CRLF and letter case change nothing", func(c *check) {
		for id, dress := range []string{"/* DROP */ %s", "-- SELECT\r\n%s\r\n", "%s;", "%s ; -- done", "\ufeff%s", "\n\t %s"} {
			c.affected(c.exec(fmt.Sprintf(dress, "iNsErT\r\ninto {items} (id) Values (?)"), id), 1)
			c.returns(strconv.Itoa(id), fmt.Sprintf(dress, "sElEcT id\r\nfrom {items} where id = ?"), id)
			c.returns("false", fmt.Sprintf(dress, "sHoW Auto_Batch_Dml"))
		}
		c.returns("1", "((SELECT 1))")
		c.returns("1", "WITH one AS (SELECT 1 AS n) SELECT n FROM one")
	}},
	{"a leading hint changes nothing", func(c *check) {
		hint := c.either("@{%s} ", "/*@ %s */ ")
		c.returns("1", fmt.Sprintf(hint, "USE_ADDITIONAL_PARALLELISM=TRUE")+"SELECT ?", 1)
		err := c.try(fmt.Sprintf(hint, "LOCK_SCANNED_RANGES=exclusive")+insertItem, 1)
		if errors.Is(err, errmap.ErrInvalid) && strings.Contains(err.Error(), "Unsupported hint") {
			c.Skipf("the server takes no hint on DML: %v", err)
		}
		c.must(err)
		c.holds("1")
	}},
	{"a bad query fails at Query, not at Next", func(c *check) {
		in, _ := c.begin(nil)
		readOnly, _ := c.begin(&sql.TxOptions{ReadOnly: true})
		for _, c := range []*check{c, in, readOnly} {
			c.refused(c.row("SELECT absent FROM {items}").Err(), errmap.ErrUndefinedColumn, "absent")
			c.refused(c.row("SELECT absent FROM {items} WHERE id = ?", 1).Err(), errmap.ErrUndefinedColumn, "absent")
		}
	}},
	{"DML is stored although its rows are not read", func(c *check) {
		rows := c.query(insertItem+" {returning} id", 1)
		c.holds("1")
		c.must(rows.Close())
		c.must(c.query(insertItem, 2).Close())
		in, tx := c.begin(nil)
		c.must(in.query(insertItem+" {returning} id", 3).Close())
		c.must(tx.Commit())
		c.holds("1, 2, 3")
	}},
	{"Exec counts the rows that a statement returns", func(c *check) {
		c.affected(c.exec("INSERT INTO {items} (id) VALUES (1), (2), (3) {returning} id, name"), 3)
		c.affected(c.exec("UPDATE {items} SET n = 1 WHERE id > 1 {returning} *"), 2)
		c.affected(c.exec("SELECT * FROM {items}"), 3)
		c.refused(c.try("SELECT 1 / (id - 3) FROM {items} ORDER BY id"), errmap.ErrOutOfRange)
	}},
	{"LastInsertId needs one returned INT64", func(c *check) {
		id, err := c.exec(insertItem+" {returning} id", 41).LastInsertId()
		c.must(err)
		c.equal("LastInsertId", id, int64(41))
		for i, query := range []string{insertItem, insertItem + " {returning} name", insertItem + ", (99, 0) {returning} id"} {
			_, err = c.exec(query, i).LastInsertId()
			c.refused(err, errmap.ErrUnsupported, "RETURN")
		}
	}},
	{"an INSERT of more than 950 parameters is stored, and returns its rows in order", func(c *check) {
		query, args := longInsert(1)
		c.affected(c.exec(query, args...), longRows)
		query, args = longInsert(1 + longRows)
		want := make([]string, longRows)
		for i := range want {
			want[i] = fmt.Sprint(args[longWidth*i], " ", args[longWidth*i+1])
		}
		c.returns(strings.Join(want, ", "), query+" {returning} id, name", args...)
		c.returns(strconv.Itoa(2*longRows), "SELECT COUNT(*) FROM {items}")
	}},
	{"an INSERT of more than 950 parameters is atomic", func(c *check) {
		c.insert(longRows)
		query, args := longInsert(1)
		c.refused(c.try(query, args...), errmap.ErrDuplicateKey)
		in, tx := c.begin(nil)
		in.insert(0)
		c.refused(in.try(query, args...), errmap.ErrDuplicateKey)
		c.must(tx.Commit())
		c.holds("0, " + strconv.Itoa(longRows))
	}},
}

const longRows, longWidth = 320, 3

// longInsert returns an INSERT that has too many parameters for Spanner.
func longInsert(firstID int) (query string, args []any) {
	for i := range longRows {
		args = append(args, firstID+i, "item"+strconv.Itoa(i), i)
	}
	return "INSERT INTO {items} (id, name, n) VALUES (?, ?, ?)" + strings.Repeat(", (?, ?, ?)", longRows-1), args
}
