package gormspanner

import (
	"database/sql/driver"
	"math"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// A keyword is SQL that is written as it is.
type keyword string

const useDefault keyword = "DEFAULT"

func (k keyword) Build(b clause.Builder) { _, _ = b.WriteString(string(k)) }

// write adds SQL and values to a statement. Only a keyword is SQL.
func write(stmt *gorm.Statement, pieces ...any) {
	for _, piece := range pieces {
		stmt.AddVar(stmt, piece)
	}
}

// scratch returns an empty statement on the table and connection of db.
func scratch(db *gorm.DB) *gorm.Statement {
	stmt := db.Session(&gorm.Session{NewDB: true, Initialized: true}).Statement
	stmt.Table, stmt.TableExpr, stmt.Schema = db.Statement.Table, db.Statement.TableExpr, db.Statement.Schema
	return stmt
}

var currentTable = clause.Table{Name: clause.CurrentTable}

func (d *dialector) registerClauses(builders map[string]clause.ClauseBuilder) {
	for name, build := range map[string]func(clause.Clause, *gorm.Statement){
		"VALUES":    d.buildValues,
		"SET":       d.buildSet,
		"FROM":      d.buildFrom,
		"WHERE":     d.buildWhere,
		"LIMIT":     buildLimit,
		"FOR":       buildLocking,
		"RETURNING": d.buildReturning,
	} {
		builders[name] = func(c clause.Clause, b clause.Builder) {
			if stmt, ok := b.(*gorm.Statement); ok {
				build(c, stmt)
			} else {
				c.Build(b)
			}
		}
	}
}

func (d *dialector) buildValues(c clause.Clause, stmt *gorm.Statement) {
	if values, ok := c.Expression.(clause.Values); ok {
		c.Expression = d.storedValues(stmt.Schema, values)
	}
	c.Build(stmt)
}

// storedValues returns values in the form that Spanner takes. It leaves the
// caller's rows alone, and returning them a second time changes nothing.
func (d *dialector) storedValues(model *schema.Schema, values clause.Values) clause.Values {
	// GoogleSQL has no DEFAULT VALUES, and that would be one row however many there are.
	if len(values.Columns) == 0 && model != nil && len(model.FieldsWithDefaultDBValue) > 0 {
		return clause.Values{
			Columns: []clause.Column{{Name: model.FieldsWithDefaultDBValue[0].DBName}},
			Values:  slices.Repeat([][]any{{useDefault}}, max(1, len(values.Values))),
		}
	}
	stamped := make([]bool, len(values.Columns))
	for i, column := range values.Columns {
		stamped[i] = isCommitTimestamp(fieldOf(model, column.Name))
	}
	rows := make([][]any, len(values.Values))
	for r, row := range values.Values {
		rows[r] = make([]any, len(row))
		for i, v := range row {
			rows[r][i] = d.stored(v, i < len(stamped) && stamped[i])
		}
	}
	return clause.Values{Columns: values.Columns, Values: rows}
}

// stored returns what to write for a value that goes into a column.
func (d *dialector) stored(v any, stamped bool) any {
	if stamped {
		return keyword(d.pick("PENDING_COMMIT_TIMESTAMP()", "SPANNER.PENDING_COMMIT_TIMESTAMP()"))
	}
	switch v.(type) {
	case []byte, []any, driver.Valuer, gorm.Valuer, clause.Expression:
		return v
	}
	// GORM would spread a slice into a list.
	if kind := reflect.ValueOf(v).Kind(); kind == reflect.Slice || kind == reflect.Array {
		return parameter{v}
	}
	return v
}

// storedSet is storedValues for assignments. A creation time keeps its value.
func (d *dialector) storedSet(model *schema.Schema, set clause.Set) clause.Set {
	set = slices.Clone(set)
	for i, a := range set {
		field := fieldOf(model, a.Column.Name)
		set[i].Value = d.stored(a.Value, isCommitTimestamp(field) && field.AutoCreateTime == 0)
	}
	return set
}

// fieldOf returns the field of a column, or nil. The model may be nil.
func fieldOf(model *schema.Schema, column string) *schema.Field {
	if model == nil {
		return nil
	}
	return model.FieldsByDBName[column]
}

func isCommitTimestamp(field *schema.Field) bool {
	return field != nil && field.TagSettings["COMMITTIMESTAMP"] != ""
}

func (d *dialector) buildSet(c clause.Clause, stmt *gorm.Statement) {
	if set, ok := c.Expression.(clause.Set); ok {
		c.Expression = d.storedSet(stmt.Schema, withoutKeys(stmt, set))
	}
	c.Build(stmt)
	d.requireWhere(stmt)
}

func (d *dialector) buildFrom(c clause.Clause, stmt *gorm.Statement) {
	c.Build(stmt)
	if slices.Contains(stmt.BuildClauses, "DELETE") {
		d.requireWhere(stmt)
	}
}

// requireWhere satisfies GoogleSQL, whose UPDATE and DELETE must have a
// condition. GORM's guard against global writes reads the clauses, not the
// text, so it still holds.
func (d *dialector) requireWhere(stmt *gorm.Statement) {
	if _, ok := stmt.Clauses["WHERE"]; !ok && !d.postgres() {
		write(stmt, keyword(" WHERE true"))
	}
}

// buildLimit supplies the LIMIT that an OFFSET needs. Their sum must fit an INT64.
func buildLimit(c clause.Clause, stmt *gorm.Statement) {
	if limit, ok := c.Expression.(clause.Limit); ok && limit.Offset > 0 && (limit.Limit == nil || *limit.Limit < 0) {
		limit.Limit = new(math.MaxInt - limit.Offset)
		c.Expression = limit
	}
	c.Build(stmt)
}

func (d *dialector) buildReturning(c clause.Clause, stmt *gorm.Statement) {
	c.Name = d.pick("THEN RETURN", "RETURNING")
	if r, ok := c.Expression.(clause.Returning); ok && len(r.Columns) == 1 && r.Columns[0].Name == "*" {
		c.Expression = clause.Returning{}
	}
	c.Build(stmt)
}
