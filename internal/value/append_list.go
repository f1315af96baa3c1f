package value

import (
	"slices"

	"github.com/spandrel/spandrel/internal/wire"
)

// each calls visit for the elements of a formList or formStruct. It passes them
// by value so that none escapes to the heap.
func (a *Arg) each(visit func(i int, e Arg) error) error {
	switch list := a.list.(type) {
	case []Arg:
		return eachOf(list, visit, func(e Arg) Arg { return e })
	case []string:
		return eachOf(list, visit, func(v string) Arg { return Arg{Type: String, form: formText, text: v} })
	case []int64:
		return eachOf(list, visit, func(v int64) (e Arg) { e.setInt(v); return e })
	case []int:
		return eachOf(list, visit, func(v int) (e Arg) { e.setInt(int64(v)); return e })
	case []float32:
		return eachOf(list, visit, func(v float32) (e Arg) { e.setFloat(Float32, float64(v)); return e })
	case []float64:
		return eachOf(list, visit, func(v float64) (e Arg) { e.setFloat(Float64, v); return e })
	}
	return errMismatch
}

func eachOf[T any](list []T, visit func(int, Arg) error, arg func(T) Arg) error {
	for i, v := range list {
		if err := visit(i, arg(v)); err != nil {
			return elementError(i, err)
		}
	}
	return nil
}

func (a *Arg) appendList(b []byte, as *Type) ([]byte, error) {
	elem := as.Elem
	if a.form != formList {
		return nil, errMismatch
	}
	if vector, ok := a.list.([]float32); ok && (elem == Float32 || elem == Float64) {
		return appendBasic(b, vector, func(b []byte, v float32) []byte { return appendFloat(b, float64(v)) }), nil
	}
	if elem == a.Type.Elem {
		switch list := a.list.(type) {
		case []float64:
			return appendBasic(b, list, appendFloat), nil
		case []int64:
			return appendBasic(b, list, appendInt), nil
		case []string:
			return appendBasic(b, list, wire.AppendString[string]), nil
		}
	}
	return a.appendElements(b, as)
}

// appendBasic appends a list whose elements need no conversion.
func appendBasic[T any](b []byte, list []T, appendOne func([]byte, T) []byte) []byte {
	const typicalSize = 11
	b, outer := wire.Open(slices.Grow(b, typicalSize*(len(list)+1)), wire.ListField)
	for _, v := range list {
		var mark int
		b, mark = wire.Open(b, wire.ElementField)
		b = wire.Close(appendOne(b, v), mark)
	}
	return wire.Close(b, outer)
}

func (a *Arg) appendStruct(b []byte, as *Type) ([]byte, error) {
	if a.form != formStruct || len(a.Type.Fields) != len(as.Fields) {
		return nil, errMismatch
	}
	return a.appendElements(b, as)
}

func (a *Arg) appendElements(b []byte, as *Type) ([]byte, error) {
	b, outer := wire.Open(b, wire.ListField)
	err := a.each(func(i int, e Arg) error {
		out, mark := wire.Open(b, wire.ElementField)
		out, err := e.append(out, as.part(i))
		if err == nil {
			b = wire.Close(out, mark)
		}
		return err
	})
	return wire.Close(b, outer), err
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
	v, err := decode(t, c)
	if err != nil {
		return err
	}
	err = a.set(v, binder{})
	a.Type = t
	return err
}
