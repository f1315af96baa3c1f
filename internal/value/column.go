package value

import (
	"database/sql"
	"math"
	"reflect"

	"github.com/spandrel/spandrel/dsn"
)

// DatabaseName returns the name that sql.ColumnType reports. The PostgreSQL
// names are those of pgx and lib/pq, where an array of INT8 is _INT8.
func (t *Type) DatabaseName(d dsn.Dialect) string {
	switch {
	case d != dsn.PostgreSQL:
	case t.pgName != "":
		return t.pgName
	case t.Code == codeArray && t.Elem.pgName != "":
		return "_" + t.Elem.pgName
	}
	return t.String()
}

// ScanType returns a type that takes every value of t. A result never says
// whether a column or an array's elements may be NULL, so the type takes NULL.
func (t *Type) ScanType() reflect.Type {
	switch t.Code {
	case codeBool:
		return reflect.TypeFor[sql.NullBool]()
	case codeInt64, codeEnum:
		return reflect.TypeFor[sql.NullInt64]()
	case codeFloat32, codeFloat64:
		return reflect.TypeFor[sql.NullFloat64]()
	case codeString, codeNumeric, codeUUID, codeInterval:
		return reflect.TypeFor[sql.NullString]()
	case codeBytes, codeJSON, codeProto:
		return reflect.TypeFor[[]byte]()
	case codeDate, codeTimestamp:
		return reflect.TypeFor[sql.NullTime]()
	}
	return reflect.TypeFor[any]()
}

// Length reports whether values of t vary in length. A result omits the
// declared length, so the answer is database/sql's word for no known limit.
func (t *Type) Length() (length int64, ok bool) {
	switch t.Code {
	case codeString, codeBytes, codeJSON, codeProto:
		return math.MaxInt64, true
	}
	return 0, false
}

// PrecisionScale answers for GoogleSQL's NUMERIC, the one type that fixes both.
func (t *Type) PrecisionScale() (precision, scale int64, ok bool) {
	if t != Numeric {
		return 0, 0, false
	}
	return numericWhole + numericScale, numericScale, true
}
