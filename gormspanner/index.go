package gormspanner

import (
	"database/sql"
	"slices"
	"strings"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/migrator"
	"gorm.io/gorm/schema"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// parsing guards schema.ParseIndexes, which writes to the model's shared fields.
var parsing sync.Mutex

func indexesOf(model *schema.Schema) []*schema.Index {
	parsing.Lock()
	defer parsing.Unlock()
	return model.ParseIndexes()
}

// lookIndex takes the name of an index or of one of its fields. It may return nil.
func (s subject) lookIndex(name string) *schema.Index {
	parsing.Lock()
	defer parsing.Unlock()
	return s.model.LookIndex(name)
}

func (s subject) indexName(name string) string {
	if index := s.lookIndex(name); index != nil {
		return index.Name
	}
	return name
}

// A uniqueKey is a unique index that a model declares.
type uniqueKey struct {
	name    string
	columns []string
}

// uniqueIndexes parses a model's tags once, as every upsert needs the answer.
func (d *dialector) uniqueIndexes(model *schema.Schema) []uniqueKey {
	if keys, ok := d.uniqueKeys.Load(model); ok {
		return keys.([]uniqueKey)
	}
	var keys []uniqueKey
	for name, unique := range model.ParseUniqueConstraints() {
		if !unique.Field.PrimaryKey {
			keys = append(keys, uniqueKey{name, []string{unique.Field.DBName}})
		}
	}
	slices.SortFunc(keys, func(a, b uniqueKey) int { return strings.Compare(a.name, b.name) })
	for _, index := range indexesOf(model) {
		if isUniqueIndex(index) {
			key := uniqueKey{name: index.Name}
			for _, option := range index.Fields {
				key.columns = append(key.columns, option.DBName)
			}
			if !d.namesOtherColumn(index.Where, model, key.columns) {
				keys = append(keys, key)
			}
		}
	}
	d.uniqueKeys.Store(model, keys)
	return keys
}

// namesOtherColumn reports whether an index's condition looks beyond its key.
// Two rows with equal keys then need not conflict.
func (d *dialector) namesOtherColumn(condition string, model *schema.Schema, key []string) bool {
	for t := range sqltext.Tokens(condition, d.dialect) {
		named := func(column string) bool { return d.fold(column) == d.nameOf(t) }
		if slices.ContainsFunc(model.DBNames, named) && !slices.ContainsFunc(key, named) {
			return true
		}
	}
	return false
}

func isUniqueIndex(index *schema.Index) bool {
	return strings.HasPrefix(strings.ToUpper(index.Class), "UNIQUE")
}

// uniqueIndex stands in for a UNIQUE constraint, which Spanner lacks.
func uniqueIndex(name string, field *schema.Field) *schema.Index {
	return &schema.Index{Name: name, Class: "UNIQUE", Fields: []schema.IndexOption{{Field: field}}}
}

func (p *plan) uniqueName(s subject, field *schema.Field) string {
	return p.db.NamingStrategy.UniqueName(s.table.String(), field.DBName)
}

func (m spannerMigrator) MigrateColumnUnique(value any, field *schema.Field, _ gorm.ColumnType) error {
	return m.change(value, func(p *plan, s subject) error {
		p.migrateUnique(s, field)
		return nil
	})
}

func (p *plan) migrateUnique(s subject, field *schema.Field) {
	name := p.uniqueName(s, field)
	switch stored := p.index(s.table, name); {
	case field.PrimaryKey:
	case field.Unique && stored == nil && !p.isUnique(s.table, field.DBName):
		p.createIndex(s.table, uniqueIndex(name, field))
	case !field.Unique && stored != nil && s.lookIndex(name) == nil:
		p.dropIndex(s.table, stored)
	}
}

func (m spannerMigrator) CreateIndex(value any, name string) error {
	return m.change(value, func(p *plan, s subject) error {
		index := s.lookIndex(name)
		if index == nil {
			return errmap.New(errmap.ErrInvalid, "no model of %s with an index %s was given", s.table, name)
		}
		p.createIndex(s.table, index)
		return nil
	})
}

// createIndex leaves rows with a NULL out of a unique index. Other databases
// let NULLs repeat, and Spanner would call the second a duplicate.
func (p *plan) createIndex(table path, index *schema.Index) {
	var columns, filters []string
	for _, option := range index.Fields {
		column := p.quote(option.DBName)
		if isUniqueIndex(index) && !option.NotNull && !option.PrimaryKey {
			filters = append(filters, column+" IS NOT NULL")
		}
		if option.Expression != "" {
			column = option.Expression
		}
		columns = append(columns, words(column, when(option.Collate != "", "COLLATE "+option.Collate), option.Sort))
	}
	class := index.Class
	if !p.postgres() && len(filters) > 0 {
		class, filters = "UNIQUE NULL_FILTERED", nil
	}
	if index.Where != "" {
		filters = append(filters, index.Where)
	}
	p.add(p.indexHead(class, table, index.Name, columns), index.Option, when(len(filters) > 0, "WHERE "+strings.Join(filters, " AND ")))
}

func (d *dialector) indexHead(class string, table path, name string, columns []string) string {
	return words("CREATE", class, "INDEX", d.pick(d.quotePath(path{table.schema, name}), d.quote(name)),
		"ON", d.quotePath(table), "("+strings.Join(columns, ", ")+")")
}

func (m spannerMigrator) DropIndex(value any, name string) error {
	return m.change(value, func(p *plan, s subject) error {
		stored, err := p.storedIndex(s, name)
		if err == nil {
			p.dropIndex(s.table, stored)
		}
		return err
	})
}

// storedIndex makes sure that an index is on the table, as DROP INDEX names none.
func (p *plan) storedIndex(s subject, name string) (record, error) {
	if stored := p.index(s.table, s.indexName(name)); stored != nil {
		return stored, nil
	}
	return nil, errmap.New(errmap.ErrNotFound, "table %s has no index %s", s.table, name)
}

func (p *plan) dropIndex(table path, index record) {
	kind := index["index_type"]
	p.add("DROP", when(kind == "SEARCH" || kind == "VECTOR" && !p.postgres(), kind), "INDEX", p.quotePath(path{table.schema, index["index_name"]}))
}

func (m spannerMigrator) HasIndex(value any, name string) bool {
	return m.has(value, func(p *plan, s subject) record { return p.index(s.table, s.indexName(name)) })
}

// RenameIndex builds a copy and then drops the original, as Spanner cannot rename one.
func (m spannerMigrator) RenameIndex(value any, oldName, newName string) error {
	return m.change(value, func(p *plan, s subject) error {
		old, err := p.storedIndex(s, oldName)
		if err != nil {
			return err
		}
		if old["index_type"] != "INDEX" {
			return errmap.New(errmap.ErrUnsupported, "%s is a %s index, which cannot be renamed", oldName, old["index_type"])
		}
		nullFiltered := old.is("is_null_filtered") && !p.postgres()
		var key, stored, filters []string
		for _, r := range p.matching("index_columns", s.table, "index_name", old["index_name"]) {
			column := p.quote(r["column_name"])
			if r.position() == 0 {
				stored = append(stored, column)
			} else {
				key = append(key, words(column, r["column_ordering"]))
			}
			if !nullFiltered && !r.is("is_nullable") && p.column(s.table, r["column_name"]).is("is_nullable") {
				filters = append(filters, column+" IS NOT NULL")
			}
		}
		if old["filter"] != "" {
			filters = []string{old["filter"]}
		}
		where := when(len(filters) > 0, " WHERE "+strings.Join(filters, " AND "))
		interleave := when(old["parent_table_name"] != "",
			p.pick(",", "")+" INTERLEAVE IN "+p.quotePath(path{s.table.schema, old["parent_table_name"]}))
		p.add(p.indexHead(words(when(old.is("is_unique"), "UNIQUE"), when(nullFiltered, "NULL_FILTERED")), s.table, newName, key) +
			when(len(stored) > 0, p.pick(" STORING (", " INCLUDE (")+strings.Join(stored, ", ")+")") +
			p.pick(where+interleave, interleave+where))
		p.dropIndex(s.table, old)
		return nil
	})
}

func (m spannerMigrator) GetIndexes(value any) ([]gorm.Index, error) {
	return inspect(m, value, func(p *plan, s subject) []gorm.Index {
		var indexes []gorm.Index
		for _, r := range p.about("indexes", s.table) {
			name := r["index_name"]
			columns := p.keyColumns(s.table, name)
			if added := name == primaryKeyIndex && slices.Equal(columns, []string{addedKey}); !added && !r.is("spanner_is_managed") {
				indexes = append(indexes, &migrator.Index{
					TableName:       s.table.name,
					NameValue:       name,
					ColumnList:      columns,
					PrimaryKeyValue: sql.NullBool{Bool: name == primaryKeyIndex, Valid: true},
					UniqueValue:     sql.NullBool{Bool: r.is("is_unique"), Valid: true},
				})
			}
		}
		return indexes
	})
}
