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
	// Applied says that the statements before Index remain in effect: always
	// for DDL, and for an explicit batch inside a transaction.
	Applied bool
	// Counts holds the row counts of the DML statements before Index.
	Counts []int64
	Err    error
}

func (e *BatchError) Error() string {
	earlier := "none was applied"
	switch {
	case e.Applied && e.Index == 1:
		earlier = "statement 1 was applied"
	case e.Applied && e.Index > 1:
		earlier = fmt.Sprintf("statements 1 to %d were applied", e.Index)
	}
	return fmt.Sprintf("%sstatement %d failed and %s: %s", prefix, e.Index+1, earlier, strings.TrimPrefix(e.Err.Error(), prefix))
}

// Unwrap returns the statement's error.
func (e *BatchError) Unwrap() error { return e.Err }
