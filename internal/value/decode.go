package value

import (
	"database/sql/driver"
	"errors"
	"math"
	"time"

	"github.com/segmentio/asm/base64"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/wire"
)

var (
	errMalformed   = errors.New("the server sent a value that is not of this type")
	errUnknownType = errors.New("this version of spandrel does not know the type; upgrade it, or CAST the value in SQL")
)

// A reader decodes a cell whose Spanner type is at home in T. It reports false
// for NULL, for another type and for a malformed cell.
type reader[T any] func(*Type, wire.Cell) (T, bool)

func readBool(t *Type, c wire.Cell) (bool, bool) {
	return c.Kind == wire.True, t.Code == codeBool && (c.Kind == wire.True || c.Kind == wire.False)
}

func readInt64(t *Type, c wire.Cell) (int64, bool) {
	if c.Kind != wire.String || t.Code != codeInt64 && t.Code != codeEnum {
		return 0, false
	}
	return ParseInt(c.Data)
}

func readInt[T int | int32 | uint | uint64](t *Type, c wire.Cell) (T, bool) {
	v, ok := readInt64(t, c)
	return T(v), ok && int64(T(v)) == v && (T(v) < 0) == (v < 0)
}

// ParseFloat reads a FLOAT32 or FLOAT64 cell, which may be a number or a word.
func ParseFloat(c wire.Cell) (float64, bool) {
	switch {
	case c.Kind == wire.Number && len(c.Data) == 8:
		return c.Float(), true
	case c.Kind != wire.String:
	case string(c.Data) == "NaN":
		return math.NaN(), true
	case string(c.Data) == "Infinity":
		return math.Inf(1), true
	case string(c.Data) == "-Infinity":
		return math.Inf(-1), true
	}
	return 0, false
}

func readFloat64(t *Type, c wire.Cell) (float64, bool) {
	v, ok := ParseFloat(c)
	return v, ok && t.Code == codeFloat64
}

func readFloat32(t *Type, c wire.Cell) (float32, bool) {
	v, ok := ParseFloat(c)
	return float32(v), ok && t.Code == codeFloat32
}

// textCodes has a bit for each type whose cells are their own text.
const textCodes uint64 = 1<<codeString | 1<<codeNumeric | 1<<codeJSON | 1<<codeUUID | 1<<codeInterval

func isText(t *Type, c wire.Cell) bool {
	return c.Kind == wire.String && textCodes>>uint32(t.Code)&1 != 0
}

func readString(t *Type, c wire.Cell) (string, bool) {
	if !isText(t, c) {
		return "", false
	}
	return string(c.Data), true
}

func readBytes(t *Type, c wire.Cell) ([]byte, bool) {
	if isText(t, c) {
		return append([]byte{}, c.Data...), true
	}
	if c.Kind != wire.String || t.Code != codeBytes && t.Code != codeProto {
		return nil, false
	}
	return ParseBytes(c.Data)
}

// ParseBytes reads BYTES as Spanner writes them, into new memory.
func ParseBytes(text []byte) ([]byte, bool) {
	b := make([]byte, base64.StdEncoding.DecodedLen(len(text)))
	n, err := base64.StdEncoding.Decode(b, text)
	if err != nil {
		return nil, false
	}
	return b[:n], true
}

func readTime(t *Type, c wire.Cell) (time.Time, bool) {
	switch {
	case c.Kind != wire.String:
	case t.Code == codeTimestamp:
		return ParseTimestamp(c.Data)
	case t.Code == codeDate:
		return ParseDate(c.Data)
	}
	return time.Time{}, false
}

// readList reads an array all of whose elements read accepts.
func readList[T any](t *Type, c wire.Cell, read reader[T]) ([]T, bool) {
	if t.Code != codeArray || c.Kind != wire.List {
		return nil, false
	}
	list, rest := make([]T, c.Len()), c.Data
	for i := range list {
		var e wire.Cell
		var err error
		var ok bool
		if rest, err = e.NextElement(rest); err != nil {
			return nil, false
		}
		if list[i], ok = read(t.Elem, e); !ok {
			return nil, false
		}
	}
	return list, true
}

func readVector[F float32 | float64](t *Type, c wire.Cell, elem *Type, read reader[F]) ([]F, bool) {
	if t.Elem == elem && c.Kind == wire.List {
		if vector, ok := wire.Numbers[F](c.Data); ok {
			return vector, true
		}
	}
	return readList(t, c, read)
}

func eachCell(c wire.Cell, visit func(i int, e wire.Cell) error) error {
	for i, rest := 0, c.Data; len(rest) > 0; i++ {
		var e wire.Cell
		var err error
		if rest, err = e.NextElement(rest); err != nil {
			return errMalformed
		}
		if err = visit(i, e); err != nil {
			return elementError(i, err)
		}
	}
	return nil
}

// Driver returns the Go value that stands for c, in memory of its own.
func Driver(t *Type, c wire.Cell) (driver.Value, error) {
	v, err := decode(t, c)
	if err != nil {
		return nil, errmap.New(errmap.ErrConversion, "cannot read %s: %w", t, err)
	}
	return v, nil
}

func boxed[T any](v T, ok bool) (any, error) {
	if !ok {
		return nil, errMalformed
	}
	return v, nil
}

func decode(t *Type, c wire.Cell) (any, error) {
	if c.Kind == wire.Null {
		return nil, nil
	}
	switch t.Code {
	case codeBool:
		return boxed(readBool(t, c))
	case codeInt64, codeEnum:
		return boxed(readInt64(t, c))
	case codeFloat32:
		return boxed(readFloat32(t, c))
	case codeFloat64:
		return boxed(readFloat64(t, c))
	case codeString, codeNumeric, codeUUID, codeInterval:
		return boxed(readString(t, c))
	case codeBytes, codeProto, codeJSON:
		return boxed(readBytes(t, c))
	case codeDate, codeTimestamp:
		return boxed(readTime(t, c))
	case codeArray:
		if list, err := decodePlainList(t, c); err == nil {
			return list, nil
		}
		return decodeElements(t, c)
	case codeStruct:
		return decodeStruct(t, c)
	}
	return nil, errUnknownType
}

// decodePlainList fails for an array that holds a NULL or a STRUCT.
func decodePlainList(t *Type, c wire.Cell) (any, error) {
	switch t.Elem.Code {
	case codeBool:
		return boxed(readList(t, c, readBool))
	case codeInt64, codeEnum:
		return boxed(readList(t, c, readInt64))
	case codeFloat32:
		return boxed(readVector(t, c, Float32, readFloat32))
	case codeFloat64:
		return boxed(readVector(t, c, Float64, readFloat64))
	case codeString, codeNumeric, codeUUID, codeInterval:
		return boxed(readList(t, c, readString))
	case codeBytes, codeProto, codeJSON:
		return boxed(readList(t, c, readBytes))
	case codeDate, codeTimestamp:
		return boxed(readList(t, c, readTime))
	}
	return nil, errMismatch
}

// isComposite reports whether c has the shape of the ARRAY or STRUCT t.
func isComposite(t *Type, c wire.Cell) bool {
	return c.Kind == wire.List && (t.Code == codeArray || c.Len() == len(t.Fields))
}

func decodeElements(t *Type, c wire.Cell) ([]any, error) {
	if !isComposite(t, c) {
		return nil, errMalformed
	}
	list := make([]any, c.Len())
	return list, eachCell(c, func(i int, e wire.Cell) (err error) {
		list[i], err = decode(t.part(i), e)
		return err
	})
}

// decodeStruct returns a map, or a list if the fields' names cannot be its keys.
func decodeStruct(t *Type, c wire.Cell) (any, error) {
	list, err := decodeElements(t, c)
	if err != nil || !t.hasKeys() {
		return list, err
	}
	byName := make(map[string]any, len(list))
	for i, f := range t.Fields {
		byName[f.Name] = list[i]
	}
	return byName, nil
}

// hasKeys reports whether t is a STRUCT whose fields have distinct names.
func (t *Type) hasKeys() bool {
	seen := map[string]bool{"": true}
	for _, f := range t.Fields {
		seen[f.Name] = true
	}
	return t.Code == codeStruct && len(seen) > len(t.Fields)
}
