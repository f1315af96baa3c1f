package conformance

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
)

var (
	idOnly    = []string{"id"}
	idAndName = []string{"id", "name"}
	idAndN    = []string{"id", "n"}
)

var bulkRules = []rule{
	{"mutations insert, update, upsert and replace, in order", func(c *check) {
		items := c.items()
		c.must(c.apply(
			spandrel.Insert(items, idAndName, []any{1, "a"}, []any{2, "b"}, []any{3, "c"}),
			spandrel.Update(items, idAndN, []any{1, 10}),
			spandrel.Upsert(items, idAndN, []any{2, 20}, []any{4, 40}),
			spandrel.Replace(items, idAndN, []any{3, 30}),
		))
		c.returns("1 a 10, 2 b 20, 3 <nil> 30, 4 <nil> 40", "SELECT id, name, n FROM {items} ORDER BY id")
	}},
	{"mutations delete by key, by range and all", func(c *check) {
		c.load(8)
		c.must(c.apply(
			spandrel.Delete(c.items(), spandrel.Key{0}, spandrel.Key{"99"}),
			spandrel.DeleteRange(c.items(), spandrel.KeyRange{Start: spandrel.Key{1}, End: spandrel.Key{3}}),
			spandrel.DeleteRange(c.items(), spandrel.KeyRange{Start: spandrel.Key{4}, End: spandrel.Key{6}, ExcludeStart: true, IncludeEnd: true}),
		))
		c.holds("3, 4, 7")
		c.must(c.apply(spandrel.DeleteAll(c.items())))
		c.holds("")
	}},
	{"mutations are all or nothing", func(c *check) {
		c.insert(1)
		first := spandrel.Insert(c.items(), idOnly, []any{2})
		c.refused(c.apply(first, spandrel.Insert(c.items(), idOnly, []any{1})), errmap.ErrDuplicateKey)
		c.refused(c.apply(first, spandrel.Update(c.items(), idAndN, []any{9, 1})), errmap.ErrNotFound)
		c.refused(c.apply(first, spandrel.Insert(c.items(), idAndN, []any{3})), errmap.ErrInvalid)
		c.refused(c.apply(first, spandrel.Insert(c.names.Replace("{unmade}"), idOnly, []any{3})), errmap.ErrUndefinedTable)
		c.holds("1")
	}},
	{"mutations in a transaction wait for Commit, and ROLLBACK TO drops them", func(c *check) {
		in, tx := c.begin(nil)
		in.insert(1)
		c.must(in.apply(spandrel.Insert(c.items(), idOnly, []any{2}), spandrel.Delete(c.items(), spandrel.Key{1})))
		in.holds("1")
		in.exec("SAVEPOINT kept")
		c.must(in.apply(spandrel.Insert(c.items(), idOnly, []any{3})))
		in.exec("ROLLBACK TO kept")
		c.must(tx.Commit())
		c.holds("2")
	}},
	{"an at-least-once mutation is stored", func(c *check) {
		c.must(c.with(spandrel.AtLeastOnce()).apply(spandrel.Upsert(c.items(), idOnly, []any{1})))
		c.holds("1")
	}},
	{"CopyFrom loads in several commits and reports its progress", func(c *check) {
		const rows = 6
		var progress []int64
		options := &spandrel.CopyOptions{Progress: func(stored int64) { progress = append(progress, stored) }}
		stored, err := spandrel.CopyFrom(c.ctx, c.on, c.items(), idAndName, itemRows(rows, largeName, nil), options)
		c.must(err)
		c.equal("rows stored", stored, int64(rows))
		if len(progress) < 2 || !slices.IsSorted(progress) || slices.Max(progress) != rows {
			c.Errorf("progress: %v", progress)
		}
		c.returns("6", "SELECT COUNT(*) FROM {items} WHERE LENGTH(name) = ?", len(largeName))
	}},
	{"CopyFrom accounts for every row when it fails", func(c *check) {
		broken := errors.New("the source broke")
		_, err := spandrel.CopyFrom(c.ctx, c.on, c.items(), idAndName, itemRows(5, largeName, broken), nil)
		c.refused(err, broken)
		c.accounted(err)

		c.exec("DELETE FROM {items} WHERE true")
		c.insert(4)
		_, err = spandrel.CopyFrom(c.ctx, c.on, c.items(), idAndName, itemRows(5, largeName, nil), nil)
		c.refused(err, errmap.ErrDuplicateKey)
		c.accounted(err)
	}},
	{"CopyFrom upserts, and in a transaction waits for Commit", func(c *check) {
		c.insert(1)
		in, tx := c.begin(nil)
		_, err := spandrel.CopyFrom(c.ctx, in.on, c.items(), idAndName, itemRows(2, "new", nil), &spandrel.CopyOptions{Upsert: true})
		c.must(err)
		c.holds("1")
		c.must(tx.Commit())
		c.returns("0 new <nil>, 1 new 0", "SELECT id, name, n FROM {items} ORDER BY id")
	}},
	{"partitioned DML changes every matching row", func(c *check) {
		c.load(20)
		n, err := c.with(spandrel.PartitionedDML()).exec("UPDATE {items} SET n = 7 WHERE id >= 5").RowsAffected()
		if c.must(err); n < 1 || n > 15 {
			c.Errorf("RowsAffected is %d, which is no lower bound of 15", n)
		}
		c.returns("15", "SELECT COUNT(*) FROM {items} WHERE n = 7")
		conn := c.conn()
		conn.exec("SET autocommit_dml_mode = 'partitioned_non_atomic'")
		c.refused(conn.try(insertItem, 99), errmap.ErrInvalid, "autocommit_dml_mode")
		conn.exec("DELETE FROM {items} WHERE id > 1")
		c.holds("0, 1")
	}},
	{"partitioned DML takes parameters", func(c *check) {
		c.load(3)
		err := c.with(spandrel.PartitionedDML()).try("DELETE FROM {items} WHERE id >= ?", "1")
		if errors.Is(err, errmap.ErrSyntax) && strings.Contains(err.Error(), `Unexpected "$1"`) {
			c.Skipf("the server reads partitioned DML as GoogleSQL: %v", err)
		}
		c.must(err)
		c.holds("0")
	}},
	{"a partitioned query returns every row once", func(c *check) {
		c.load(20)
		const query = "SELECT id FROM {items} WHERE id < ?"
		automatic := c.with(spandrel.Set("auto_partition_mode", "true"))
		for _, text := range []string{c.text(c.query("RUN PARTITIONED QUERY "+query, 6)), c.text(automatic.query(c.unique(query), "6"))} {
			c.equal("ids", slices.Sorted(strings.SplitSeq(text, ", ")), []string{"0", "1", "2", "3", "4", "5"})
		}
		empty := c.query("RUN PARTITIONED QUERY "+query, 0)
		names, err := empty.Columns()
		c.must(err)
		c.equal("the columns of an empty result", names, idOnly)
	}},
}

// largeName makes a few rows fill a commit of CopyFrom.
var largeName = strings.Repeat("x", 1<<20)

func (c *check) items() string { return c.names.Replace("{items}") }

func (c *check) apply(mutations ...spandrel.Mutation) error {
	return spandrel.Apply(c.ctx, c.on, mutations...)
}

// itemRows yields the ids below n in one reused slice, and then failure if set.
func itemRows(n int, name string, failure error) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		row := []any{0, name}
		for id := range n {
			if row[0] = id; !yield(row, nil) {
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}

func (c *check) load(n int) {
	c.Helper()
	_, err := spandrel.CopyFrom(c.ctx, c.on, c.items(), idAndName, itemRows(n, "", nil), nil)
	c.must(err)
}

// accounted compares the account of a failed load with the items that have a name.
func (c *check) accounted(err error) {
	c.Helper()
	account, ok := errors.AsType[*errmap.CopyError](err)
	if !ok {
		c.Fatalf("got the error %v; want a CopyError", err)
	}
	var want, got []int64
	for id := range account.Read {
		if !slices.ContainsFunc(account.NotStored, func(r errmap.RowRange) bool { return r.Start <= id && id < r.End }) {
			want = append(want, id)
		}
	}
	rows := c.query("SELECT id FROM {items} WHERE name IS NOT NULL ORDER BY id")
	for row := c.next(rows); row != nil; row = c.next(rows) {
		got = append(got, row[0].(int64))
	}
	c.equal("the stored ids", got, want)
	c.equal("Stored", account.Stored, int64(len(got)))
}
