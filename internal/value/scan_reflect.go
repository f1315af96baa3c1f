package value

import (
	"database/sql"
	"encoding"
	"errors"
	"math/big"
	"reflect"
	"strconv"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/internal/wire"
)

var errNull = errors.New("the value is NULL; scan into a pointer or a sql.Null")

// scanOther serves every destination and conversion that scanCommon does not.
func scanOther(t *Type, c wire.Cell, dest any) error {
	p := reflect.ValueOf(dest)
	var g *goType
	if p.Kind() == reflect.Pointer {
		if p.IsNil() {
			return errors.New("the pointer is nil")
		}
		if g = describe(p.Type().Elem()); g.nullable {
			return scanNullable(t, c, p.Elem(), g)
		}
	}
	switch d := dest.(type) {
	case *civil.Date: // Its Scan method would drop a time of day.
	case spanner.Decoder:
		return scanDecoder(t, c, d)
	case sql.Scanner:
		v, err := decode(t, c)
		if err != nil {
			return err
		}
		return d.Scan(v)
	case *spanner.GenericColumnValue:
		d.Type, d.Value = t.Proto(), &structpb.Value{}
		return proto.Unmarshal(c.Append(nil), d.Value)
	case proto.Message:
		return scanMessage(t, c, d)
	}
	if g == nil {
		return errors.New("the destination is not a pointer")
	}
	return scanKind(t, c, p.Elem(), g)
}

// scanInto scans into a field, an element or what a pointer points to.
func scanInto(t *Type, c wire.Cell, v reflect.Value) error {
	dest := v.Addr().Interface()
	if scanCommon(t, c, dest) {
		return nil
	}
	return scanOther(t, c, dest)
}

func scanNullable(t *Type, c wire.Cell, v reflect.Value, g *goType) (err error) {
	inner := v.Field(0)
	// NullProtoMessage and NullProtoEnum hold the pointer to fill.
	holder := inner.Kind() == reflect.Interface && inner.NumMethod() > 0
	if v.Field(1).SetBool(false); !holder {
		inner.SetZero()
	}
	switch {
	case c.Kind == wire.Null:
		return nil
	case g.role == roleNullJSON:
		err = scanDocument(t, c, inner)
	case holder && inner.IsNil():
		err = errors.New("its value must be set, to give the type to decode")
	case holder && inner.Elem().Kind() == reflect.Pointer:
		err = scanOther(t, c, inner.Interface())
	case holder:
		fresh := reflect.New(inner.Elem().Type()).Elem()
		err = scanInto(t, c, fresh)
		inner.Set(fresh)
	default:
		err = scanInto(t, c, inner)
	}
	v.Field(1).SetBool(err == nil)
	return err
}

// scanDecoder passes what Google's client would: the cell in its wire form, or
// a nil pointer for NULL.
func scanDecoder(t *Type, c wire.Cell, d spanner.Decoder) error {
	switch {
	case c.Kind == wire.String:
		return d.DecodeSpanner(string(c.Data))
	case c.Kind == wire.List:
		list := &structpb.ListValue{}
		if proto.Unmarshal(c.Data, list) != nil {
			return errMalformed
		}
		return d.DecodeSpanner(list)
	case c.Kind == wire.Number:
		return d.DecodeSpanner(c.Float())
	case c.Kind != wire.Null:
		return d.DecodeSpanner(c.Kind == wire.True)
	case t.Code == codeFloat64:
		return d.DecodeSpanner((*float64)(nil))
	case t.Code == codeBool:
		return d.DecodeSpanner((*bool)(nil))
	}
	return d.DecodeSpanner((*string)(nil))
}

func scanMessage(t *Type, c wire.Cell, m proto.Message) error {
	switch {
	case c.Kind == wire.Null:
		return errNull
	case t.Code != codeBytes && (t.Code != codeProto || t.ProtoName != string(proto.MessageName(m))):
		return errMismatch
	}
	data, ok := readBytes(t, c)
	if !ok {
		return errMalformed
	}
	return proto.Unmarshal(data, m)
}

// scanKind scans into v by its underlying type.
func scanKind(t *Type, c wire.Cell, v reflect.Value, g *goType) error {
	kind := v.Kind()
	switch {
	case c.Kind == wire.Null:
		if kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map && kind != reflect.Interface {
			return errNull
		}
		v.SetZero()
		return nil
	case kind == reflect.Pointer:
		fresh := reflect.New(g.Elem())
		err := scanInto(t, c, fresh.Elem())
		if err == nil {
			v.Set(fresh)
		}
		return err
	case kind == reflect.Interface || kind == reflect.Map && t.Code == codeStruct:
		decoded, err := decode(t, c)
		if err != nil {
			return err
		}
		return set(v, decoded)
	case t.Code == codeArray || t.Code == codeStruct:
		return scanComposite(t, c, v, g)
	case t.Code == codeJSON && kind != reflect.String && (!g.bytes || kind == reflect.Array):
		return scanDocument(t, c, v)
	}
	// The way out converts as the way in does.
	var a Arg
	if err := a.setCell(t, c); err != nil {
		return err
	}
	return a.store(v, g)
}

func set(v reflect.Value, to any) error {
	from := reflect.ValueOf(to)
	if !from.CanConvert(v.Type()) {
		return errMismatch
	}
	v.Set(from.Convert(v.Type()))
	return nil
}

// store converts a, which is a scalar in memory of its own, into v.
func (a *Arg) store(v reflect.Value, g *goType) error {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		b, err := a.toBool()
		v.SetBool(b)
		return err
	case g.Type == durationType && a.Type.Code == codeInterval:
		n, err := intervalToDuration(a.text)
		v.SetInt(n)
		return err
	case v.CanInt():
		n, err := a.toInt()
		if v.OverflowInt(n) {
			return errRange
		}
		v.SetInt(n)
		return err
	case v.CanUint():
		return a.storeUint(v)
	case kind == reflect.Float64 && a.Type.Code == codeFloat32:
		v.SetFloat(widen(float32(a.float())))
		return nil
	case v.CanFloat():
		f, err := a.toFloat(g.Bits())
		v.SetFloat(f)
		return err
	case g.base == timeType || g.base == dateType:
		return a.storeTime(v, g)
	}
	text := a.text
	if a.form != formBytes {
		var err error
		if text, err = a.toText(); err != nil {
			return err
		}
	}
	return storeText(text, a.form == formBytes, v, g)
}

func (a *Arg) storeUint(v reflect.Value) error {
	n, err := a.toInt()
	u, negative := uint64(n), n < 0
	if errors.Is(err, errRange) && a.form == formText { // A NUMERIC holds what an INT64 cannot.
		digits, _ := wholeDigits(a.text, len("18446744073709551615"))
		if u, err = strconv.ParseUint(digits, 10, 64); err != nil {
			return errRange
		}
	}
	if negative || v.OverflowUint(u) {
		return errRange
	}
	v.SetUint(u)
	return err
}

func (a *Arg) storeTime(v reflect.Value, g *goType) error {
	t := a.time().UTC()
	if a.form != formTime {
		text, err := a.toText()
		if err == nil {
			t, err = textToTime(text, g.scalar)
		}
		if err != nil {
			return err
		}
	}
	if g.base == timeType {
		return set(v, t)
	}
	if civil.TimeOf(t) != (civil.Time{}) {
		return errTimeOfDay
	}
	return set(v, civil.DateOf(t))
}

func storeText(text string, binary bool, v reflect.Value, g *goType) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(text)
		return nil
	case g.bytes && kind == reflect.Slice:
		v.SetBytes(append([]byte{}, text...))
		return nil
	case g.bytes && v.Len() == uuidSize && (!binary || len(text) != uuidSize):
		u, err := parseUUID(text)
		copy(v.Bytes(), u[:])
		return err
	case g.bytes:
		if len(text) != v.Len() {
			return errLength
		}
		copy(v.Bytes(), text)
		return nil
	case g.scalar == Interval:
		interval, err := ParseInterval(text)
		return errors.Join(err, set(v, interval))
	case g.scalar == Numeric:
		return storeBig(text, v, g)
	}
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	return errMismatch
}

func storeBig(text string, v reflect.Value, g *goType) error {
	text, err := toNumeric(text, PGNumeric)
	if err != nil {
		return err
	}
	r, ok := new(big.Rat).SetString(text)
	switch {
	case !ok:
		return errNotNumber
	case g.base == reflect.TypeFor[big.Rat]():
		return set(v, *r)
	case !r.IsInt():
		return errFraction
	}
	return set(v, *r.Num())
}

func scanDocument(t *Type, c wire.Cell, v reflect.Value) error {
	// An UnmarshalJSON method may keep its argument, and a map would keep old keys.
	data, ok := readBytes(t, c)
	if !ok {
		return errMismatch
	}
	v.SetZero()
	return unmarshalJSON(data, v.Addr().Interface())
}
