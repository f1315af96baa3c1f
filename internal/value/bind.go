package value

import (
	"database/sql"
	"errors"
	"math"
	"reflect"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
)

var (
	errNotUTF8 = errors.New("it is not valid UTF-8; binary data needs a []byte and a BYTES column")
	errRange   = errors.New("it is out of range")
)

// Bind reduces v to an Arg. It calls a Valuer or an Encoder now, and never again.
func Bind(v any, d dsn.Dialect) (a Arg, err error) {
	if a, ok := v.(Arg); ok {
		return a, nil
	}
	if err := a.set(v, binder{dialect: d}); err != nil {
		if a.Type == nil {
			return Arg{}, errmap.New(errmap.ErrConversion, "cannot convert %T to a Spanner value: %w", v, err)
		}
		return Arg{}, errmap.New(errmap.ErrConversion, "cannot convert %T to %s: %w", v, a.Type, err)
	}
	a.origin = reflect.TypeOf(v)
	return a, nil
}

// A binder is the state of one descent into a Go value.
type binder struct {
	dialect dsn.Dialect
	depth   int
}

// set fills the zero Arg a. These cases need neither reflection nor memory.
func (a *Arg) set(v any, b binder) error {
	switch v := v.(type) {
	case nil:
	case string:
		return a.setText(String, v)
	case int:
		a.setInt(int64(v))
	case int64:
		a.setInt(v)
	case int32:
		a.setInt(int64(v))
	case bool:
		a.setBool(v)
	case float64:
		a.setFloat(Float64, v)
	case float32:
		a.setFloat(Float32, float64(v))
	case []byte:
		a.setBytes(Bytes, v)
	case time.Time:
		return a.setTime(v)
	case time.Duration:
		a.Type, a.form, a.bits = Int64, formDuration, int64(v)
	case civil.Date:
		return a.setDate(v)
	case *string:
		return a.nullUnless(v != nil, a.setText(String, orZero(v)))
	case *int64:
		a.setInt(orZero(v))
		return a.nullUnless(v != nil, nil)
	case *time.Time:
		return a.nullUnless(v != nil, a.setTime(orZero(v)))
	case sql.NullString:
		return a.nullUnless(v.Valid, a.setText(String, v.String))
	case sql.NullInt64:
		a.setInt(v.Int64)
		return a.nullUnless(v.Valid, nil)
	case sql.NullTime:
		return a.nullUnless(v.Valid, a.setTime(v.Time))
	case Arg:
		*a = v
	default:
		return a.setOther(v, b)
	}
	return nil
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// nullUnless keeps the value just set, and its error, only if it is valid.
func (a *Arg) nullUnless(valid bool, err error) error {
	if valid {
		return err
	}
	*a = Arg{Type: a.Type}
	return nil
}

func (a *Arg) setInt(v int64) { a.Type, a.form, a.bits = Int64, formInt, v }

func (a *Arg) setBool(v bool) {
	a.Type, a.form, a.bits = Bool, formBool, 0
	if v {
		a.bits = 1
	}
}

func (a *Arg) setFloat(t *Type, v float64) {
	a.Type, a.form, a.bits = t, formFloat, int64(math.Float64bits(v))
}

func (a *Arg) float() float64 { return math.Float64frombits(uint64(a.bits)) }

func (a *Arg) setText(t *Type, v string) error {
	a.Type, a.form, a.text = t, formText, v
	if !utf8.ValidString(v) {
		return errNotUTF8
	}
	return nil
}

func (a *Arg) setBytes(t *Type, v []byte) {
	if a.Type = t; v != nil {
		a.form, a.text = formBytes, viewString(v)
	}
}

func (a *Arg) setTime(v time.Time) error {
	a.Type = Timestamp
	// The placeholder is an instant in a zone of its own, which Equal would ignore.
	if v == spanner.CommitTimestamp { //nolint:staticcheck // see above
		a.form = formCommit
		return nil
	}
	_, offset := v.Zone()
	a.form, a.bits, a.nanos, a.offset = formTime, v.Unix(), int32(v.Nanosecond()), int32(offset)
	// The first midnight in Tokyo is too early for a TIMESTAMP, yet is a DATE.
	if !inYears(a.bits) && !inYears(a.bits+int64(offset)) {
		return errYear
	}
	return nil
}

func (a *Arg) setDate(v civil.Date) error {
	a.Type = Date
	if v.Year < 1 || v.Year > 9999 {
		return errYear
	}
	if !v.IsValid() {
		return errDate
	}
	a.form, a.bits = formTime, v.In(time.UTC).Unix()
	return nil
}
