package errmap

import (
	"errors"
	"fmt"
	"strings"
)

// A BatchError says which statement of a batch or script failed. The
// statements after it did not run.
type BatchError struct {
	// Index counts from zero.
	Index int
	// Others is the number of statements after Index that Err concerns too,
	// because they share a commit or Spanner does not say which it refused.
	Others int
	// Applied is the number of leading statements that remain in effect. DDL
	// stays applied, and so does the start of an explicit batch inside a
	// transaction. Other DML is all or nothing.
	Applied int
	// Counts holds the row counts that a DML batch's statements before Index had.
	Counts []int64
	Err    error
}

func (e *BatchError) Error() string {
	what, earlier := " failed and ", "none was applied"
	if errors.Is(e.Err, ErrOutcomeUnknown) {
		what, earlier = " did not finish, no later one ran, and ", "no earlier one was applied"
	}
	if e.Applied == 1 {
		earlier = "statement 1 was applied"
	} else if e.Applied > 1 {
		earlier = statements(0, e.Applied-1) + " were applied"
	}
	return prefix + statements(e.Index, e.Others) + what + earlier + ": " + strings.TrimPrefix(e.Err.Error(), prefix)
}

func statements(index, others int) string {
	if others == 0 {
		return fmt.Sprint("statement ", index+1)
	}
	return fmt.Sprintf("statements %d to %d", index+1, index+others+1)
}

// Unwrap returns the statement's error.
func (e *BatchError) Unwrap() error { return e.Err }
