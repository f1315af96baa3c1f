package gormspanner

import (
	"fmt"
	"slices"
	"strconv"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/value"
)

// An upsert is an insertion with an ON CONFLICT clause.
type upsert struct {
	*insertion
	conflict clause.OnConflict
	// targets lists the sets of columns on which a row may conflict.
	targets [][]string
	// keys[t][row] identifies what a row gives for targets[t]. It is empty if
	// a part is NULL or generated, so that the row cannot conflict there.
	keys [][]string
	// idle says that the update would change nothing and has become DoNothing,
	// but that its rows must be read back: callers write one to get the ids.
	idle bool
}

func (in *insertion) upsert() error {
	u := &upsert{insertion: in}
	u.conflict, _ = in.db.Statement.Clauses["ON CONFLICT"].Expression.(clause.OnConflict)
	if err := u.findTargets(); err != nil {
		return err
	}
	if err := u.tidyUpdates(); err != nil {
		return err
	}
	// A table may have a key that only the server knows of.
	blind := len(u.targets) == 0 && u.conflict.DoNothing && !u.needsReadBack()
	if !u.identifyRows() && !blind {
		return in.insertAll()
	}

	runs := u.runs()
	refusal := &u.refusedIndex
	if u.targetsKey() {
		refusal = &u.refusedKey
	}
	// Every server can skip rows by their primary key.
	basic := u.conflict.DoNothing && (u.targetsKey() || blind && !u.postgres())
	// The clause has room for one target, and may not touch a row twice.
	fits := u.conflict.DoNothing || len(u.targets) == 1 && len(runs) == 1
	tried := in.db.DryRun || blind || fits && !u.idle && !u.needsReadBack() && (basic || !refusal.Load())
	if tried {
		if err := u.onServer(basic); basic || !refused(err) {
			return err
		}
		in.db.Statement.SQL.Reset()
		in.db.Statement.Vars = nil
	}
	err := u.inSteps(runs)
	if tried && !blind && err == nil {
		refusal.Store(true)
	}
	return err
}

// findTargets takes the clause's target, or else every unique key that the
// model declares. The schema itself cannot be read inside a transaction.
func (u *upsert) findTargets() error {
	stmt, wanted := u.db.Statement, u.conflict.OnConstraint
	if wanted == "" && len(u.conflict.Columns) > 0 {
		u.targets = make([][]string, 1)
		for _, column := range u.conflict.Columns {
			u.targets[0] = append(u.targets[0], column.Name)
		}
		return nil
	}
	add := func(columns []string, names ...string) {
		if len(columns) > 0 && (wanted == "" || slices.Contains(names, wanted)) {
			u.targets = append(u.targets, columns)
		}
	}
	if model := stmt.Schema; model != nil {
		add(model.PrimaryFieldDBNames, "PRIMARY_KEY", "PK_"+stmt.Table, stmt.Table+"_pkey")
		for _, index := range u.uniqueIndexes(model) {
			add(index.columns, index.name)
		}
	}
	switch {
	case len(u.targets) > 0:
	case wanted != "":
		return errmap.New(errmap.ErrInvalid,
			"the model of %s declares no unique index %q: set Columns in clause.OnConflict", stmt.Table, wanted)
	case stmt.Schema == nil && !u.conflict.DoNothing:
		return errmap.New(errmap.ErrInvalid, "an upsert into %s needs a model, or Columns in clause.OnConflict", stmt.Table)
	}
	return nil
}

func (u *upsert) targetsKey() bool {
	model := u.db.Statement.Schema
	return model != nil && len(u.targets) == 1 &&
		slices.Equal(slices.Sorted(slices.Values(u.targets[0])), slices.Sorted(slices.Values(model.PrimaryFieldDBNames)))
}

// inTarget reports whether a conflicting row is sure to have the new row's value in a column.
func (u *upsert) inTarget(column string) bool {
	return len(u.targets) == 1 && slices.Contains(u.targets[0], column)
}

// tidyUpdates drops assignments that give a target column the value it has,
// since Spanner refuses them for a key.
func (u *upsert) tidyUpdates() error {
	c, stmt := &u.conflict, u.db.Statement
	if c.DoNothing {
		c.DoUpdates, c.Where = nil, clause.Where{}
		return nil
	}
	if c.UpdateAll && stmt.Schema == nil { // GORM does this only for a model
		for _, column := range u.values.Columns {
			c.DoUpdates = slices.Concat(c.DoUpdates, clause.AssignmentColumns([]string{column.Name}))
		}
	}
	if len(c.DoUpdates) == 0 && !c.UpdateAll {
		return errmap.New(errmap.ErrInvalid, "clause.OnConflict on %s needs DoNothing, DoUpdates or UpdateAll", stmt.Table)
	}
	// GORM appends UpdateAll's columns to the caller's own assignments, which win.
	assigned := map[string]bool{}
	c.DoUpdates = slices.DeleteFunc(u.storedSet(stmt.Schema, c.DoUpdates), func(a clause.Assignment) bool {
		name := a.Column.Name
		source, _ := a.Value.(clause.Column)
		idle := assigned[name] || u.inTarget(name) && source == clause.Column{Table: "excluded", Name: name}
		assigned[name] = true
		return idle
	})
	if len(c.DoUpdates) == 0 {
		u.idle = len(assigned) > 0 && len(c.Where.Exprs) == 0 && u.needsReadBack()
		c.DoNothing, c.Where = true, clause.Where{}
	}
	return nil
}

// identifyRows fills in keys, and reports whether any row can conflict.
func (u *upsert) identifyRows() (possible bool) {
	for _, target := range u.targets {
		keys := make([]string, len(u.values.Values))
		for row := range keys {
			keys[row] = u.identify(row, target)
			possible = possible || keys[row] != ""
		}
		u.keys = append(u.keys, keys)
	}
	return possible
}

func (u *upsert) identify(row int, target []string) string {
	var key []byte
	for _, column := range target {
		var part []byte
		switch cell := u.cell(row, column).(type) {
		case keyword: // DEFAULT, or the commit timestamp
			return ""
		case clause.Expression, gorm.Valuer:
			part = fmt.Appendf(nil, "%#v", cell)
		default:
			// A value that cannot be bound is reported when it is sent.
			if arg, err := value.Bind(cell, u.dialect); err == nil && arg.IsNull() {
				return ""
			} else if err == nil {
				part, _ = arg.Append(nil, nil)
			}
		}
		key = append(append(strconv.AppendInt(key, int64(len(part)), 10), ':'), part...)
	}
	return string(key)
}

// runs cuts the rows wherever one conflicts with an earlier one of its run, so
// that it meets that row in the table.
func (u *upsert) runs() [][]int {
	type targetKey struct {
		target int
		key    string
	}
	lastSeen := map[targetKey]int{}
	rows, start := u.allRows(), 0
	var runs [][]int
	for row := range rows {
		for t, keys := range u.keys {
			k := targetKey{t, keys[row]}
			if earlier, ok := lastSeen[k]; ok && k.key != "" && earlier >= start {
				runs, start = append(runs, rows[start:row]), row
			}
			lastSeen[k] = row
		}
	}
	return append(runs, rows[start:])
}

// needsReadBack reports whether the database may hold a returned value that
// the caller lacks. The server's upsert is no use then: it does not say which
// row is which, and a replay would generate other values.
func (u *upsert) needsReadBack() bool {
	if u.returning == nil || u.asked {
		return u.asked
	}
	for _, column := range u.returning.Columns {
		if !u.conflict.DoNothing && !u.inTarget(column.Name) {
			return true
		}
		for row := range u.values.Values {
			if isDefault(u.cell(row, column.Name)) {
				return true
			}
		}
	}
	return false
}

// onServer sends the upsert as one statement.
func (u *upsert) onServer(basic bool) error {
	conflict := u.conflict
	conflict.OnConstraint, conflict.Columns = "", nil
	if len(u.targets) == 1 {
		for _, column := range u.targets[0] {
			conflict.Columns = append(conflict.Columns, clause.Column{Name: column})
		}
	}
	clauses := []clause.Interface{conflict}
	if basic && !u.postgres() {
		clauses[0] = clause.Insert{Modifier: "OR IGNORE"}
	}
	stmt := u.db.Statement
	if u.needsReadBack() && stmt.DryRun {
		clauses = append(clauses, *u.returning)
	}
	insert := stmt.Clauses["INSERT"]
	u.build(stmt, u.allRows(), clauses...)
	stmt.Clauses["INSERT"] = insert
	return u.exec(stmt)
}
