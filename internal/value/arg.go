package value

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/spandrel/spandrel/internal/wire"
)

// An Arg is a Go value reduced to what Spanner can hold. The zero Arg is a NULL
// of no type. Until it is cloned, it may share a slice with the caller.
type Arg struct {
	// Type is the natural type. It is nil for a NULL whose Go type suggests none.
	Type *Type

	origin reflect.Type // what the caller passed, for errors
	text   string
	bits   int64
	list   any
	nanos  int32
	offset int32
	form   form
}

// A form says which fields of an Arg hold its value.
type form uint8

const (
	formNull     form = iota
	formBool          // bits
	formInt           // bits
	formDuration      // bits: an integer that also fits INTERVAL
	formFloat         // bits, of a float64
	formText          // text: UTF-8
	formBytes         // text: a view of the caller's bytes
	formUUID          // text: sixteen bytes
	formTime          // bits, nanos, offset: Unix seconds and the zone's offset
	formCommit        // the commit-timestamp placeholder
	formList          // list: []Arg, or a slice of a basic type
	formStruct        // list: []Arg; text: its JSON, if it has any
	formRaw           // text, bits: the Data and Kind of a cell
)

// Raw returns the Arg for a value of type t that is already in wire form.
func Raw(t *Type, c wire.Cell) Arg {
	if c.Kind == wire.Null {
		return Arg{Type: t}
	}
	return Arg{Type: t, form: formRaw, text: string(c.Data), bits: int64(c.Kind)}
}

func (a *Arg) cell() wire.Cell { return wire.Cell{Data: viewBytes(a.text), Kind: wire.Kind(a.bits)} }

// IsNull reports whether a is NULL.
func (a Arg) IsNull() bool { return a.form == formNull }

// IsCommitTimestamp reports whether a is spanner.CommitTimestamp, which Append
// encodes as the placeholder that mutations understand.
func (a Arg) IsCommitTimestamp() bool { return a.form == formCommit }

// CastsExactly reports whether the PostgreSQL dialect stores a unchanged, or
// refuses it, whatever the column's type.
func (a Arg) CastsExactly() bool {
	const exactInFloat32 = 1 << 24
	switch a.form {
	case formNull, formBool:
		return true
	case formInt, formDuration:
		return -exactInFloat32 <= a.bits && a.bits <= exactInFloat32
	}
	return a.Type == String || a.Type == Bool
}

// CoercesExactly reports whether GoogleSQL stores a unchanged, or refuses it,
// whatever the column's type. It rounds an INT64 or NUMERIC into FLOAT64, and
// reads a string that names no zone as a TIMESTAMP in Los Angeles.
func (a Arg) CoercesExactly() bool {
	const exactInFloat64 = 1 << 53
	switch {
	case a.form == formInt || a.form == formDuration:
		return -exactInFloat64 <= a.bits && a.bits <= exactInFloat64 || int64(float64(a.bits)) == a.bits && a.bits != math.MaxInt64
	case a.form != formText:
		return true
	case a.Type == Numeric:
		_, err := textToFloat(a.text, 64)
		return err == nil
	}
	return !a.LacksZone()
}

// LacksZone reports whether a is a string that GoogleSQL would read as a
// TIMESTAMP in Los Angeles, in a query too.
func (a Arg) LacksZone() bool {
	return a.form == formText && a.Type == String && matchesTime(zoneless, a.text)
}

// SpellsTime reports whether a is a string that converts to a DATE or a
// TIMESTAMP. GoogleSQL takes any string for those, and fails later on most forms.
func (a Arg) SpellsTime() bool {
	return a.form == formText && a.Type == String && matchesTime(timeText, a.text)
}

// Ambiguous reports whether a is a time, a date or bytes, or a list of them. Go
// uses each for several Spanner types, which compare differently: PostgreSQL
// takes a date for its midnight in Los Angeles.
func (a Arg) Ambiguous() bool {
	if a.form == formNull || a.form == formRaw {
		return false
	}
	t := cmp.Or(a.Type.Elem, a.Type)
	return t == Timestamp || t == Date || t == Bytes
}

// Clone returns an Arg that shares no mutable memory with the caller.
func (a Arg) Clone() Arg {
	if a.form == formBytes {
		a.text = strings.Clone(a.text)
	}
	switch list := a.list.(type) {
	case nil:
	case []Arg:
		list = slices.Clone(list)
		for i := range list {
			list[i] = list[i].Clone()
		}
		a.list = list
	default:
		v := reflect.ValueOf(list)
		a.list = reflect.AppendSlice(reflect.Zero(v.Type()), v).Interface()
	}
	return a
}

// time returns a formTime on the clock of its own zone.
func (a *Arg) time() time.Time {
	return time.Unix(a.bits, int64(a.nanos)).In(time.FixedZone("", int(a.offset)))
}

// errMismatch is the cause when two types have no conversion at all.
var errMismatch = errors.New("the types do not match")

// viewString and viewBytes share memory with their argument. Nothing writes
// through a view, and none reaches the caller.
func viewString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func viewBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
