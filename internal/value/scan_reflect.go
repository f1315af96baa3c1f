package value

import (
	"database/sql"
	"errors"
	"reflect"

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
	case t.Code == codeJSON && g.basic && !g.bytes && kind != reflect.String && string(c.Data) == "null":
		return errors.New("the document is null, which a number or a bool cannot hold")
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
	if g.bytes && kind == reflect.Slice {
		if data, ok := readBytes(t, c); ok {
			v.SetBytes(data)
			return nil
		}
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

func scanDocument(t *Type, c wire.Cell, v reflect.Value) error {
	// An UnmarshalJSON method may keep its argument, and a map would keep old keys.
	data, ok := readBytes(t, c)
	if !ok {
		return errMismatch
	}
	v.SetZero()
	return unmarshalJSON(data, v.Addr().Interface())
}
