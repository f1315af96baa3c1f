package gormspanner

import (
	"database/sql"
	"database/sql/driver"
	"maps"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// An insertion is one call of Create. Its rows go by their index in values.
type insertion struct {
	*dialector
	db     *gorm.DB
	values clause.Values
	// column finds a column of values by its folded name.
	column map[string]int
	// returning is what to read back into the caller's rows, or nil.
	returning *clause.Returning
	// asked says that the caller chose returning.
	asked    bool
	affected int64
	// undo restores what readBack has overwritten in the caller's rows.
	undo []func()
	// clauses is what each attempt at an upsert starts from.
	clauses  map[string]clause.Clause
	attempts int
}

// create wraps GORM's callback. That one cannot tell which rows an upsert
// returned, and appends generated keys to a slice of maps as new elements.
func (d *dialector) create(plain func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		stmt := db.Statement
		_, upsert := stmt.Clauses["ON CONFLICT"].Expression.(clause.OnConflict)
		if db.Error != nil || stmt.SQL.Len() > 0 || !upsert && mapsOf(stmt.Dest) == nil {
			plain(db)
			return
		}
		// GORM completes these in place, and the statement may be used again.
		clauses := maps.Clone(stmt.Clauses)
		in := d.newInsertion(db)
		switch {
		case db.Error != nil:
		case upsert:
			_ = db.AddError(in.upsertThroughRaces())
		default:
			_ = db.AddError(in.insertAll())
		}
		if db.DryRun {
			return
		}
		stmt.Clauses = clauses
		in.report()
	}
}

// report gives GORM the number of rows affected.
func (in *insertion) report() {
	in.db.RowsAffected = in.affected
	if result := in.db.Statement.Result; result != nil {
		result.Result, result.RowsAffected = driver.RowsAffected(in.affected), in.affected
	}
}

// forget takes back the count and the ids of work that was not stored.
func (in *insertion) forget() {
	for _, undo := range slices.Backward(in.undo) {
		undo()
	}
	in.undo, in.affected = nil, 0
}

func mapsOf(dest any) []map[string]any {
	switch dest := dest.(type) {
	case []map[string]any:
		return dest
	case *[]map[string]any:
		return *dest
	}
	return nil
}

func (d *dialector) newInsertion(db *gorm.DB) *insertion {
	stmt := db.Statement
	if stmt.Schema != nil && !stmt.Unscoped {
		for _, c := range stmt.Schema.CreateClauses {
			stmt.AddClause(c)
		}
	}
	stmt.AddClauseIfNotExists(clause.Insert{})
	in := &insertion{dialector: d, db: db, column: map[string]int{}}
	in.values = d.storedValues(stmt.Schema, callbacks.ConvertToCreateValues(stmt))
	for i, column := range in.values.Columns {
		in.column[d.fold(column.Name)] = i
	}

	returning, asked := stmt.Clauses["RETURNING"].Expression.(clause.Returning)
	if !asked && stmt.Schema != nil {
		for _, field := range stmt.Schema.FieldsWithDefaultDBValue {
			if field.Readable {
				returning.Columns = append(returning.Columns, clause.Column{Name: field.DBName})
			}
		}
	}
	if in.asked = asked; asked || len(returning.Columns) > 0 {
		in.returning = &returning
	}
	return in
}

// cell returns what a row gives for a column, which may be useDefault.
func (in *insertion) cell(row int, column string) any {
	if i, ok := in.column[in.fold(column)]; ok {
		return in.values.Values[row][i]
	}
	return useDefault
}

func isDefault(cell any) bool {
	k, ok := cell.(keyword)
	return ok && k == useDefault
}

func (in *insertion) allRows() []int {
	rows := make([]int, len(in.values.Values))
	for i := range rows {
		rows[i] = i
	}
	return rows
}

// build writes an INSERT of some rows into stmt, with the caller's INSERT
// clause, which may hold a hint, and any others given.
func (in *insertion) build(stmt *gorm.Statement, rows []int, others ...clause.Interface) {
	values := clause.Values{Columns: in.values.Columns, Values: make([][]any, len(rows))}
	for i, row := range rows {
		values.Values[i] = in.values.Values[row]
	}
	stmt.Clauses["INSERT"] = in.db.Statement.Clauses["INSERT"]
	delete(stmt.Clauses, "ON CONFLICT")
	delete(stmt.Clauses, "RETURNING")
	stmt.AddClause(values)
	for _, c := range others {
		stmt.AddClause(c)
	}
	stmt.Build(in.db.Statement.BuildClauses...)
}

// insertAll sends one plain INSERT, as the statement that GORM logs.
func (in *insertion) insertAll() error {
	return in.insert(in.db.Statement, in.allRows())
}

// insert sends a plain INSERT, whose generated keys the driver keeps through a replay.
func (in *insertion) insert(stmt *gorm.Statement, rows []int) error {
	if in.returning == nil {
		in.build(stmt, rows)
		return in.exec(stmt)
	}
	in.build(stmt, rows, *in.returning)
	return in.execReturning(stmt, rows)
}

// exec runs a statement that returns nothing. GORM logs the call's own
// statement; any other goes through GORM's callbacks to be logged.
func (in *insertion) exec(stmt *gorm.Statement) error {
	if stmt != in.db.Statement {
		done := stmt.Callback().Raw().Execute(stmt.DB)
		in.affected += done.RowsAffected
		return done.Error
	}
	if stmt.Error != nil || stmt.DryRun {
		return nil
	}
	result, err := stmt.ConnPool.ExecContext(stmt.Context, stmt.SQL.String(), stmt.Vars...)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	in.affected += n
	return err
}

// query runs a statement as exec does, and calls each for every row.
func (in *insertion) query(stmt *gorm.Statement, each func(*sql.Rows) error) (err error) {
	var rows *sql.Rows
	switch {
	case stmt != in.db.Statement:
		rows, err = stmt.Rows()
	case stmt.Error != nil || stmt.DryRun:
		return nil
	default:
		rows, err = stmt.ConnPool.QueryContext(stmt.Context, stmt.SQL.String(), stmt.Vars...)
	}
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// execReturning runs a statement that returns the given rows, or the first of them, in order.
func (in *insertion) execReturning(stmt *gorm.Statement, rows []int) error {
	return in.query(stmt, func(result *sql.Rows) error {
		in.affected++
		if len(rows) == 0 {
			return nil
		}
		row := rows[0]
		rows = rows[1:]
		return in.readBack(result, &row)
	})
}

// readBack stores a result row in the caller's row. The first columns go to
// leading instead, which may set that row's index.
func (in *insertion) readBack(result *sql.Rows, row *int, leading ...any) error {
	columns, err := result.Columns()
	if err != nil {
		return err
	}
	columns = columns[len(leading):]
	stmt := in.db.Statement
	cells := make([]any, len(columns))
	fields := make([]*schema.Field, len(columns))
	for i, column := range columns {
		if field := fieldOf(stmt.Schema, column); field != nil && field.Readable {
			fields[i], cells[i] = field, field.NewValuePool.Get()
		} else {
			cells[i] = new(any)
		}
	}
	if err := result.Scan(slices.Concat(leading, cells)...); err != nil {
		return err
	}

	dest := stmt.ReflectValue
	if dest.Kind() == reflect.Slice || dest.Kind() == reflect.Array {
		dest = reflect.Indirect(dest.Index(*row))
	}
	record := dest
	if dest.Kind() == reflect.Map && stmt.Schema != nil {
		record = reflect.New(stmt.Schema.ModelType).Elem() // gives the values their fields' types
	}
	for i, field := range fields {
		value := reflect.ValueOf(cells[i]).Elem()
		if field != nil && record.CanAddr() {
			target := field.ReflectValueOf(stmt.Context, record)
			old := reflect.New(target.Type()).Elem()
			old.Set(target)
			in.undo = append(in.undo, func() { target.Set(old) })
			if err := field.Set(stmt.Context, record, cells[i]); err != nil {
				return err
			}
			value = field.ReflectValueOf(stmt.Context, record)
		}
		if dest.Kind() == reflect.Map && !dest.IsNil() {
			key := reflect.ValueOf(columns[i])
			old := dest.MapIndex(key)
			in.undo = append(in.undo, func() { dest.SetMapIndex(key, old) })
			dest.SetMapIndex(key, value)
		}
	}
	return nil
}
