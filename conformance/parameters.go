package conformance

import (
	"database/sql"
	"fmt"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/spandrel/spandrel/errmap"
)

var parameterRules = []rule{
	{"a parameter with no context keeps its type", func(c *check) {
		c.insert(1)
		// The second parameter of the last query is mistyped, so that one is planned.
		for _, query := range []string{"SELECT {1} FROM {items} WHERE name IS NULL OR name = {2}", "SELECT {1} FROM {items} WHERE id = {2}"} {
			for _, v := range []any{"007", int64(7), 1.5, true, abcd, noon, nil, []string{"007"}, "abcd"} {
				c.equal(query, c.next(c.query(query, v, "1")), []any{v})
			}
		}
	}},
	{"a value finds the row that it was stored in", func(c *check) {
		for _, tc := range []struct {
			column string
			arg    any
		}{
			{"c_int64", "12"}, {"c_bool", 1}, {"c_string", abcd}, {"c_string", sampleUUID}, {"c_bytes", "abcd"},
			{"c_numeric", decimal(longDecimal)}, {"c_timestamp", noon.In(tokyo)}, {"c_timestamp", "2024-02-29T21:00:00+09:00"},
			{"c_date", time.Date(2024, 2, 29, 0, 0, 0, 0, tokyo)}, {"c_date", "2024-02-29"},
		} {
			c.run(fmt.Sprintf("%T in %s", tc.arg, tc.column), func(c *check) {
				id := c.storeValue(tc.column, tc.arg)
				const count = "SELECT COUNT(*) FROM {types} WHERE id = ? AND "
				c.returns("1", c.unique(count+tc.column+" = ?"), id, tc.arg)
				c.returns("1", c.unique(count+"? = "+tc.column), id, tc.arg)
				if !c.postgres || tc.column != "c_numeric" { // The emulator cannot search a numeric[].
					c.returns("1", c.unique(count+tc.column+" {in list}(?)"), id, []any{tc.arg})
				}
			})
		}
	}},
	{"a comparison neither rounds its argument nor guesses its zone", func(c *check) {
		c.insert(1, 2)
		c.returns("2", "SELECT id FROM {items} WHERE id > ? AND n = ?", 1.5, "0")
		c.returns("", "SELECT id FROM {items} WHERE id = ?", 1.5)
		c.refused(c.row("SELECT id FROM {items} WHERE id = ?", "12x").Err(), errmap.ErrConversion, "argument 1", "string", "INT64")
		c.refused(c.row("SELECT id FROM {types} WHERE c_timestamp > ?", "2024-02-29").Err(), errmap.ErrConversion, "time zone")
		c.refused(c.row("SELECT id FROM {types} WHERE c_timestamp >= ?", leapDate).Err(), errmap.ErrConversion, "time zone")
		c.refused(c.row("SELECT id FROM {types} WHERE c_date > ?", noon).Err(), errmap.ErrConversion, "time of day")
	}},
	{"a float compares as the type of its column", func(c *check) {
		c.exec("DELETE FROM {types} WHERE true") // The emulator crashes if PostgreSQL compares a NULL real.
		c.returns("1", "SELECT COUNT(*) FROM {types} WHERE id = ? AND c_float32 = ?", c.storeValue("c_float32", 0.1), 0.1)
		id := c.storeValue("c_numeric", "100000000000.000000001")
		c.returns("1", "SELECT COUNT(*) FROM {types} WHERE id = ? AND c_numeric > ?", id, 1e11)
	}},
	{"a fraction is not rounded on its way through an expression", func(c *check) {
		c.insert(1)
		for _, expression := range []string{"COALESCE(?, n)", "n + ?", "(?)"} {
			c.refused(c.try("UPDATE {items} SET n = "+expression+" WHERE true", 1.5), errmap.ErrConversion, "float64", "INT64")
		}
		c.exec("UPDATE {items} SET n = COALESCE(?, n) WHERE true", 2.0)
		c.returns("2", "SELECT n FROM {items}")
	}},
	{"a slice is a list to search", func(c *check) {
		c.insert(1, 2, 3)
		const query = "SELECT id FROM {items} WHERE id {in list}(?) ORDER BY id"
		for _, list := range []any{[]int{1, 3}, counts{3, 1}, []string{"1", "3"}, []any{1, nil, "3"}, [2]uint16{1, 3}} {
			c.returns("1, 3", c.unique(query), list)
		}
		for _, list := range []any{nil, []int{}, []string(nil), []any{}} {
			c.returns("", c.unique(query), list)
		}
	}},
	{"IS NULL takes any argument", func(c *check) {
		for _, v := range []any{nil, "007", 1.5, noon, sql.NullTime{}} {
			c.returns(fmt.Sprint(v == nil || v == sql.NullTime{}), c.unique("SELECT ? IS NULL"), v)
		}
	}},
	{"an optional filter takes NULL or a value", func(c *check) {
		id := c.storeValue("c_date", leapDay)
		for _, query := range []string{
			"SELECT COUNT(*) FROM {types} WHERE ({1} IS NULL OR c_date = {1}) AND id = {2}",
			"SELECT COUNT(*) FROM {types} WHERE c_date = COALESCE({1}, c_date) AND id = {2}",
		} {
			c.returns("1", query, nil, id)
			c.returns("1", query, time.Date(2024, 2, 29, 0, 0, 0, 0, tokyo), id)
			c.returns("0", query, "2000-01-01", id)
			c.returns("1", query, sql.NullString{}, id)
		}
	}},
	{"LIMIT and OFFSET take parameters", func(c *check) {
		c.load(4)
		c.returns("1, 2", "SELECT id FROM {items} ORDER BY id LIMIT ? OFFSET ?", uint8(2), "1")
	}},
	{"a struct is a STRUCT in GoogleSQL", func(c *check) {
		if c.postgres {
			c.Skip("the PostgreSQL dialect has no STRUCT")
		}
		type item struct {
			Key  int `spanner:"id"`
			Name *string
		}
		items := []item{{1, new("007")}, {2, nil}}
		c.returns("1 007", "SELECT @item.id, @item.name", items[0])
		const insert = "INSERT INTO {items} (id, name) SELECT id, name FROM UNNEST(?)"
		c.affected(c.exec(insert, items), 2)
		c.affected(c.exec(insert, []item{}), 0)
		c.returns("1", "SELECT id FROM {items} WHERE (id, name) IN UNNEST(?) AND id < ?", items, "9")
		c.needs(scanColumn)
		var got []item
		c.must(c.row("SELECT ARRAY(SELECT AS STRUCT id, name FROM {items} ORDER BY id)").Scan(&got))
		c.equal("the items", got, items)
	}},
	{"an INTERVAL goes in and comes out", func(c *check) {
		c.needs(intervalType)
		c.needs(scanColumn)
		var got spanner.Interval
		c.must(c.row("SELECT ?", spanner.Interval{Months: 14, Days: -3}).Scan(&got))
		c.equal("the interval", got.String(), "P1Y2M-3D")
		var d time.Duration
		c.must(c.row(c.either("SELECT INTERVAL 90 MINUTE", "SELECT INTERVAL '90 minutes'")).Scan(&d))
		c.equal("the duration", d, 90*time.Minute)
	}},
}

// storeValue stores a new row in the table of types, and returns its id.
func (c *check) storeValue(column string, v any) int64 {
	c.Helper()
	id := c.newID()
	c.exec(insertRow([]string{"id", column}), id, v)
	return id
}
