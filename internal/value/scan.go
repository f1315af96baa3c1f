package value

import (
	"database/sql"
	"database/sql/driver"
	"time"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/wire"
)

// Scan stores c, a cell of type t, in what dest points to. Nothing stored is a
// view of c.
func Scan(_ driver.ScanContext, t *Type, c wire.Cell, dest any) error {
	if scanCommon(t, c, dest) {
		return nil
	}
	if err := scanOther(t, c, dest); err != nil {
		return errmap.New(errmap.ErrConversion, "cannot scan %s into %T: %w", t, dest, err)
	}
	return nil
}

// scanCommon serves the destinations that most scans use, when the column needs
// no conversion. It leaves all else, errors included, to scanOther.
func scanCommon(t *Type, c wire.Cell, dest any) bool {
	switch d := dest.(type) {
	case *string:
		return store(d, t, c, readString)
	case *int64:
		return store(d, t, c, readInt64)
	case *int:
		return store(d, t, c, readInt[int])
	case *int32:
		return store(d, t, c, readInt[int32])
	case *uint:
		return store(d, t, c, readInt[uint])
	case *uint64:
		return store(d, t, c, readInt[uint64])
	case *bool:
		return store(d, t, c, readBool)
	case *float64:
		return store(d, t, c, readFloat64)
	case *float32:
		return store(d, t, c, readFloat32)
	case *time.Time:
		return store(d, t, c, readTime)
	case *[]byte:
		return store(d, t, c, readBytes)
	case *sql.RawBytes:
		return store((*[]byte)(d), t, c, readBytes)
	case *any:
		v, err := decode(t, c)
		return assign(d, v, err == nil)

	case *sql.NullString:
		return d != nil && storeNull(&d.String, &d.Valid, t, c, readString)
	case *sql.NullInt64:
		return d != nil && storeNull(&d.Int64, &d.Valid, t, c, readInt64)
	case *sql.NullInt32:
		return d != nil && storeNull(&d.Int32, &d.Valid, t, c, readInt[int32])
	case *sql.NullBool:
		return d != nil && storeNull(&d.Bool, &d.Valid, t, c, readBool)
	case *sql.NullFloat64:
		return d != nil && storeNull(&d.Float64, &d.Valid, t, c, readFloat64)
	case *sql.NullTime:
		return d != nil && storeNull(&d.Time, &d.Valid, t, c, readTime)
	case *sql.Null[string]:
		return d != nil && storeNull(&d.V, &d.Valid, t, c, readString)
	case *sql.Null[int64]:
		return d != nil && storeNull(&d.V, &d.Valid, t, c, readInt64)
	case *sql.Null[int]:
		return d != nil && storeNull(&d.V, &d.Valid, t, c, readInt[int])
	case *sql.Null[bool]:
		return d != nil && storeNull(&d.V, &d.Valid, t, c, readBool)
	case *sql.Null[float64]:
		return d != nil && storeNull(&d.V, &d.Valid, t, c, readFloat64)
	case *sql.Null[float32]:
		return d != nil && storeNull(&d.V, &d.Valid, t, c, readFloat32)
	case *sql.Null[time.Time]:
		return d != nil && storeNull(&d.V, &d.Valid, t, c, readTime)

	case **string:
		return storePointer(d, t, c, readString)
	case **int64:
		return storePointer(d, t, c, readInt64)
	case **int:
		return storePointer(d, t, c, readInt[int])
	case **uint:
		return storePointer(d, t, c, readInt[uint])
	case **bool:
		return storePointer(d, t, c, readBool)
	case **float64:
		return storePointer(d, t, c, readFloat64)
	case **time.Time:
		return storePointer(d, t, c, readTime)
	case **[]byte:
		return storePointer(d, t, c, readBytes)

	case *[]float32:
		v, ok := readVector(t, c, Float32, readFloat32)
		return assign(d, v, ok)
	case *[]float64:
		v, ok := readVector(t, c, Float64, readFloat64)
		return assign(d, v, ok)
	case *[]string:
		return storeList(d, t, c, readString)
	case *[]int64:
		return storeList(d, t, c, readInt64)
	case *[]int:
		return storeList(d, t, c, readInt[int])
	case *[]bool:
		return storeList(d, t, c, readBool)
	case *[]time.Time:
		return storeList(d, t, c, readTime)
	case *[][]byte:
		return storeList(d, t, c, readBytes)
	}
	return false
}

func assign[T any](d *T, v T, ok bool) bool {
	if ok = ok && d != nil; ok {
		*d = v
	}
	return ok
}

func store[T any](d *T, t *Type, c wire.Cell, read reader[T]) bool {
	v, ok := read(t, c)
	if ok = ok && d != nil; ok {
		*d = v
	}
	return ok
}

func storeNull[T any](d *T, valid *bool, t *Type, c wire.Cell, read reader[T]) bool {
	if c.Kind == wire.Null {
		*d, *valid = *new(T), false
		return true
	}
	*valid = store(d, t, c, read)
	return *valid
}

// storePointer never writes through the old pointer, which the caller may have kept.
func storePointer[T any](d **T, t *Type, c wire.Cell, read reader[T]) bool {
	if c.Kind == wire.Null {
		return assign(d, nil, true)
	}
	v, ok := read(t, c)
	return ok && assign(d, new(v), true)
}

func storeList[T any](d *[]T, t *Type, c wire.Cell, read reader[T]) bool {
	v, ok := readList(t, c, read)
	return assign(d, v, ok)
}
