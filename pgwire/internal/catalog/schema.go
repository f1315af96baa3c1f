package catalog

import (
	"cmp"
	"context"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// A Source reads from Spanner for this package.
type Source interface {
	// Strings runs a query on the information schema. It gives NULL as "".
	Strings(ctx context.Context, sql string, args ...string) ([][]string, error)
	// Databases lists the ids of the instance's databases.
	Databases(ctx context.Context) ([]string, error)
}

// A relation is a table, view, index or sequence.
type relation struct {
	schema, name string
	kind         string // pg_class.relkind
	// These are for an index. Its name in Spanner differs for a primary key.
	table, index    string
	unique, primary bool
	filter          string
}

// oid stands for the relation between psql's queries. Spanner has no such numbers.
func (r *relation) oid() string {
	return strconv.Itoa(int(crc32.ChecksumIEEE([]byte(r.kind+r.schema+"\x00"+r.name)) >> 1))
}

const systemSchemas = `('information_schema', 'spanner_sys', 'pg_catalog', 'spanner')`

func loadRelations(ctx context.Context, source Source) ([]*relation, error) {
	rows, err := source.Strings(ctx, `
		select table_schema, table_name, case table_type when 'VIEW' then 'v' else 'r' end, '', '', ''
		from information_schema.tables where table_schema not in `+systemSchemas+`
		union all
		select table_schema, index_name, 'i', table_name, is_unique, filter
		from information_schema.indexes where table_schema not in `+systemSchemas+` and spanner_is_managed = 'NO'
		union all
		select sequence_schema, sequence_name, 'S', '', '', '' from information_schema.sequences`)
	var relations []*relation
	for _, row := range rows {
		r := &relation{schema: row[0], name: row[1], kind: row[2], table: row[3], index: row[1], unique: row[4] == "YES", filter: row[5]}
		if r.primary = r.kind == "i" && r.name == "PRIMARY_KEY"; r.primary {
			r.name = r.table + "_pkey"
		}
		relations = append(relations, r)
	}
	slices.SortFunc(relations, func(a, b *relation) int {
		return cmp.Or(cmp.Compare(a.schema, b.schema), cmp.Compare(a.name, b.name))
	})
	return relations, err
}

// A Column is a column of a table or view.
type Column struct {
	Name string
	// Type is as DDL spells it, such as "character varying(10)".
	Type               string
	Default            string // or the expression of a generated column
	NotNull, Generated bool
}

// Length returns the most characters that a value may have, or zero.
func (c *Column) Length() int {
	_, length, _ := strings.Cut(c.Type, "character varying(")
	n, _ := strconv.Atoi(strings.TrimSuffix(length, ")"))
	return n
}

// Columns returns the columns of a table in order, or none if there is no such table.
func Columns(ctx context.Context, source Source, schema, table string) ([]Column, error) {
	rows, err := source.Strings(ctx, `
		select column_name, spanner_type, coalesce(generation_expression, column_default), is_nullable, is_generated
		from information_schema.columns where table_schema = $1 and table_name = $2 order by ordinal_position`, schema, table)
	var columns []Column
	for _, row := range rows {
		columns = append(columns, Column{Name: row[0], Type: row[1], Default: row[2], NotNull: row[3] == "NO", Generated: row[4] == "ALWAYS"})
	}
	return columns, err
}

// An indexColumn is a key of an index, or a column that it includes.
type indexColumn struct {
	name, typ       string
	key, descending bool
}

// loadIndexColumns returns the columns of a table's indexes, by Spanner's name for each.
func loadIndexColumns(ctx context.Context, source Source, schema, table string) (map[string][]indexColumn, error) {
	rows, err := source.Strings(ctx, `
		select index_name, column_name, spanner_type, column_ordering from information_schema.index_columns
		where table_schema = $1 and table_name = $2 order by ordinal_position nulls last`, schema, table)
	columns := map[string][]indexColumn{}
	for _, row := range rows {
		columns[row[0]] = append(columns[row[0]], indexColumn{name: row[1], typ: row[2], key: row[3] != "", descending: row[3] == "DESC"})
	}
	return columns, err
}

// A foreignKey has its tables and columns as SQL spells them.
type foreignKey struct {
	name, table, target, onDelete string
	columns, targetColumns        []string
}

func (k *foreignKey) definition() string {
	text := "FOREIGN KEY (" + strings.Join(k.columns, ", ") + ") REFERENCES " + k.target + "(" + strings.Join(k.targetColumns, ", ") + ")"
	if k.onDelete != "NO ACTION" {
		text += " ON DELETE " + k.onDelete
	}
	return text
}

func loadForeignKeys(ctx context.Context, source Source) ([]*foreignKey, error) {
	rows, err := source.Strings(ctx, `
		select r.constraint_name, r.delete_rule, k.table_schema, k.table_name, k.column_name, u.table_schema, u.table_name, u.column_name
		from information_schema.referential_constraints r
		join information_schema.key_column_usage k on k.constraint_schema = r.constraint_schema and k.constraint_name = r.constraint_name
		join information_schema.key_column_usage u on u.constraint_schema = r.unique_constraint_schema
			and u.constraint_name = r.unique_constraint_name and u.ordinal_position = k.position_in_unique_constraint
		order by r.constraint_name, r.constraint_schema, k.ordinal_position`)
	var keys []*foreignKey
	k := new(foreignKey)
	for _, row := range rows {
		if table := qualified(row[2], row[3]); k.name != row[0] || k.table != table {
			k = &foreignKey{name: row[0], onDelete: row[1], table: table, target: qualified(row[5], row[6])}
			keys = append(keys, k)
		}
		k.columns, k.targetColumns = append(k.columns, quoted(row[4])), append(k.targetColumns, quoted(row[7]))
	}
	return keys, err
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// quoted returns a name for display.
func quoted(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return sqltext.QuoteName(name, dsn.PostgreSQL)
}

func qualified(schema, name string) string {
	if schema == "public" {
		return quoted(name)
	}
	return quoted(schema) + "." + quoted(name)
}
