package gormspanner

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorm.io/gorm"
)

// A path names a table, view or index. The default schema is "".
type path struct{ schema, name string }

func (p path) String() string { return when(p.schema != "", p.schema+".") + p.name }

func (d *dialector) newPath(schema, name string) path {
	if d.postgres() && schema == "public" {
		schema = ""
	}
	return path{schema, name}
}

func (d *dialector) parsePath(text string) path {
	first, rest, more := cutName(text)
	if !more {
		return path{name: first}
	}
	name, _, _ := cutName(rest)
	return d.newPath(first, name)
}

func (d *dialector) quotePath(p path) string {
	return when(p.schema != "", d.quote(p.schema)+".") + d.quote(p.name)
}

func (d *dialector) foldPath(p path) path { return path{d.fold(p.schema), d.fold(p.name)} }

// A record is a row of INFORMATION_SCHEMA, by column names in lower case.
// NULL is "", and so is a column that this server lacks.
type record map[string]string

// is reads a flag, which the dialects spell differently.
func (r record) is(column string) bool { return r[column] == "YES" || r[column] == "true" }

func (r record) position() int {
	n, _ := strconv.Atoi(r["ordinal_position"])
	return n
}

// A catalog is the schema as one call of the migrator sees it. It reads each
// view of INFORMATION_SCHEMA once at most, however many tables there are.
// After an error it looks empty, so check err before acting on it.
type catalog struct {
	*dialector
	db    *gorm.DB
	views map[string]*listing
	err   error
}

type listing struct {
	all     []record
	byTable map[path][]record
}

func (c *catalog) tableOf(r record) path { return c.newPath(r["table_schema"], r["table_name"]) }

// list returns the rows of a view that are about the user's tables.
func (c *catalog) list(view string) *listing {
	if l, ok := c.views[view]; ok {
		return l
	}
	l := &listing{byTable: map[path][]record{}}
	if c.err == nil {
		if l.all, c.err = c.read(view); c.err != nil {
			c.err = fmt.Errorf("reading the schema: %w", c.err)
		}
	}
	slices.SortFunc(l.all, func(a, b record) int {
		order := 0
		for _, column := range []string{"table_schema", "table_name", "index_name", "constraint_name"} {
			order = cmp.Or(order, cmp.Compare(a[column], b[column]))
		}
		return cmp.Or(order, cmp.Compare(a.position(), b.position()))
	})
	for _, r := range l.all {
		table := c.foldPath(c.tableOf(r))
		l.byTable[table] = append(l.byTable[table], r)
	}
	c.views[view] = l
	return l
}

// query goes around GORM's callbacks, because a dry run reads the schema too.
// Cloud Spanner refuses INFORMATION_SCHEMA in a read/write transaction, so
// there it takes another connection, unless it would have to wait for one.
func (c *catalog) query(text string) (*sql.Rows, error) {
	stmt := c.db.Statement
	rows, err := stmt.ConnPool.QueryContext(stmt.Context, text)
	if !refused(err) || !inTransaction(stmt.ConnPool) {
		return rows, err
	}
	if pool, _ := c.db.DB(); pool != nil {
		if stats := pool.Stats(); stats.MaxOpenConnections == 0 || stats.InUse < stats.MaxOpenConnections {
			return pool.QueryContext(stmt.Context, text)
		}
	}
	return nil, fmt.Errorf("no other connection is free, so call the migrator outside the transaction: %w", err)
}

func (c *catalog) read(view string) ([]record, error) {
	rows, err := c.query("SELECT * FROM information_schema." + view +
		" WHERE LOWER(table_schema) NOT IN ('information_schema', 'spanner_sys', 'pg_catalog')")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range columns {
		columns[i], targets[i] = strings.ToLower(columns[i]), &cells[i]
	}
	var records []record
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		r := record{}
		for i, cell := range cells {
			if cell != nil {
				r[columns[i]] = fmt.Sprint(cell)
			}
		}
		records = append(records, r)
	}
	return records, rows.Err()
}

// about returns the rows of a view that are about one table.
func (c *catalog) about(view string, table path) []record {
	return c.list(view).byTable[c.foldPath(table)]
}

// matching returns those of them that have a name in a column.
func (c *catalog) matching(view string, table path, column, name string) []record {
	var found []record
	for _, r := range c.about(view, table) {
		if c.fold(r[column]) == c.fold(name) {
			found = append(found, r)
		}
	}
	return found
}

// find returns the first that matches, or nil.
func (c *catalog) find(view string, table path, column, name string) record {
	if found := c.matching(view, table, column, name); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (c *catalog) table(table path) record {
	return c.find("tables", table, "table_type", "BASE TABLE")
}

func (c *catalog) column(table path, name string) record {
	return c.find("columns", table, "column_name", name)
}

func (c *catalog) index(table path, name string) record {
	return c.find("indexes", table, "index_name", name)
}

func (c *catalog) constraint(table path, name string) record {
	return c.find("table_constraints", table, "constraint_name", name)
}

const primaryKeyIndex = "PRIMARY_KEY"

// ownIndexes leaves out the primary key, and those that Spanner keeps for foreign keys.
func (c *catalog) ownIndexes(table path) []record {
	return slices.DeleteFunc(slices.Clone(c.about("indexes", table)), func(r record) bool {
		return r["index_name"] == primaryKeyIndex || r.is("spanner_is_managed")
	})
}

// keyColumns returns an index's key, without the columns that it only stores.
func (c *catalog) keyColumns(table path, index string) []string {
	var columns []string
	for _, r := range c.matching("index_columns", table, "index_name", index) {
		if r.position() > 0 {
			columns = append(columns, r["column_name"])
		}
	}
	return columns
}

// isUnique reports whether a column has the index that stands for a UNIQUE
// constraint, which GORM tells from a unique index. It may date from before
// the table was renamed.
func (c *catalog) isUnique(table path, column string) bool {
	return slices.ContainsFunc(c.ownIndexes(table), func(r record) bool {
		name := r["index_name"]
		key := c.keyColumns(table, name)
		return r.is("is_unique") && len(key) == 1 && c.fold(key[0]) == c.fold(column) &&
			(strings.HasPrefix(name, "uni_") || name == c.db.NamingStrategy.UniqueName(table.String(), column))
	})
}

// storedType returns the type of a row of the view "columns".
func (c *catalog) storedType(column record) columnType {
	t := parseType(column["spanner_type"])
	if t.scalar == timestampType && !c.postgres() {
		options := c.matching("column_options", c.tableOf(column), "column_name", column["column_name"])
		t.stamped = slices.ContainsFunc(options, func(r record) bool {
			return r["option_name"] == "allow_commit_timestamp" && strings.EqualFold(r["option_value"], "true")
		})
	}
	return t
}
