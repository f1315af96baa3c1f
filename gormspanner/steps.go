package gormspanner

import (
	"database/sql"
	"slices"
	"strconv"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
)

// rowsPerStep bounds the key columns in one lookup and the statements in one
// batch, well inside Spanner's limits on parameters and function calls.
const rowsPerStep = 100

// steps does an upsert with SELECT, INSERT and UPDATE.
type steps struct {
	*upsert
	tx *gorm.DB
	// assigned has the value of each of DoUpdates. The conditions may be empty.
	assigned           []template
	where, targetWhere template
	// newInIndex is targetWhere as a condition on the new row.
	newInIndex template
	// lookedUp says that the lookup reads the columns to return, because no
	// update can change them. Then the updates go as a batch.
	lookedUp bool
}

func (u *upsert) inSteps(runs [][]int) error {
	s := &steps{upsert: u, lookedUp: u.returning != nil && len(u.returning.Columns) > 0 && !u.conflict.DoNothing}
	for _, a := range u.conflict.DoUpdates {
		s.assigned = append(s.assigned, s.newTemplate(a.Value, s.excluded))
	}
	if where := u.conflict.Where; len(where.Exprs) > 0 {
		s.where = s.newTemplate(conditions(where), s.excluded)
	}
	if where := u.conflict.TargetWhere; len(where.Exprs) > 0 {
		s.targetWhere = s.newTemplate(conditions(where), s.excluded)
		s.newInIndex = s.newTemplate(conditions(where), s.anyColumn)
	}
	if s.lookedUp {
		s.lookedUp = !slices.ContainsFunc(u.returning.Columns, func(c clause.Column) bool {
			field := fieldOf(u.db.Statement.Schema, c.Name)
			return field == nil || !field.PrimaryKey
		})
	}
	s.lookedUp = s.lookedUp || u.idle
	if u.db.Error != nil {
		return nil
	}

	// Inside the caller's transaction this is a savepoint, so that a failure
	// leaves no part behind. GORM rolls its own transaction back anyway.
	session := u.db.Session(&gorm.Session{NewDB: true, DisableNestedTransaction: ownsTransaction(u.db)})
	return session.Transaction(func(tx *gorm.DB) error {
		s.tx = tx
		for _, run := range runs {
			if err := s.apply(run); err != nil {
				return err
			}
		}
		return nil
	})
}

// statement returns an empty statement in the transaction.
func (s *steps) statement() *gorm.Statement {
	stmt := scratch(s.db)
	stmt.ConnPool = s.tx.Statement.ConnPool
	return stmt
}

// A match is a row that conflicts with a stored row on a target.
type match struct {
	row    int
	target []string
}

// apply upserts rows that do not conflict with each other.
func (s *steps) apply(rows []int) error {
	var matches []match
	for t, target := range s.targets {
		candidates := slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return s.keys[t][row] == "" })
		found := map[int]bool{}
		weight := len(target) + len(s.targetWhere) + len(s.newInIndex)
		for chunk := range slices.Chunk(candidates, max(1, rowsPerStep/weight)) {
			if err := s.lookUp(chunk, target, found); err != nil {
				return err
			}
		}
		for _, row := range candidates {
			if found[row] {
				matches = append(matches, match{row, target})
			}
		}
		rows = slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return found[row] })
	}
	// The new rows go first, as an updated row may refer to one.
	if len(rows) > 0 {
		if err := s.insert(s.statement(), rows); err != nil {
			return err
		}
	}
	if s.idle {
		s.affected += int64(len(matches))
	}
	if s.conflict.DoNothing {
		return nil
	}
	return s.update(matches)
}

// lookUp notes which rows conflict. The server does the comparing, since only
// it knows when two values are equal as a column's type.
func (s *steps) lookUp(rows []int, target []string, found map[int]bool) error {
	stmt := s.statement()
	write(stmt, keyword("SELECT CASE"))
	for i, row := range rows {
		write(stmt, keyword(" WHEN "))
		s.writeMatch(stmt, match{row, target})
		write(stmt, keyword(" THEN "+strconv.Itoa(i)))
	}
	write(stmt, keyword(" END"))
	if s.lookedUp {
		write(stmt, keyword(", "))
		s.returning.Build(stmt)
	}
	write(stmt, keyword(" FROM "), currentTable, keyword(" WHERE "))
	for i, row := range rows {
		if i > 0 {
			write(stmt, keyword(" OR "))
		}
		s.writeMatch(stmt, match{row, target})
	}
	// A replay must see the rows in the same order.
	write(stmt, keyword(" ORDER BY 1"))

	return s.query(stmt, func(result *sql.Rows) error {
		position := rowIndex{rows: rows}
		if err := s.readBack(result, &position.row, &position); err != nil {
			return err
		}
		if found[position.row] {
			return errmap.New(errmap.ErrPrecondition,
				"several rows of %s have the same %v: the target of clause.OnConflict must be a unique index", stmt.Table, target)
		}
		found[position.row] = true
		return nil
	})
}

// A rowIndex scans a position in rows. The query holds positions so that its
// text, and so its plan, is the same for every chunk.
type rowIndex struct {
	rows []int
	row  int
}

func (r *rowIndex) Scan(src any) error {
	i, ok := src.(int64)
	if !ok || i < 0 || i >= int64(len(r.rows)) {
		return errmap.New(errmap.ErrInvalid, "the target of clause.OnConflict has a value that changes each time it is read")
	}
	r.row = r.rows[i]
	return nil
}

func (s *steps) writeMatch(stmt *gorm.Statement, m match) {
	for i, column := range m.target {
		if i > 0 {
			write(stmt, keyword(" AND "))
		}
		write(stmt, clause.Column{Name: column}, keyword(" = ("), s.cell(m.row, column), keyword(")"))
	}
	s.writeCondition(stmt, s.targetWhere, m.row)
	s.writeCondition(stmt, s.newInIndex, m.row)
}

func (s *steps) writeCondition(stmt *gorm.Statement, condition template, row int) {
	if len(condition) > 0 {
		write(stmt, keyword(" AND ("))
		s.fill(stmt, condition, row)
		write(stmt, keyword(")"))
	}
}

func (s *steps) update(matches []match) error {
	if s.returning != nil && !s.lookedUp {
		for _, m := range matches {
			stmt := s.statement()
			s.writeUpdate(stmt, m)
			write(stmt, keyword(" "))
			s.buildReturning(clause.Clause{Expression: *s.returning}, stmt)
			if err := s.execReturning(stmt, []int{m.row}); err != nil {
				return err
			}
		}
		return nil
	}
	for chunk := range slices.Chunk(matches, rowsPerStep) {
		stmt := s.statement()
		for i, m := range chunk {
			if i > 0 {
				write(stmt, keyword("; "))
			}
			s.writeUpdate(stmt, m)
		}
		if err := s.exec(stmt); err != nil {
			return err
		}
	}
	return nil
}

func (s *steps) writeUpdate(stmt *gorm.Statement, m match) {
	write(stmt, keyword("UPDATE "), currentTable, keyword(" SET "))
	for i, a := range s.conflict.DoUpdates {
		if i > 0 {
			write(stmt, keyword(","))
		}
		write(stmt, a.Column, keyword("="))
		// DEFAULT stands for the new row's value only in that value's own column.
		if t := s.assigned[i]; len(t) == 1 && t[0] == newValue(s.fold(a.Column.Name)) {
			write(stmt, s.cell(m.row, a.Column.Name))
		} else {
			s.fill(stmt, t, m.row)
		}
	}
	write(stmt, keyword(" WHERE "))
	s.writeMatch(stmt, m)
	s.writeCondition(stmt, s.where, m.row)
}
