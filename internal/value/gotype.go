package value

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"uuid"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spandrel/spandrel/dsn"
)

// A goType is what reflection says about a Go type, worked out once.
type goType struct {
	reflect.Type
	role role
	// base is the well-known struct, or the slice of a basic type, that the
	// type converts to.
	base reflect.Type
	// scalar is the natural type of a basic type, bytes or a well-known struct.
	scalar *Type
	fields []goField

	basic        bool // a string, bool or number that converts by its kind
	bytes        bool // a slice or array of bytes
	nullable     bool // sql.Null* or spanner.Null*: a value, then Valid
	byPointer    bool // only its pointer has the methods that encode it
	takesNil     bool // a pointer whose own method decides what nil means
	marshalsJSON bool
}

// A role is how a type is encoded when its underlying type does not say.
type role uint8

const (
	roleNone role = iota
	roleNullable
	roleNullJSON
	roleNullNumeric
	roleGeneric
	roleEncoder
	roleValuer
	roleMessage
	roleEnum
)

// A goField is a struct's field under the name that Spanner knows it by.
type goField struct {
	name  string
	index []int
}

var (
	timeType     = reflect.TypeFor[time.Time]()
	dateType     = reflect.TypeFor[civil.Date]()
	durationType = reflect.TypeFor[time.Duration]()
	rawJSONType  = reflect.TypeFor[json.RawMessage]()
	rawBytesType = reflect.TypeFor[sql.RawBytes]()

	wellKnown = map[reflect.Type]*Type{
		timeType:                            Timestamp,
		dateType:                            Date,
		reflect.TypeFor[big.Rat]():          Numeric,
		reflect.TypeFor[big.Int]():          Numeric,
		reflect.TypeFor[spanner.Interval](): Interval,
	}
	basicSlices = []reflect.Type{
		reflect.TypeFor[[]string](), reflect.TypeFor[[]int64](), reflect.TypeFor[[]int](),
		reflect.TypeFor[[]float32](), reflect.TypeFor[[]float64](),
	}
	fixedRoles = map[reflect.Type]role{
		dateType:                                      roleNone, // Its Value method gives mere text.
		reflect.TypeFor[spanner.NullJSON]():           roleNullJSON,
		reflect.TypeFor[spanner.PGJsonB]():            roleNullJSON,
		reflect.TypeFor[spanner.PGNumeric]():          roleNullNumeric,
		reflect.TypeFor[spanner.GenericColumnValue](): roleGeneric,
	}

	// Both caches are bounded by the types that the program declares.
	goTypes    sync.Map // reflect.Type to *goType
	namedTypes sync.Map // protoreflect.FullName to *Type
)

func describe(t reflect.Type) *goType {
	if g, ok := goTypes.Load(t); ok {
		return g.(*goType)
	}
	g := &goType{Type: t, role: roleOf(t), nullable: isNullable(t)}
	kind, zero := t.Kind(), reflect.Zero(t)
	switch {
	case kind == reflect.Pointer:
		// A method of the value is called on the value, where nil is known to be NULL.
		if roleOf(t.Elem()) != roleNone || t.Elem() == dateType {
			g.role = roleNone
		}
		g.takesNil = g.role == roleValuer || g.role == roleEncoder
	case kind == reflect.String:
		g.scalar = String
	case kind == reflect.Bool:
		g.scalar = Bool
	case zero.CanInt() || zero.CanUint():
		g.scalar = Int64
	case kind == reflect.Float32:
		g.scalar = Float32
	case kind == reflect.Float64:
		g.scalar = Float64
	case kind == reflect.Struct:
		g.describeStruct()
	case kind == reflect.Slice || kind == reflect.Array:
		g.describeList()
	}
	g.byPointer = g.role == roleNone && t != dateType && roleOf(reflect.PointerTo(t)) != roleNone
	g.basic = g.scalar != nil && kind != reflect.Struct && g.role == roleNone && !g.byPointer && t != durationType
	goTypes.Store(t, g)
	return g
}

func roleOf(t reflect.Type) role {
	r, fixed := fixedRoles[t]
	switch {
	case fixed:
		return r
	case isNullable(t):
		return roleNullable
	case t.Implements(reflect.TypeFor[spanner.Encoder]()):
		return roleEncoder
	case t.Implements(reflect.TypeFor[driver.Valuer]()):
		return roleValuer
	case t.Implements(reflect.TypeFor[proto.Message]()):
		return roleMessage
	case t.Implements(reflect.TypeFor[protoreflect.Enum]()):
		return roleEnum
	}
	return roleNone
}

// isNullable recognizes the wrappers of database/sql and of Google's client.
// Their Value and Scan methods know too few types, so they are opened instead.
func isNullable(t reflect.Type) bool {
	return (t.PkgPath() == "database/sql" || t.PkgPath() == "cloud.google.com/go/spanner") &&
		t.Kind() == reflect.Struct && t.NumField() > 1 && t.Field(1).Name == "Valid"
}

func (g *goType) describeStruct() {
	for base, natural := range wellKnown {
		if g.ConvertibleTo(base) {
			g.base, g.scalar = base, natural
		}
	}
	g.marshalsJSON = reflect.PointerTo(g.Type).Implements(reflect.TypeFor[json.Marshaler]())
	for _, f := range reflect.VisibleFields(g.Type) {
		name, tagged := f.Tag.Lookup("spanner")
		if name, _, _ = strings.Cut(name, ";"); !tagged {
			name = f.Name
		}
		embedded := f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
		if f.IsExported() && !embedded && name != "-" {
			g.fields = append(g.fields, goField{name, f.Index})
		}
	}
}

func (g *goType) describeList() {
	if g.bytes = g.Elem().Kind() == reflect.Uint8 && roleOf(g.Elem()) == roleNone; !g.bytes {
		if i := slices.IndexFunc(basicSlices, g.ConvertibleTo); i >= 0 {
			g.base = basicSlices[i]
		}
		return
	}
	switch g.Type {
	case rawJSONType:
		g.scalar = JSON
	case reflect.TypeFor[uuid.UUID]():
		// Most schemas keep UUIDs in STRING columns, and not every server has UUID.
		g.scalar = String
	default:
		g.scalar = Bytes
	}
}

// natural returns the type of a NULL or an empty list that came as g, or nil
// if only a value could tell.
func (g *goType) natural(d dsn.Dialect) *Type { return g.naturalWithin(d, nil) }

// naturalWithin takes the structs being typed, so as to stop at one that holds itself.
func (g *goType) naturalWithin(d dsn.Dialect, outer []reflect.Type) *Type {
	lists := 0
	for range maxDepth {
		var t *Type
		switch kind := g.Kind(); {
		case g.role == roleNullJSON || g.role == roleNone && kind == reflect.Map:
			t = JSON
		case g.role == roleNullNumeric:
			t = PGNumeric
		case g.role == roleNullable:
			g = describe(g.Field(0).Type)
			continue
		case g.role == roleMessage && kind == reflect.Pointer:
			t = namedType(codeProto, proto.MessageName(reflect.New(g.Elem()).Interface().(proto.Message)))
		case g.role == roleEnum && g.scalar == Int64:
			t = namedType(codeEnum, reflect.Zero(g.Type).Interface().(protoreflect.Enum).Descriptor().FullName())
		case g.role != roleNone || g.byPointer:
			return nil
		case g.scalar != nil:
			t = g.scalar
		case kind == reflect.Slice || kind == reflect.Array:
			lists++
			fallthrough
		case kind == reflect.Pointer:
			g = describe(g.Elem())
			continue
		case kind == reflect.Struct && lists == 1 && d != dsn.PostgreSQL && !slices.Contains(outer, g.Type):
			t = g.structType(append(outer, g.Type))
		}
		if t == nil || lists > 1 {
			return nil
		}
		if t = t.inDialect(d); lists == 1 {
			return ArrayOf(t)
		}
		return t
	}
	return nil
}

// structType types an empty list of structs, whose fields the SQL may name.
func (g *goType) structType(outer []reflect.Type) *Type {
	if len(g.fields) == 0 || g.marshalsJSON {
		return nil
	}
	t := Type{Code: codeStruct}
	for _, f := range g.fields {
		field := describe(g.FieldByIndex(f.index).Type).naturalWithin(dsn.GoogleSQL, outer)
		t.Fields = append(t.Fields, Field{f.name, orString(field)})
	}
	return newType(t)
}

// namedType returns the PROTO or ENUM type of a message or enum in the program.
func namedType(code spannerpb.TypeCode, name protoreflect.FullName) *Type {
	t, ok := namedTypes.Load(name)
	if !ok {
		named := newType(Type{Code: code, ProtoName: string(name)})
		named.array = ArrayOf(named)
		t, _ = namedTypes.LoadOrStore(name, named)
	}
	return t.(*Type)
}
