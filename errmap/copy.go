package errmap

import (
	"fmt"
	"strings"
)

// A CopyError is the account of a bulk load that stopped. Of the first Read
// rows, every one is stored except those in NotStored and, perhaps, Unknown.
type CopyError struct {
	// Read is the number of rows taken from the source, and Stored the number
	// known to be stored.
	Read, Stored int64
	// These are in order, and never overlap.
	NotStored []RowRange
	Unknown   []UnknownRange
	// Err is the first failure.
	Err error
}

// A RowRange is the rows from Start up to but not including End, counted from
// zero in the order of the source.
type RowRange struct{ Start, End int64 }

// An UnknownRange is the rows of a commit that may have taken effect.
type UnknownRange struct {
	RowRange
	Outcome *OutcomeUnknownError
}

func (e *CopyError) Error() string {
	var unknown int64
	for _, r := range e.Unknown {
		unknown += r.End - r.Start
	}
	account := fmt.Sprintf("%d of %d rows stored", e.Stored, e.Read)
	if unknown > 0 {
		account += fmt.Sprintf(" and the outcome unknown for %d", unknown)
	}
	return prefix + "the copy stopped with " + account + ": " + strings.TrimPrefix(e.Err.Error(), prefix)
}

// Unwrap returns the unknown outcomes, and then the first failure.
func (e *CopyError) Unwrap() (errs []error) {
	for _, r := range e.Unknown {
		errs = append(errs, r.Outcome)
	}
	return append(errs, e.Err)
}
