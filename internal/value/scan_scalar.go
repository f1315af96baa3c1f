package value

import (
	"encoding"
	"errors"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/civil"
)

// put stores x in v, whose underlying type is that of x.
func put[T any](v reflect.Value, x T) {
	p, ok := reflect.TypeAssert[*T](v.Addr())
	if !ok {
		p = v.Addr().Convert(reflect.TypeFor[*T]()).Interface().(*T)
	}
	*p = x
}

// store converts the scalar a, which may be a view of a cell, into v.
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
	t := time.Unix(a.bits, int64(a.nanos)).UTC()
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
		put(v, t)
		return nil
	}
	if civil.TimeOf(t) != (civil.Time{}) {
		return errTimeOfDay
	}
	put(v, civil.DateOf(t))
	return nil
}

func storeText(text string, binary bool, v reflect.Value, g *goType) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(strings.Clone(text))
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
		put(v, interval)
		return err
	case g.scalar == Numeric:
		return storeBig(text, v, g)
	}
	if u, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok {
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
		put(v, *r)
	case r.IsInt():
		put(v, *r.Num())
	default:
		return errFraction
	}
	return nil
}
