package value

import (
	"slices"
	"strings"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/dsn"
)

const (
	codeBool      = spannerpb.TypeCode_BOOL
	codeInt64     = spannerpb.TypeCode_INT64
	codeFloat32   = spannerpb.TypeCode_FLOAT32
	codeFloat64   = spannerpb.TypeCode_FLOAT64
	codeNumeric   = spannerpb.TypeCode_NUMERIC
	codeString    = spannerpb.TypeCode_STRING
	codeBytes     = spannerpb.TypeCode_BYTES
	codeDate      = spannerpb.TypeCode_DATE
	codeTimestamp = spannerpb.TypeCode_TIMESTAMP
	codeJSON      = spannerpb.TypeCode_JSON
	codeUUID      = spannerpb.TypeCode_UUID
	codeInterval  = spannerpb.TypeCode_INTERVAL
	codeProto     = spannerpb.TypeCode_PROTO
	codeEnum      = spannerpb.TypeCode_ENUM
	codeArray     = spannerpb.TypeCode_ARRAY
	codeStruct    = spannerpb.TypeCode_STRUCT
)

// A Type is a Spanner type. It never changes. The scalar types below and their
// arrays exist once, so they may be compared as pointers; others need Equal.
type Type struct {
	Code       spannerpb.TypeCode
	Annotation spannerpb.TypeAnnotationCode
	Elem       *Type   // of an ARRAY
	Fields     []Field // of a STRUCT
	ProtoName  string  // of a PROTO or ENUM

	encoded []byte
	array   *Type  // the one array of a scalar
	pgName  string // a scalar's name in the PostgreSQL dialect
}

// A Field is one field of a STRUCT. Its name may be empty or repeated.
type Field struct {
	Name string
	Type *Type
}

// The scalar types.
var (
	Bool      = scalar(codeBool, 0, "BOOL")
	Int64     = scalar(codeInt64, 0, "INT8")
	Float32   = scalar(codeFloat32, 0, "FLOAT4")
	Float64   = scalar(codeFloat64, 0, "FLOAT8")
	Numeric   = scalar(codeNumeric, 0, "NUMERIC")
	PGNumeric = scalar(codeNumeric, spannerpb.TypeAnnotationCode_PG_NUMERIC, "NUMERIC")
	String    = scalar(codeString, 0, "VARCHAR")
	Bytes     = scalar(codeBytes, 0, "BYTEA")
	Date      = scalar(codeDate, 0, "DATE")
	Timestamp = scalar(codeTimestamp, 0, "TIMESTAMPTZ")
	JSON      = scalar(codeJSON, 0, "JSONB")
	PGJSONB   = scalar(codeJSON, spannerpb.TypeAnnotationCode_PG_JSONB, "JSONB")
	PGOID     = scalar(codeInt64, spannerpb.TypeAnnotationCode_PG_OID, "OID")
	UUID      = scalar(codeUUID, 0, "UUID")
	Interval  = scalar(codeInterval, 0, "INTERVAL")

	scalars = []*Type{
		Int64, String, Bool, Float64, Timestamp, Bytes, Date, Float32,
		Numeric, PGNumeric, JSON, PGJSONB, PGOID, UUID, Interval,
	}
)

func scalar(code spannerpb.TypeCode, annotation spannerpb.TypeAnnotationCode, pgName string) *Type {
	t := newType(Type{Code: code, Annotation: annotation, pgName: pgName})
	t.array = ArrayOf(t)
	return t
}

func newType(t Type) *Type {
	// Marshal fails only on a name that is not UTF-8. Spanner then gets, and
	// refuses, a type with no code.
	t.encoded, _ = proto.Marshal(t.Proto())
	return &t
}

// ArrayOf returns the type of an array of t.
func ArrayOf(t *Type) *Type {
	if t.array != nil {
		return t.array
	}
	return newType(Type{Code: codeArray, Elem: t})
}

// TypeOf converts p. A code from a newer Spanner is kept, so that only a scan
// of such a column fails.
func TypeOf(p *spannerpb.Type) *Type {
	t := Type{Code: p.GetCode(), Annotation: p.GetTypeAnnotation(), ProtoName: p.GetProtoTypeFqn()}
	for _, s := range scalars {
		if s.Code == t.Code && s.Annotation == t.Annotation {
			return s
		}
	}
	if t.Code == codeArray {
		return ArrayOf(TypeOf(p.GetArrayElementType()))
	}
	for _, f := range p.GetStructType().GetFields() {
		t.Fields = append(t.Fields, Field{f.GetName(), TypeOf(f.GetType())})
	}
	return newType(t)
}

// Proto returns t as a new message.
func (t *Type) Proto() *spannerpb.Type {
	p := &spannerpb.Type{Code: t.Code, TypeAnnotation: t.Annotation, ProtoTypeFqn: t.ProtoName}
	switch t.Code {
	case codeArray:
		p.ArrayElementType = t.Elem.Proto()
	case codeStruct:
		p.StructType = &spannerpb.StructType{}
		for _, f := range t.Fields {
			p.StructType.Fields = append(p.StructType.Fields, &spannerpb.StructType_Field{Name: f.Name, Type: f.Type.Proto()})
		}
	}
	return p
}

// Encoded returns t as an encoded spannerpb.Type, which must not be changed.
func (t *Type) Encoded() []byte { return t.encoded }

// Equal reports whether t and u are the same type. Either may be nil.
func (t *Type) Equal(u *Type) bool {
	if t == u || t == nil || u == nil {
		return t == u
	}
	return t.Code == u.Code && t.Annotation == u.Annotation && t.ProtoName == u.ProtoName && t.Elem.Equal(u.Elem) &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool { return f.Name == g.Name && f.Type.Equal(g.Type) })
}

// String returns t as GoogleSQL spells it.
func (t *Type) String() string {
	switch {
	case t == nil:
		return "NULL"
	case t.Code == codeArray:
		return "ARRAY<" + t.Elem.String() + ">"
	case t.Code == codeStruct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = strings.TrimSpace(f.Name + " " + f.Type.String())
		}
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	case t.ProtoName != "":
		return t.Code.String() + "<" + t.ProtoName + ">"
	case t == PGOID || t == PGJSONB:
		return t.pgName
	case spannerpb.TypeCode_name[int32(t.Code)] == "":
		return "UNKNOWN<" + t.Code.String() + ">"
	}
	return t.Code.String()
}

// part returns the type of an ARRAY's element or of a STRUCT's field.
func (t *Type) part(i int) *Type {
	if t.Code == codeStruct {
		return t.Fields[i].Type
	}
	return t.Elem
}

// inDialect returns the type that stands for the scalar t in d.
func (t *Type) inDialect(d dsn.Dialect) *Type {
	if d == dsn.PostgreSQL {
		switch t.Code {
		case codeNumeric:
			return PGNumeric
		case codeJSON:
			return PGJSONB
		case codeProto:
			return Bytes
		case codeEnum:
			return Int64
		}
	}
	return t
}
