// Package pgvalue converts between PostgreSQL's text and binary forms of a
// value and Spanner's wire form.
//
// An [Encoder] appends a cell straight to the output buffer, and allocates
// nothing for the common types. [Input.Arg] goes the other way. It reads what
// PostgreSQL reads, with two exceptions: it refuses a date that could mean two
// days, and a value that Spanner cannot hold, such as an infinite date.
package pgvalue

import (
	"strings"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spandrel/spandrel/internal/value"
)

// A Style holds the settings that shape text values.
type Style struct {
	Zone *time.Location
	// Order is "MDY", "DMY" or "YMD", or empty if the client has chosen none.
	Order string
	// FloatDigits is extra_float_digits.
	FloatDigits int
}

// A kind is all that is known of one scalar type.
type kind struct {
	spanner    *value.Type
	name       string // as PostgreSQL's messages spell it
	oid, array uint32
	size       int16

	toText, toBinary     Encoder
	fromText, fromBinary decoder
}

var (
	textKind = &kind{value.String, "text", pgtype.TextOID, pgtype.TextArrayOID, -1, encodeAsIs, encodeAsIs, decodeString, decodeString}

	kinds = []*kind{
		{value.Int64, "bigint", pgtype.Int8OID, pgtype.Int8ArrayOID, 8, encodeAsIs, encodeInt, decodeIntText, decodeInt},
		textKind,
		{value.Bool, "boolean", pgtype.BoolOID, pgtype.BoolArrayOID, 1, encodeBoolText, encodeBool, decodeBoolText, decodeBool},
		{value.Float64, "double precision", pgtype.Float8OID, pgtype.Float8ArrayOID, 8, floatText(64), encodeFloat64, textFloat(64), binaryFloat(64)},
		{value.Timestamp, "timestamp with time zone", pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, 8, encodeTimestampText, encodeTimestamp, decodeTimestampText, decodeTimestamp},
		{value.Bytes, "bytea", pgtype.ByteaOID, pgtype.ByteaArrayOID, -1, encodeBytesText, encodeBytes, decodeBytesText, decodeBytes},
		{value.Date, "date", pgtype.DateOID, pgtype.DateArrayOID, 4, encodeAsIs, encodeDate, decodeDateText, decodeDate},
		{value.PGNumeric, "numeric", pgtype.NumericOID, pgtype.NumericArrayOID, -1, encodeAsIs, encodeNumeric, decodeNumericText, decodeNumeric},
		{value.PGJSONB, "jsonb", pgtype.JSONBOID, pgtype.JSONBArrayOID, -1, encodeAsIs, encodeJSONB, decodeJSON, decodeJSONB},
		{value.Float32, "real", pgtype.Float4OID, pgtype.Float4ArrayOID, 4, floatText(32), encodeFloat32, textFloat(32), binaryFloat(32)},
		{value.PGOID, "oid", pgtype.OIDOID, pgtype.OIDArrayOID, 4, encodeAsIs, encodeOID, decodeIntText, decodeOID},
		{value.UUID, "uuid", pgtype.UUIDOID, pgtype.UUIDArrayOID, 16, encodeAsIs, encodeUUID, decodeUUIDText, decodeUUID},
		{value.Interval, "interval", pgtype.IntervalOID, pgtype.IntervalArrayOID, 16, encodeIntervalText, encodeInterval, decodeIntervalText, decodeInterval},
	}

	// declared are the further types that a client may declare for a parameter.
	// They come first, because a declared uuid is most often meant for a text column.
	declared = append([]*kind{
		{spanner: value.Int64, name: "integer", oid: pgtype.Int4OID, array: pgtype.Int4ArrayOID, fromText: decodeIntText, fromBinary: decodeInt},
		{spanner: value.Int64, name: "smallint", oid: pgtype.Int2OID, array: pgtype.Int2ArrayOID, fromText: decodeIntText, fromBinary: decodeInt},
		{spanner: value.String, name: "character varying", oid: pgtype.VarcharOID, array: pgtype.VarcharArrayOID, fromText: decodeString, fromBinary: decodeString},
		{spanner: value.String, name: "character", oid: pgtype.BPCharOID, array: pgtype.BPCharArrayOID, fromText: decodeString, fromBinary: decodeString},
		{spanner: value.String, name: "name", oid: pgtype.NameOID, array: pgtype.NameArrayOID, fromText: decodeString, fromBinary: decodeString},
		{spanner: value.String, name: "uuid", oid: pgtype.UUIDOID, array: pgtype.UUIDArrayOID, fromText: decodeUUIDText, fromBinary: decodeUUID},
		{spanner: value.PGJSONB, name: "json", oid: pgtype.JSONOID, array: pgtype.JSONArrayOID, fromText: decodeJSON, fromBinary: decodeJSON},
		{spanner: value.Timestamp, name: "timestamp without time zone", oid: pgtype.TimestampOID, array: pgtype.TimestampArrayOID, fromText: decodeTimestampText, fromBinary: decodeWallClock},
	}, kinds...)
)

// kindOf returns the kind of t or of its elements. A type that is newer than
// this package travels as text.
func kindOf(t *value.Type) *kind {
	if t.Elem != nil {
		t = t.Elem
	}
	for _, k := range kinds {
		if k.spanner == t {
			return k
		}
	}
	for _, k := range kinds {
		if k.spanner.Code == t.Code {
			return k
		}
	}
	return textKind
}

// Describe returns the OID of t, and the size of its values or -1.
func Describe(t *value.Type) (oid uint32, size int16) {
	k := kindOf(t)
	if t.Code == spannerpb.TypeCode_ARRAY {
		return k.array, -1
	}
	return k.oid, k.size
}

// An Input reads the values of one parameter or column.
type Input struct {
	// Type is the Spanner type of what is read. It is nil in the zero Input.
	Type *value.Type
	OID  uint32
	kind *kind
}

// InputOf returns the Input for values that Spanner expects as t.
func InputOf(t *value.Type) Input {
	oid, _ := Describe(t)
	return Input{t, oid, kindOf(t)}
}

// Declared returns the Input for a type that a client names by OID, or the zero
// Input if Spanner has nothing like it.
func Declared(oid uint32) Input {
	for _, k := range declared {
		switch oid {
		case k.oid:
			return Input{k.spanner, oid, k}
		case k.array:
			return Input{value.ArrayOf(k.spanner), oid, k}
		}
	}
	return Input{}
}

var shortNames = map[string]string{
	"int": "integer", "int2": "smallint", "int4": "integer", "int8": "bigint", "bool": "boolean",
	"float4": "real", "float8": "double precision", "float": "double precision", "decimal": "numeric",
	"varchar": "character varying", "char": "character", "timestamp": "timestamp without time zone",
	"timestamptz": "timestamp with time zone", "spanner.commit_timestamp": "timestamp with time zone",
}

// Named returns the Input for a type as SQL spells it, in lower case, such as
// "character varying(10)[]". It returns the zero Input for an unknown name.
func Named(name string) Input {
	name, _, array := strings.Cut(name, "[")
	name, _, _ = strings.Cut(name, "(")
	if long, ok := shortNames[name]; ok {
		name = long
	}
	for _, list := range [][]*kind{kinds, declared} {
		for _, k := range list {
			switch {
			case k.name != name:
			case array:
				return Input{value.ArrayOf(k.spanner), k.array, k}
			default:
				return Input{k.spanner, k.oid, k}
			}
		}
	}
	return Input{}
}
