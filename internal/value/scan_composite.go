package value

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spandrel/spandrel/internal/wire"
)

// scanComposite scans an ARRAY or STRUCT that is not NULL.
func scanComposite(t *Type, c wire.Cell, v reflect.Value, g *goType) error {
	switch kind := v.Kind(); {
	case !isComposite(t, c):
		return errMalformed
	case kind == reflect.String || g.Type == rawBytesType || g.Type == rawJSONType:
		// Tools that read every column as text get JSON.
		var a Arg
		if err := a.setCell(t, c); err != nil {
			return err
		}
		text, err := a.appendJSON(nil)
		if err != nil {
			return err
		}
		return storeText(viewString(text), false, v, g)
	case t.Code == codeStruct && kind == reflect.Struct:
		return scanStruct(t, c, v, g)
	case t.Code == codeArray && g.base != nil && g.Type != g.base:
		return scanInto(t, c, v.Addr().Convert(reflect.PointerTo(g.base)).Elem())
	case kind == reflect.Slice:
		n := c.Len()
		return scanElements(t, c, v, reflect.MakeSlice(g.Type, n, n))
	case kind == reflect.Array && c.Len() == v.Len():
		return scanElements(t, c, v, reflect.New(g.Type).Elem())
	case kind == reflect.Array:
		return errLength
	}
	return errMismatch
}

var errLength = errors.New("the lengths differ")

// scanElements fills fresh and then stores it, so that a slice from an earlier
// row is never overwritten.
func scanElements(t *Type, c wire.Cell, v, fresh reflect.Value) error {
	err := eachCell(c, func(i int, e wire.Cell) error {
		elem := fresh.Index(i)
		if e.Kind == wire.Null && elem.Kind() == reflect.Array {
			return errNull // The Scan method of google/uuid would leave a zero.
		}
		return scanInto(t.part(i), e, elem)
	})
	if err == nil {
		v.Set(fresh)
	}
	return err
}

// scanStruct matches fields by name, in any case, and unnamed ones by position.
func scanStruct(t *Type, c wire.Cell, v reflect.Value, g *goType) error {
	filled := make([]bool, len(g.fields))
	return eachCell(c, func(i int, e wire.Cell) error {
		name, at := t.Fields[i].Name, i
		if name != "" {
			at = slices.IndexFunc(g.fields, func(f goField) bool { return strings.EqualFold(f.name, name) })
		}
		if at < 0 || at >= len(g.fields) || filled[at] {
			return fmt.Errorf("%s has no field for %q", g.Type, name)
		}
		filled[at] = true
		field, err := v.FieldByIndexErr(g.fields[at].index)
		if err != nil {
			return err
		}
		return scanInto(t.Fields[i].Type, e, field)
	})
}
