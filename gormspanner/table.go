package gormspanner

import (
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/migrator"
	"gorm.io/gorm/schema"

	"github.com/spandrel/spandrel/errmap"
)

func (m spannerMigrator) CreateTable(models ...any) error {
	return m.run(func(p *plan) error {
		subjects, err := p.ordered(models, false)
		for _, s := range subjects {
			p.createTable(s)
		}
		return err
	})
}

func migratedFields(model *schema.Schema) []*schema.Field {
	var fields []*schema.Field
	for _, name := range model.DBNames {
		if field := model.FieldsByDBName[name]; !field.IgnoreMigration {
			fields = append(fields, field)
		}
	}
	return fields
}

// parentOf reads the tags interleave and onDelete. The zero path is no parent.
func (d *dialector) parentOf(model *schema.Schema) (parent path, onDelete string) {
	// GORM copies a key's tags into a join table, whose model it makes up like this.
	if t := model.ModelType; t.Name() == "" && t.NumField() > 0 && t.Field(t.NumField()-1).Tag == `gorm:"-"` {
		return path{}, ""
	}
	for _, field := range model.Fields {
		if name := field.TagSettings["INTERLEAVE"]; name != "" {
			return d.parsePath(name), field.TagSettings["ONDELETE"]
		}
	}
	return path{}, ""
}

// addedKey is the key column of a model that has none.
const addedKey = "rowid"

// createTable puts the indexes right after the table, where Spanner knows that
// they need no backfill.
func (p *plan) createTable(s subject) {
	p.created[p.foldPath(s.table)] = true
	parent, onDelete := p.parentOf(s.model)

	var items, key []string
	for _, field := range migratedFields(s.model) {
		c := p.definition(field)
		if parent.name != "" && field.PrimaryKey && p.column(parent, field.DBName).is("is_nullable") {
			c.notNull = false // it must be as the parent has it
		}
		p.createSequence(c)
		items = append(items, words(p.quote(field.DBName), p.declare(c)))
	}
	for _, name := range s.model.PrimaryFieldDBNames {
		key = append(key, p.quote(name))
	}
	if len(key) == 0 { // Spanner needs one
		name := addedKey
		for s.model.FieldsByDBName[name] != nil {
			name += "_"
		}
		key = []string{p.quote(name)}
		c := definition{scalar: intType, serial: true, rest: p.pick("HIDDEN", ""), notNull: true}
		items = append(items, words(key[0], p.declare(c)))
	}
	for _, foreign := range p.foreignKeys(s) {
		if to := p.parsePath(foreign.ReferenceSchema.Table); p.created[p.foldPath(to)] || p.table(to) != nil {
			items = append(items, p.foreignKey(foreign))
		} else {
			p.last = append(p.last, words("ALTER TABLE", p.quotePath(s.table), "ADD", p.foreignKey(foreign)))
		}
	}
	for _, check := range checksOf(s.model) {
		items = append(items, p.check(&check))
	}

	primaryKey := "PRIMARY KEY (" + strings.Join(key, ", ") + ")"
	ddl := "CREATE TABLE " + p.quotePath(s.table) + " (" + strings.Join(items, ", ") + p.pick(") "+primaryKey, ", "+primaryKey+")")
	if parent.name != "" {
		ddl = words(ddl+p.pick(",", ""), "INTERLEAVE IN PARENT", p.quotePath(parent), onDeleteClause(onDelete))
	}
	if options, ok := p.db.Get("gorm:table_options"); ok {
		ddl = words(ddl, fmt.Sprint(options))
	}
	p.add(ddl)

	for _, field := range migratedFields(s.model) {
		if field.Unique && !field.PrimaryKey {
			p.createIndex(s.table, uniqueIndex(p.uniqueName(s, field), field))
		}
	}
	for _, index := range indexesOf(s.model) {
		p.createIndex(s.table, index)
	}
}

// DropTable also drops what Spanner wants gone first: indexes, views of the
// table and foreign keys to it. It never drops another table.
func (m spannerMigrator) DropTable(values ...any) error {
	return m.run(func(p *plan) error {
		var tables []path
		doomed := map[path]bool{}
		for _, value := range values {
			s, err := p.subject(value)
			if err != nil {
				return err
			}
			if folded := p.foldPath(s.table); p.table(s.table) != nil && !doomed[folded] {
				tables, doomed[folded] = append(tables, s.table), true
			}
		}
		if len(tables) == 0 {
			return nil
		}
		children := map[path][]path{}
		for _, r := range p.list("tables").all {
			table := p.tableOf(r)
			parent := p.foldPath(path{table.schema, r["parent_table_name"]})
			if doomed[parent] && !doomed[p.foldPath(table)] {
				return errmap.New(errmap.ErrPrecondition,
					"table %s is interleaved in %s, and its rows would be lost: give DropTable both", table, parent)
			}
			children[parent] = append(children[parent], table)
		}
		p.dropViewsOf(tables)
		p.dropForeignKeysTo(tables)

		var drop func(table path)
		drop = func(table path) {
			if folded := p.foldPath(table); doomed[folded] {
				delete(doomed, folded)
				for _, child := range children[folded] {
					drop(child)
				}
				for _, index := range p.ownIndexes(table) {
					p.dropIndex(table, index)
				}
				p.add("DROP TABLE", p.quotePath(table))
			}
		}
		for _, table := range slices.Backward(tables) {
			drop(table)
		}
		return nil
	})
}

func (m spannerMigrator) HasTable(value any) bool {
	return m.has(value, func(p *plan, s subject) record { return p.table(s.table) })
}

func (m spannerMigrator) RenameTable(oldName, newName any) error {
	return m.change(oldName, func(p *plan, from subject) error {
		to, err := p.subject(newName)
		p.alter(from.table, "RENAME TO", p.quotePath(to.table))
		return err
	})
}

// GetTables qualifies the names of tables outside the default schema.
func (m spannerMigrator) GetTables() ([]string, error) {
	p := m.newPlan()
	var names []string
	for _, r := range p.list("tables").all {
		if r["table_type"] == "BASE TABLE" {
			names = append(names, p.tableOf(r).String())
		}
	}
	return names, p.err
}

func (m spannerMigrator) TableType(value any) (gorm.TableType, error) {
	var table path
	found, err := inspect(m, value, func(p *plan, s subject) []record {
		table = s.table
		return p.about("tables", table)
	})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errmap.New(errmap.ErrUndefinedTable, "there is no table or view %s", table)
	}
	r := found[0]
	return migrator.TableType{SchemaValue: r["table_schema"], NameValue: r["table_name"], TypeValue: r["table_type"]}, nil
}
