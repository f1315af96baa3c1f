package gormspanner

import (
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm/schema"
)

func checksOf(model *schema.Schema) []schema.CheckConstraint {
	return slices.SortedFunc(maps.Values(model.ParseCheckConstraints()), func(a, b schema.CheckConstraint) int {
		return strings.Compare(a.Name, b.Name)
	})
}

func (d *dialector) check(c *schema.CheckConstraint) string {
	return words("CONSTRAINT", d.quote(c.Name), "CHECK ("+c.Constraint+")")
}

// foreignKeys returns those that belong on a table, in order of name.
func (p *plan) foreignKeys(s subject) []*schema.Constraint {
	if p.db.DisableForeignKeyConstraintWhenMigrating || p.db.IgnoreRelationshipsWhenMigrating {
		return nil
	}
	byName := map[string]*schema.Constraint{}
	for _, relation := range s.model.Relationships.Relations {
		key := relation.ParseConstraint()
		if key != nil && key.Schema == s.model && !relation.Field.IgnoreMigration && !p.interleaves(key) {
			byName[key.Name] = key
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *schema.Constraint) int { return strings.Compare(a.Name, b.Name) })
}

// interleaves reports whether a foreign key says only what interleaving enforces already.
func (d *dialector) interleaves(key *schema.Constraint) bool {
	parent, _ := d.parentOf(key.Schema)
	return parent == d.parsePath(key.ReferenceSchema.Table) &&
		slices.EqualFunc(key.ForeignKeys, key.References, func(from, to *schema.Field) bool {
			return from.PrimaryKey && to.PrimaryKey && from.DBName == to.DBName
		})
}

// foreignKey has no ON UPDATE, which Spanner lacks because its keys never change.
func (d *dialector) foreignKey(key *schema.Constraint) string {
	list := func(fields []*schema.Field) string {
		names := make([]string, len(fields))
		for i, field := range fields {
			names[i] = d.quote(field.DBName)
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return words("CONSTRAINT", d.quote(key.Name), "FOREIGN KEY", list(key.ForeignKeys),
		"REFERENCES", d.quotePath(d.parsePath(key.ReferenceSchema.Table)), list(key.References), onDeleteClause(key.OnDelete))
}

func onDeleteClause(action string) string {
	return when(action != "" && !strings.EqualFold(action, "RESTRICT"), "ON DELETE "+action)
}

// lookConstraint takes the name of a constraint, a field or a relation. It
// returns the model's constraint, if any, with its table and its true name.
func (p *plan) lookConstraint(s subject, name string) (schema.ConstraintInterface, path, string) {
	constraint, table := p.base.GuessConstraintInterfaceAndTable(s.stmt, name)
	if constraint == nil {
		return nil, s.table, name
	}
	if table == s.stmt.Table {
		return constraint, s.table, constraint.GetName()
	}
	return constraint, p.parsePath(table), constraint.GetName()
}

func (m spannerMigrator) CreateConstraint(value any, name string) error {
	return m.change(value, func(p *plan, s subject) error {
		// GORM's own migrator passes over a name that the model lacks.
		constraint, table, name := p.lookConstraint(s, name)
		switch c := constraint.(type) {
		case *schema.Constraint:
			p.alter(table, "ADD", p.foreignKey(c))
		case *schema.CheckConstraint:
			p.alter(table, "ADD", p.check(c))
		case *schema.UniqueConstraint:
			p.createIndex(table, uniqueIndex(name, c.Field))
		}
		return nil
	})
}

func (m spannerMigrator) DropConstraint(value any, name string) error {
	return m.change(value, func(p *plan, s subject) error {
		_, table, name := p.lookConstraint(s, name)
		if index := p.index(table, name); index.is("is_unique") {
			p.dropIndex(table, index)
		} else {
			p.alter(table, "DROP CONSTRAINT", p.quote(name))
		}
		return nil
	})
}

func (m spannerMigrator) HasConstraint(value any, name string) bool {
	return m.has(value, func(p *plan, s subject) record {
		_, table, name := p.lookConstraint(s, name)
		if index := p.index(table, name); index.is("is_unique") {
			return index
		}
		return p.constraint(table, name)
	})
}

func (p *plan) dropForeignKeysTo(tables []path) {
	nameOf := func(r record) path { return path{r["constraint_schema"], r["constraint_name"]} }
	refers := map[path]bool{}
	for _, table := range tables {
		for _, r := range p.about("constraint_table_usage", table) {
			refers[nameOf(r)] = true
		}
	}
	for _, r := range p.list("table_constraints").all {
		if r["constraint_type"] == "FOREIGN KEY" && refers[nameOf(r)] {
			p.alter(p.tableOf(r), "DROP CONSTRAINT", p.quote(r["constraint_name"]))
		}
	}
}
