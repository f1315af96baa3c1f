package errmap

import (
	"fmt"
	"strings"
)

// A BatchError says which statement of a batch or script failed. The
// statements after it did not run.
type BatchError struct {
	// Index counts from zero.
	Index int
	// Applied is the number of leading statements that remain in effect. DDL
	// stays applied, and so does the start of an explicit batch inside a
	// transaction. Other DML is all or nothing.
	Applied int
	// Counts holds the row counts that a DML batch's statements before Index had.
	Counts []int64
	Err    error
}

func (e *BatchError) Error() string {
	earlier := "none was applied"
	switch {
	case e.Applied == 1:
		earlier = "statement 1 was applied"
	case e.Applied > 1:
		earlier = fmt.Sprintf("statements 1 to %d were applied", e.Applied)
	}
	return fmt.Sprintf("%sstatement %d failed and %s: %s", prefix, e.Index+1, earlier, strings.TrimPrefix(e.Err.Error(), prefix))
}

// Unwrap returns the statement's error.
func (e *BatchError) Unwrap() error { return e.Err }
