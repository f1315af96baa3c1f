package gormspanner

import (
	"cmp"
	"fmt"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/migrator"
	"gorm.io/gorm/schema"

	"github.com/spandrel/spandrel/errmap"
)

// spannerMigrator implements gorm.Migrator. Each method that changes the schema
// makes a plan, and runs it as one operation, since each takes Spanner seconds.
type spannerMigrator struct {
	base migrator.Migrator
	d    *dialector
}

func (d *dialector) Migrator(db *gorm.DB) gorm.Migrator {
	return spannerMigrator{migrator.Migrator{DB: db, Dialector: d}, d}
}

// A plan is the DDL of one call.
type plan struct {
	*catalog
	base migrator.Migrator
	ddl  []string
	// last has the foreign keys to tables that ddl has yet to create.
	last    []string
	created map[path]bool
}

func (m spannerMigrator) newPlan() *plan {
	c := &catalog{dialector: m.d, db: m.base.DB, views: map[string]*listing{}}
	return &plan{catalog: c, base: m.base, created: map[path]bool{}}
}

func (p *plan) add(parts ...string) { p.ddl = append(p.ddl, words(parts...)) }

func (p *plan) alter(table path, parts ...string) {
	p.add("ALTER TABLE", p.quotePath(table), words(parts...))
}

func (m spannerMigrator) statements(fill func(*plan) error) ([]string, error) {
	p := m.newPlan()
	err := fill(p)
	if err = cmp.Or(p.err, err); err != nil {
		return nil, err
	}
	return append(p.ddl, p.last...), nil
}

func (m spannerMigrator) run(fill func(*plan) error) error {
	ddl, err := m.statements(fill)
	if err != nil || len(ddl) == 0 {
		return err
	}
	script := strings.Join(ddl, ";\n")
	if m.base.DB.DryRun {
		fmt.Println(script + ";") // as GORM's own migrator does
	}
	return execText(m.base.DB, script)
}

// A subject is what a method of the migrator was given: a model, or a table's name.
type subject struct {
	table path
	stmt  *gorm.Statement
	// model is nil for a name.
	model *schema.Schema
}

func (p *plan) subject(value any) (s subject, err error) {
	err = p.base.RunWithValue(value, func(stmt *gorm.Statement) error {
		s = subject{p.parsePath(stmt.Table), stmt, stmt.Schema}
		// Only the expression has the schema of a qualified name.
		if stmt.Schema != nil && stmt.TableExpr != nil {
			if full := p.parsePath(stmt.TableExpr.SQL); full.name == s.table.name || stmt.Table == "" {
				s.table = full
			}
		}
		return nil
	})
	return s, err
}

// change plans and runs a change to one table.
func (m spannerMigrator) change(value any, fill func(*plan, subject) error) error {
	return m.run(func(p *plan) error {
		s, err := p.subject(value)
		if err != nil {
			return err
		}
		return fill(p, s)
	})
}

// inspect answers a question about one table.
func inspect[T any](m spannerMigrator, value any, ask func(*plan, subject) T) (answer T, err error) {
	p := m.newPlan()
	s, err := p.subject(value)
	if err != nil {
		return answer, err
	}
	return ask(p, s), p.err
}

// has is inspect for GORM's methods that cannot return an error, so it logs it.
func (m spannerMigrator) has(value any, find func(*plan, subject) record) bool {
	found, err := inspect(m, value, find)
	if db := m.base.DB; err != nil {
		db.Logger.Error(db.Statement.Context, "%v", err)
	}
	return found != nil
}

func (s subject) field(name string) (*schema.Field, error) {
	if s.model != nil {
		if field := s.model.LookUpField(name); field != nil && field.DBName != "" {
			return field, nil
		}
	}
	return nil, errmap.New(errmap.ErrInvalid, "no model of %s with a field %s was given", s.table, name)
}

// columnName takes the name of a field or a column.
func (s subject) columnName(name string) string {
	if field, err := s.field(name); err == nil {
		return field.DBName
	}
	return name
}

// AutoMigrateDryRun returns the statements that db.AutoMigrate would run, and runs none.
func AutoMigrateDryRun(db *gorm.DB, models ...any) ([]string, error) {
	m, ok := db.Migrator().(spannerMigrator)
	if !ok {
		return nil, errmap.New(errmap.ErrInvalid, "AutoMigrateDryRun needs a database opened with gormspanner")
	}
	return m.statements(func(p *plan) error { return p.autoMigrate(models) })
}

func (m spannerMigrator) AutoMigrate(models ...any) error {
	return m.run(func(p *plan) error { return p.autoMigrate(models) })
}

func (p *plan) autoMigrate(models []any) error {
	subjects, err := p.ordered(models, true)
	if err != nil {
		return err
	}
	for _, s := range subjects {
		if p.table(s.table) == nil {
			p.createTable(s)
		} else {
			p.migrateTable(s)
		}
	}
	return nil
}

// ordered returns one model for each table, with parents before the tables that
// are interleaved in them. With related, it adds the models that they need.
func (p *plan) ordered(models []any, related bool) ([]subject, error) {
	// ReorderModels panics on a value that is no model.
	for _, model := range models {
		s, err := p.subject(model)
		if err != nil {
			return nil, err
		}
		if s.model == nil {
			return nil, errmap.New(errmap.ErrInvalid, "creating or migrating %s needs a model, not a name", s.table)
		}
	}
	// It would also give the related models the name from db.Table.
	if p.db.Statement.Table == "" {
		models = p.base.ReorderModels(models, related)
	}
	var subjects []subject
	waiting := map[path]subject{}
	for _, model := range models {
		s, err := p.subject(model)
		if err != nil {
			return nil, err
		}
		subjects, waiting[p.foldPath(s.table)] = append(subjects, s), s
	}

	var ordered []subject
	var place func(table path)
	place = func(table path) {
		if s, ok := waiting[p.foldPath(table)]; ok {
			delete(waiting, p.foldPath(table))
			parent, _ := p.parentOf(s.model)
			place(parent)
			ordered = append(ordered, s)
		}
	}
	for _, s := range subjects {
		place(s.table)
	}
	return ordered, nil
}

func (p *plan) migrateTable(s subject) {
	for _, field := range migratedFields(s.model) {
		if stored := p.column(s.table, field.DBName); stored == nil {
			p.addColumn(s, field)
		} else {
			p.migrateColumn(s, field, stored)
		}
		p.migrateUnique(s, field)
	}
	for _, key := range p.foreignKeys(s) {
		if p.constraint(s.table, key.Name) == nil {
			p.last = append(p.last, words("ALTER TABLE", p.quotePath(s.table), "ADD", p.foreignKey(key)))
		}
	}
	for _, check := range checksOf(s.model) {
		if p.constraint(s.table, check.Name) == nil {
			p.alter(s.table, "ADD", p.check(&check))
		}
	}
	for _, index := range indexesOf(s.model) {
		if p.index(s.table, index.Name) == nil {
			p.createIndex(s.table, index)
		}
	}
}

// CurrentDatabase returns the name of the default schema, which is what GORM compares it with.
func (m spannerMigrator) CurrentDatabase() string { return m.d.pick("", "public") }
