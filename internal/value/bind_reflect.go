package value

import (
	"database/sql/driver"
	"encoding"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/wire"
)

// maxDepth stops a value that refers to itself.
const maxDepth = 64

var (
	errDepth       = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errUnsupported = errors.New("the type is not supported; give it a Value method (driver.Valuer)")
)

// setOther binds every type that set has no case for.
func (a *Arg) setOther(v any, b binder) error {
	if b.depth++; b.depth > maxDepth {
		return errDepth
	}
	rv := reflect.ValueOf(v)
	g := describe(rv.Type())
	if rv.Kind() == reflect.Pointer && rv.IsNil() && !g.takesNil || g.nullable && !rv.Field(1).Bool() {
		a.Type = g.natural(b.dialect)
		return nil
	}
	switch g.role {
	case roleNullable:
		return a.setValue(rv.Field(0), b)
	case roleNullJSON:
		return a.setJSON(rv.Field(0).Interface(), b)
	case roleNullNumeric:
		return a.setText(PGNumeric, rv.Field(0).String())
	case roleGeneric:
		return a.setGeneric(v.(spanner.GenericColumnValue))
	case roleMessage:
		data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{}, v.(proto.Message))
		a.setBytes(namedType(codeProto, proto.MessageName(v.(proto.Message))).inDialect(b.dialect), data)
		return err
	case roleEnum:
		a.setInt(int64(v.(protoreflect.Enum).Number()))
		a.Type = namedType(codeEnum, v.(protoreflect.Enum).Descriptor().FullName()).inDialect(b.dialect)
		return nil
	case roleEncoder, roleValuer:
		inner, err := callEncoder(rv)
		if err != nil {
			return err
		}
		if reflect.TypeOf(inner) != rv.Type() {
			return a.set(inner, b)
		}
		rv = reflect.ValueOf(inner)
	}
	return a.setKind(rv, g, b)
}

// callEncoder calls an Encoder or a Valuer. As in database/sql, a method of a
// pointer may give nil a value. If it cannot cope with nil, nil is NULL.
func callEncoder(rv reflect.Value) (any, error) {
	if rv.Kind() == reflect.Pointer && rv.IsNil() {
		defer func() { _ = recover() }()
	}
	if e, ok := reflect.TypeAssert[spanner.Encoder](rv); ok {
		return e.EncodeSpanner()
	}
	return rv.Interface().(driver.Valuer).Value()
}

// setValue binds a field, an element or what a pointer points to.
func (a *Arg) setValue(rv reflect.Value, b binder) error {
	switch g := describe(rv.Type()); {
	case g.basic:
		return a.setKind(rv, g, b)
	case g.byPointer && rv.CanAddr():
		rv = rv.Addr()
	}
	return a.set(rv.Interface(), b)
}

// setKind binds a value by its underlying type.
func (a *Arg) setKind(rv reflect.Value, g *goType, b binder) error {
	switch kind := rv.Kind(); {
	case kind == reflect.Pointer && rv.IsNil():
	case kind == reflect.Pointer:
		return a.setValue(rv.Elem(), b)
	case kind == reflect.String:
		return a.setText(String, rv.String())
	case kind == reflect.Bool:
		a.setBool(rv.Bool())
	case rv.CanInt():
		a.setInt(rv.Int())
	case rv.CanUint():
		if a.setInt(int64(rv.Uint())); rv.Uint() > math.MaxInt64 {
			return errRange
		}
	case kind == reflect.Float32:
		a.setFloat(Float32, rv.Float())
	case kind == reflect.Float64:
		a.setFloat(Float64, rv.Float())
	case kind == reflect.Map && rv.IsNil():
		a.Type = JSON.inDialect(b.dialect)
	case kind == reflect.Map:
		return a.setJSON(rv.Interface(), b)
	case kind == reflect.Struct:
		return a.setStruct(rv, g, b)
	case g.bytes && kind == reflect.Slice:
		a.setBytes(g.scalar.inDialect(b.dialect), rv.Bytes())
	case g.bytes:
		a.setBytes(g.scalar, addressable(rv).Bytes())
		if rv.Len() == uuidSize {
			a.form, a.text = formUUID, string(viewBytes(a.text))
		}
	case kind == reflect.Slice || kind == reflect.Array:
		return a.setList(rv, g, b)
	default:
		return errUnsupported
	}
	return nil
}

func addressable(rv reflect.Value) reflect.Value {
	if rv.CanAddr() {
		return rv
	}
	p := reflect.New(rv.Type()).Elem()
	p.Set(rv)
	return p
}

func (a *Arg) setStruct(rv reflect.Value, g *goType, b binder) error {
	if g.base != nil {
		switch v := rv.Convert(g.base).Interface().(type) {
		case time.Time:
			return a.setTime(v)
		case civil.Date:
			return a.setDate(v)
		case spanner.Interval:
			return a.setText(Interval, v.String())
		case big.Int:
			return a.setText(Numeric.inDialect(b.dialect), v.String())
		case big.Rat:
			a.Type = Numeric.inDialect(b.dialect)
			scale, exact := v.FloatPrec()
			if !exact {
				return errors.New("it has no finite decimal form; round it first")
			}
			return a.setText(a.Type, v.FloatString(scale))
		}
	}
	p := addressable(rv).Addr().Interface()
	if m, ok := p.(encoding.TextMarshaler); ok {
		text, err := m.MarshalText()
		return errors.Join(err, a.setText(String, string(text)))
	}
	if len(g.fields) == 0 && !g.marshalsJSON {
		return errUnsupported
	}
	// A struct may be meant as a STRUCT or as a document. Only GoogleSQL has both.
	err := a.setJSON(p, b)
	if b.dialect == dsn.PostgreSQL || g.marshalsJSON {
		return err
	}
	args, t := make([]Arg, len(g.fields)), Type{Code: codeStruct}
	for i, f := range g.fields {
		// A field of a nil embedded pointer is NULL.
		if field, absent := rv.FieldByIndexErr(f.index); absent == nil {
			if fieldErr := args[i].setValue(field, b); fieldErr != nil && err == nil {
				return nil // It can still be a document.
			} else if fieldErr != nil {
				return fmt.Errorf("field %s: %w", f.name, fieldErr)
			}
		}
		t.Fields = append(t.Fields, Field{f.name, orString(args[i].Type)})
	}
	a.Type, a.form, a.list = newType(t), formStruct, args
	return nil
}

func (a *Arg) setJSON(v any, b binder) error {
	a.Type = JSON.inDialect(b.dialect)
	text, err := marshalJSON(v)
	if err == nil {
		a.form, a.text = formText, string(text)
	}
	return err
}

func (a *Arg) setGeneric(v spanner.GenericColumnValue) error {
	data, err := proto.Marshal(v.Value)
	if err != nil {
		return err
	}
	var c wire.Cell
	if c.Parse(data) != nil {
		return errors.New("it holds no value")
	}
	if *a = Raw(nil, c); v.Type != nil {
		a.Type = TypeOf(v.Type)
	}
	return nil
}

func (a *Arg) setList(rv reflect.Value, g *goType, b binder) error {
	if rv.Kind() == reflect.Slice && rv.IsNil() {
		a.Type = g.natural(b.dialect)
		return nil
	}
	if g.base != nil {
		a.Type, a.form, a.list = g.natural(b.dialect), formList, rv.Convert(g.base).Interface()
		return checkStrings(a.list)
	}
	args := make([]Arg, rv.Len())
	var elem, ofNull *Type
	for i := range args {
		e := &args[i]
		if err := e.setValue(rv.Index(i), b); err != nil {
			return elementError(i, err)
		}
		if e.form != formNull {
			elem = wider(elem, e.Type)
		} else if e.Type != nil {
			ofNull = e.Type
		}
	}
	if elem == nil {
		elem = ofNull
	}
	if elem == nil {
		if t := g.natural(b.dialect); t != nil {
			elem = t.Elem
		} else {
			elem = describe(rv.Type().Elem()).natural(b.dialect)
		}
	}
	a.Type, a.form, a.list = ArrayOf(orString(elem)), formList, args
	if a.Type.Elem.Code == codeArray {
		a.Type = JSON.inDialect(b.dialect) // Spanner has no arrays of arrays.
	}
	return nil
}

func checkStrings(list any) error {
	texts, _ := list.([]string)
	for i, s := range texts {
		if err := new(Arg).setText(String, s); err != nil {
			return elementError(i, err)
		}
	}
	return nil
}

func elementError(i int, err error) error { return fmt.Errorf("element %d: %w", i, err) }

// wider picks the element type of a list that holds both t and u, so that the
// order of []any{1, 2.5} or []any{1, "007"} does not matter.
func wider(t, u *Type) *Type {
	if t == nil || t == u {
		return u
	}
	for _, w := range []*Type{String, Float64, Numeric, PGNumeric, Float32} {
		if t == w || u == w {
			return w
		}
	}
	return t
}

// orString supplies a type where the protocol needs one and no value gives it.
// If the guess is wrong, Spanner says so and the statement is described.
func orString(t *Type) *Type {
	if t == nil {
		return String
	}
	return t
}
