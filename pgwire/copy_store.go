package pgwire

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

const (
	// mutationRows keeps a mutation small, since one is sent twice to begin its transaction.
	mutationRows = 100

	nonAtomicHint = "Outside a transaction, SET spanner.autocommit_dml_mode = 'partitioned_non_atomic' loads any size, in parts."
)

// storeAtomically stores all rows or none. It reads them first, so that a slow
// client holds no locks.
func (l *load) storeAtomically() (int64, error) {
	var rows [][]value.Arg
	size := 0
	for row, err := range l.rows() {
		if err != nil {
			return 0, err
		}
		rows, size = append(rows, slices.Clone(row)), size+l.size
		if len(rows)*len(row) > engine.MaxCommitCells || size > pgvalue.MaxSize {
			return 0, pgerr.New(pgerr.Limit, "an atomic COPY holds at most 80,000 values or 100 MiB, and nothing was stored").
				WithHint(nonAtomicHint).At("%s", l.place(l.count, nil))
		}
	}
	if len(rows) == 0 {
		return 0, nil
	}
	var err error
	if l.tx.block == none {
		err = l.apply(rows)
	} else {
		err = l.insert(rows)
	}
	if errors.Is(err, errmap.ErrLimit) {
		err = pgerr.From(err).WithHint("Each index adds to the count. " + nonAtomicHint)
	}
	return int64(len(rows)), err
}

// breaksConstraint reports whether one row may be to blame for err.
func breaksConstraint(err error) bool {
	return err != nil && strings.HasPrefix(string(pgerr.From(err).State), "23")
}

// apply commits the rows as mutations.
func (l *load) apply(rows [][]value.Arg) error {
	var mutations []engine.Mutation
	for part := range slices.Chunk(rows, mutationRows) {
		mutations = append(mutations, engine.Mutation{Op: wire.Insert, Table: l.Table.Path(), Columns: l.names, Rows: part})
	}
	err := l.conn.Apply(l.ctx, mutations)
	if !breaksConstraint(err) || l.beginImplicit(false) != nil {
		return err
	}
	// A commit does not say which row it refuses, and DML does. The error that
	// this returns rolls the trial back.
	if located := l.insert(rows); located != nil && pgerr.From(located).State == pgerr.From(err).State {
		return located
	}
	return err
}

// insert runs DML in the open transaction, because later statements would not
// see mutations.
func (l *load) insert(rows [][]value.Arg) error {
	const mark = `SAVEPOINT "spandrel copy"`
	if err := l.runSQL(mark); err != nil {
		return err
	}
	size := max(engine.MaxParams/len(l.columns), 1)
	parts := slices.Collect(slices.Chunk(rows, size))
	failed, err := l.insertParts(parts)
	if err == nil {
		return l.runSQL("RELEASE " + mark)
	}
	if failed < 0 || !breaksConstraint(err) || l.runSQL("ROLLBACK TO "+mark) != nil {
		return err
	}
	// Go again, with a statement for each row of the part that failed.
	e := pgerr.From(err)
	again, err := l.insertParts(slices.AppendSeq(parts[:failed:failed], slices.Chunk(parts[failed], 1)))
	if again >= failed && pgerr.From(err).State == e.State {
		e = pgerr.From(err).At("%s", l.place(int64(failed*size+again-failed), nil))
	}
	return e
}

// insertParts sends an INSERT for each part, and returns the index of the one
// that failed, or -1.
func (l *load) insertParts(parts [][][]value.Arg) (failed int, err error) {
	calls := make([]engine.Call, len(parts))
	for i, part := range parts {
		calls[i] = engine.Call{Args: slices.Concat(part...), Typed: true}
		if i > 0 && len(part) == len(parts[i-1]) {
			calls[i].Statement = calls[i-1].Statement
		} else if calls[i].Statement, _, err = l.parseOne(l.insertSQL(len(part))); err != nil {
			return -1, err
		}
	}
	_, err = l.conn.ExecuteBatch(l.ctx, calls)
	if failure, ok := errors.AsType[*errmap.BatchError](err); ok {
		return failure.Index, failure.Err
	}
	return -1, err
}

func (l *load) insertSQL(rows int) string {
	tuples, parameters := make([]string, rows), make([]string, len(l.columns))
	for row := range tuples {
		for i := range parameters {
			parameters[i] = "$" + strconv.Itoa(row*len(parameters)+i+1)
		}
		tuples[row] = "(" + strings.Join(parameters, ", ") + ")"
	}
	return "INSERT INTO " + l.Table.SQL + " (" + columnList(l.columns) + ") VALUES " + strings.Join(tuples, ", ")
}

// storeInChunks commits the rows as they arrive. After a failure it says which
// lines are stored.
func (l *load) storeInChunks() (int64, error) {
	stored, err := l.conn.Copy(l.ctx, &engine.Load{Op: wire.Insert, Table: l.Table.Path(), Columns: l.names, Rows: l.rows()})
	account, ok := errors.AsType[*errmap.CopyError](err)
	if !ok {
		return stored, err
	}
	e := pgerr.From(account.Err)
	if e.Detail != "" {
		e.Detail += "\n"
	}
	e.Detail += fmt.Sprintf("This COPY is not atomic, and %d rows are stored.", account.Stored)
	for _, unknown := range account.Unknown {
		e.State = pgerr.OutcomeUnknown
		e.Detail += fmt.Sprintf(" Lines %d to %d may be stored.", l.lineOf(unknown.Start), l.lineOf(unknown.End)-1)
	}
	rest := account.Read
	for _, lost := range slices.Backward(account.NotStored) {
		if lost.End == rest {
			rest = lost.Start
		}
	}
	for _, lost := range account.NotStored {
		if lost.Start < rest {
			e.Detail += fmt.Sprintf(" Lines %d to %d are not stored.", l.lineOf(lost.Start), l.lineOf(lost.End)-1)
		}
	}
	e.Detail += fmt.Sprintf(" Nothing from line %d on is stored.", l.lineOf(rest))
	return stored, e
}
