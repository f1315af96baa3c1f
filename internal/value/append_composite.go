package value

import (
	"reflect"
	"slices"
	"time"

	"github.com/spandrel/spandrel/internal/wire"
)

// len counts the elements of a formList or formStruct.
func (a *Arg) len() int { return reflect.ValueOf(a.list).Len() }

// element sets e to one of them.
func (a *Arg) element(i int, e *Arg) {
	switch list := a.list.(type) {
	case []Arg:
		*e = list[i]
	case []string:
		e.Type, e.form, e.text = String, formText, list[i]
	case []int64:
		e.setInt(list[i])
	case []int:
		e.setInt(int64(list[i]))
	case []float32:
		e.setFloat(Float32, float64(list[i]))
	case []float64:
		e.setFloat(Float64, list[i])
	}
}

// appendParts appends an ARRAY or a STRUCT.
func (a *Arg) appendParts(b []byte, as *Type) (_ []byte, err error) {
	isArray := as.Code == codeArray && a.form == formList
	if !isArray && (as.Code != codeStruct || a.form != formStruct || a.len() != len(as.Fields)) {
		return nil, errMismatch
	}
	const typicalSize = 11
	n := a.len()
	b, outer := wire.Open(slices.Grow(b, typicalSize*(n+1)), wire.ListField)
	if vector, ok := a.list.([]float32); ok && as.Elem == Float32 {
		return wire.Close(appendVector(b, vector), outer), nil
	}
	if vector, ok := a.list.([]float64); ok && as.Elem == Float64 {
		return wire.Close(appendVector(b, vector), outer), nil
	}
	var e Arg
	for i := range n {
		var mark int
		a.element(i, &e)
		b, mark = wire.Open(b, wire.ElementField)
		if b, err = e.append(b, as.part(i)); err != nil {
			return nil, elementError(i, err)
		}
		b = wire.Close(b, mark)
	}
	return wire.Close(b, outer), nil
}

func appendVector[F float32 | float64](b []byte, vector []F) []byte {
	for _, v := range vector {
		var mark int
		b, mark = wire.Open(b, wire.ElementField)
		b = wire.Close(appendFloat(b, float64(v)), mark)
	}
	return b
}

// appendRaw copies a value in wire form, unless it must become another type.
func (a *Arg) appendRaw(b []byte, as *Type) ([]byte, error) {
	if a.Type == nil || a.Type.Equal(as) {
		return a.cell().Append(b), nil
	}
	var decoded Arg
	if err := decoded.setCell(a.Type, a.cell()); err != nil {
		return nil, err
	}
	return decoded.append(b, as)
}

// setCell decodes c. The Arg may be a view of it.
func (a *Arg) setCell(t *Type, c wire.Cell) error {
	if a.Type = t; c.Kind == wire.Null {
		return nil
	}
	if t.Code == codeArray || t.Code == codeStruct {
		if !isComposite(t, c) {
			return errMalformed
		}
		args := make([]Arg, c.Len())
		if a.form, a.list = formList, args; t.Code == codeStruct {
			a.form = formStruct
		}
		return eachCell(c, func(i int, e wire.Cell) error { return args[i].setCell(t.part(i), e) })
	}
	var ok bool
	switch t.Code {
	case codeBool:
		var v bool
		v, ok = readBool(t, c)
		a.setBool(v)
	case codeInt64, codeEnum:
		a.form = formInt
		a.bits, ok = readInt64(t, c)
	case codeFloat32, codeFloat64:
		var v float64
		v, ok = ParseFloat(c)
		a.setFloat(t, v)
	case codeDate, codeTimestamp:
		var v time.Time
		v, ok = readTime(t, c)
		a.form, a.bits, a.nanos = formTime, v.Unix(), int32(v.Nanosecond())
	case codeBytes, codeProto:
		var v []byte
		v, ok = readBytes(t, c)
		a.setBytes(t, v)
	case codeString, codeNumeric, codeJSON, codeUUID, codeInterval:
		a.form, a.text, ok = formText, viewString(c.Data), isText(t, c)
	default:
		return errUnknownType
	}
	if !ok {
		return errMalformed
	}
	return nil
}
