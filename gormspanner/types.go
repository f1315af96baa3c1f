package gormspanner

import (
	"database/sql/driver"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm/schema"
)

// A scalar is one of Spanner's types.
type scalar struct {
	googleSQL, postgreSQL string
	// longest is the greatest length that may be declared, if any may.
	longest int
}

var (
	boolType      = &scalar{"BOOL", "boolean", 0}
	intType       = &scalar{"INT64", "bigint", 0}
	float32Type   = &scalar{"FLOAT32", "real", 0}
	float64Type   = &scalar{"FLOAT64", "double precision", 0}
	numericType   = &scalar{"NUMERIC", "numeric", 0}
	stringType    = &scalar{"STRING", "varchar", 2621440}
	bytesType     = &scalar{"BYTES", "bytea", 10485760}
	dateType      = &scalar{"DATE", "date", 0}
	timestampType = &scalar{"TIMESTAMP", "timestamptz", 0}
	jsonType      = &scalar{"JSON", "jsonb", 0}
)

// scalars has the names of Spanner's dialects, GORM, PostgreSQL, MySQL, SQLite and SQL Server.
var scalars = func() map[string]*scalar {
	byName := map[string]*scalar{}
	for t, names := range map[*scalar]string{
		boolType:    "bool,boolean",
		intType:     "int64,int,uint,integer,bigint,smallint,tinyint,mediumint,int2,int4,int8,serial,bigserial,smallserial",
		float32Type: "float32,float4,real",
		float64Type: "float64,float8,float,double,double precision",
		numericType: "numeric,decimal",
		stringType: "string,varchar,nvarchar,char,nchar,character,character varying,text,tinytext,mediumtext,longtext," +
			"uuid",
		bytesType: "bytes,bytea,blob,tinyblob,mediumblob,longblob,binary,varbinary",
		dateType:  "date",
		timestampType: "timestamp,timestamptz,time,datetime,datetime2,datetimeoffset," +
			"timestamp with time zone,timestamp without time zone,spanner.commit_timestamp",
		jsonType: "json,jsonb",
	} {
		for name := range strings.SplitSeq(names, ",") {
			byName[name] = t
		}
	}
	return byName
}()

// arrayOfElement is the type name that stands for an array of a slice's elements.
const arrayOfElement = "array"

// A columnType is a type as a model or the schema gives it.
type columnType struct {
	// scalar is nil for a name that is not known here, and then rest is all of it.
	scalar *scalar
	length int // 0 for the greatest
	array  bool
	// stamped allows commit timestamps, and serial asks for generated values.
	stamped, serial, uuid bool
	// rest is what follows the type, such as a generation expression.
	rest string
}

var (
	typePattern = regexp.MustCompile(`(?is)^(array<)?\s*([a-z][\w.]*(?: precision| varying)?)\s*(?:\(\s*(\w+)[\s\d,]*\))?` +
		`(?:\s*with(?:out)? time zone)?(?:\s*unsigned)?\s*>?(\[\d*\])?\s*(.*)$`)
	stampPattern = regexp.MustCompile(`(?i)^options\s*\(\s*allow_commit_timestamp\s*=\s*true\s*\)$`)
)

func parseType(text string) columnType {
	m := typePattern.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil || scalars[strings.ToLower(m[2])] == nil {
		return columnType{rest: text}
	}
	name := strings.ToLower(m[2])
	t := columnType{
		scalar:  scalars[name],
		array:   m[1] != "" || m[4] != "",
		stamped: name == "spanner.commit_timestamp",
		serial:  strings.HasSuffix(name, "serial"),
		uuid:    name == "uuid",
		rest:    m[5],
	}
	if stampPattern.MatchString(t.rest) {
		t.stamped, t.rest = true, ""
	}
	if t.uuid {
		t.length = len("00000000-0000-0000-0000-000000000000")
	} else if length, err := strconv.Atoi(m[3]); err == nil && length <= t.scalar.longest {
		t.length = length
	}
	return t
}

// typeOf returns the type of a field whose data type is named as given.
func (d *dialector) typeOf(field *schema.Field, name string) columnType {
	var t columnType
	if strings.EqualFold(name, arrayOfElement) && field.IndirectFieldType.Kind() == reflect.Slice {
		t = columnType{scalar: scalarOf(field.IndirectFieldType.Elem()), array: true}
	} else {
		t = parseType(name)
	}
	if t.scalar == nil {
		return columnType{rest: name}
	}
	if name == string(schema.Float) && field.Size == 32 {
		t.scalar = float32Type
	}
	// A number's size is in bits, whatever its column's type.
	sized := field.GORMDataType != schema.Int && field.GORMDataType != schema.Uint && field.GORMDataType != schema.Float
	if sized && t.length == 0 && field.Size > 0 && field.Size <= t.scalar.longest && !strings.Contains(name, "(") {
		t.length = field.Size
	}
	if d.postgres() && t.scalar == bytesType {
		t.length = 0
	}
	t.stamped = t.stamped || isCommitTimestamp(field)
	return t
}

// scalarOf returns the type for the elements of an array, or nil.
func scalarOf(t reflect.Type) *scalar {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return scalarOf(t.Elem())
	case kind == reflect.Bool:
		return boolType
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return intType
	case kind == reflect.Float32:
		return float32Type
	case kind == reflect.Float64:
		return float64Type
	case kind == reflect.String:
		return stringType
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return bytesType
	case t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return timestampType
	case kind == reflect.Struct && t.NumField() == 2 && t.Field(1).Name == "Valid" &&
		t.Implements(reflect.TypeFor[driver.Valuer]()):
		return scalarOf(t.Field(0).Type) // sql.NullString and its kin
	}
	return nil
}

// spell returns a type without its options or rest.
func (d *dialector) spell(t columnType) string {
	if t.scalar == nil {
		return ""
	}
	name := d.pick(t.scalar.googleSQL, t.scalar.postgreSQL)
	switch {
	case t.stamped && d.postgres():
		name = "spanner.commit_timestamp"
	case t.length > 0:
		name += "(" + strconv.Itoa(t.length) + ")"
	case t.scalar.longest > 0 && !d.postgres():
		name += "(MAX)"
	}
	if t.array {
		return d.pick("ARRAY<"+name+">", name+"[]")
	}
	return name
}

func (d *dialector) DataTypeOf(field *schema.Field) string {
	t := d.typeOf(field, string(field.DataType))
	return words(d.spell(t), t.rest)
}

// words joins the parts that are not empty.
func words(parts ...string) string {
	var b strings.Builder
	for _, part := range parts {
		if part != "" && b.Len() > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(part)
	}
	return b.String()
}

// when returns text if the condition holds.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
