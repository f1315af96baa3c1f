package pgvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
	"uuid"

	"github.com/segmentio/asm/base64"

	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// A decoder appends the body of a google.protobuf.Value.
type decoder func(b, data []byte, s *Style) ([]byte, error)

// MaxSize is the most bytes that a request to Spanner may hold. Decoded values
// must be held to it, since a short text such as 1e100000 grows a great deal.
const MaxSize = 100 << 20

// ErrTooLarge returns the error for values that pass MaxSize.
func ErrTooLarge() *pgerr.Error {
	return pgerr.New(pgerr.Limit, "the values exceed the 100 MiB that Spanner takes in one request")
}

const (
	jsonbVersion = 1
	spaces       = " \t\n\r\v\f"
)

// Decoders return these, and explain adds the type and the value.
var (
	errSyntax = errors.New("invalid syntax")
	errRange  = errors.New("out of range")
	errBinary = errors.New("invalid binary data")
)

// Arg returns the value that data holds, which is NULL if data is nil. It works
// in scratch, and the result is a view of neither.
func (in Input) Arg(scratch *[]byte, data []byte, binary bool, s *Style) (value.Arg, error) {
	var b []byte
	var err error
	switch array := in.Type.Elem != nil; {
	case data == nil:
		return value.Arg{Type: in.Type}, nil
	case array && binary:
		b, err = in.kind.decodeArray((*scratch)[:0], data, s)
	case array:
		b, err = in.kind.decodeArrayText((*scratch)[:0], data, s)
	case binary:
		b, err = in.kind.fromBinary((*scratch)[:0], data, s)
	default:
		b, err = in.kind.fromText((*scratch)[:0], data, s)
	}
	if err != nil {
		return value.Arg{}, in.kind.explain(err, data)
	}
	*scratch = b
	var c wire.Cell
	err = c.Parse(b)
	return value.Raw(in.Type, c), err
}

func (k *kind) explain(err error, data []byte) error {
	switch {
	case errors.Is(err, errBinary):
		return pgerr.New(pgerr.BadBinary, "incorrect binary data format for type %s", k.name)
	case errors.Is(err, errRange):
		return pgerr.New(pgerr.NumberOutOfRange, "value %s is out of range for type %s", pgerr.Quote(data), k.name)
	case !errors.Is(err, errSyntax):
		return err
	}
	e := pgerr.New(pgerr.BadText, "invalid input syntax for type %s: %s", k.name, pgerr.Quote(data))
	switch k.spanner {
	case value.Date, value.Timestamp:
		e.State, e.Hint = pgerr.BadDatetime, "Write it as 2024-12-31, or with a time as 2024-12-31 23:59:59+00."
	case value.Interval:
		e.State = pgerr.BadDatetime
	case value.Int64:
		e.Hint = "Write a whole number as -1234: plain digits, with no point, grouping or unit."
	case value.Float32, value.Float64, value.PGNumeric:
		e.Hint = "Write a number as -1234.5: plain digits, with no grouping or unit, and a point before any decimals."
	}
	return e
}

// CheckText returns an error unless text is valid in a PostgreSQL string.
func CheckText[T string | []byte](data T) error {
	text := []byte(data) // It is only read, so the compiler makes no copy.
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return nil
	}
	for {
		r, size := utf8.DecodeRune(text)
		if r == 0 || r == utf8.RuneError && size == 1 {
			return pgerr.New(pgerr.BadEncoding, `invalid byte sequence for encoding "UTF8": 0x%02x`, text[0])
		}
		text = text[size:]
	}
}

func decodeString(b, data []byte, _ *Style) ([]byte, error) {
	return wire.AppendString(b, data), CheckText(data)
}

func decodeJSON(b, data []byte, _ *Style) ([]byte, error) {
	if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, errSyntax
	}
	return wire.AppendString(b, data), nil
}

func decodeJSONB(b, data []byte, s *Style) ([]byte, error) {
	if len(data) == 0 || data[0] != jsonbVersion {
		return nil, errBinary
	}
	return decodeJSON(b, data[1:], s)
}

// ParseBool reads a boolean as PostgreSQL does: any prefix that tells its words apart.
func ParseBool(text string) (v, ok bool) {
	word := strings.ToLower(strings.Trim(text, spaces))
	switch {
	case word == "":
		return false, false
	case strings.HasPrefix("true", word), strings.HasPrefix("yes", word), word == "on", word == "1":
		return true, true
	}
	return false, strings.HasPrefix("false", word) || strings.HasPrefix("no", word) || word == "of" || word == "off" || word == "0"
}

func decodeBoolText(b, data []byte, _ *Style) ([]byte, error) {
	v, ok := ParseBool(string(data))
	if !ok {
		return nil, errSyntax
	}
	return wire.AppendBool(b, v), nil
}

func decodeBool(b, data []byte, _ *Style) ([]byte, error) {
	if len(data) != 1 {
		return nil, errBinary
	}
	return wire.AppendBool(b, data[0] != 0), nil
}

func appendInt(b []byte, n int64) []byte {
	b, mark := wire.Open(b, wire.StringField)
	return wire.Close(strconv.AppendInt(b, n, 10), mark)
}

func numberError(err error) error {
	if errors.Is(err, strconv.ErrRange) {
		return errRange
	}
	return errSyntax
}

func decodeIntText(b, data []byte, _ *Style) ([]byte, error) {
	n, err := strconv.ParseInt(string(bytes.Trim(data, spaces)), 10, 64)
	if err != nil {
		return nil, numberError(err)
	}
	return appendInt(b, n), nil
}

// decodeInt takes every width, since a column declared as integer is a bigint in Spanner.
func decodeInt(b, data []byte, _ *Style) ([]byte, error) {
	switch len(data) {
	case 2:
		return appendInt(b, int64(int16(binary.BigEndian.Uint16(data)))), nil
	case 4:
		return appendInt(b, int64(int32(binary.BigEndian.Uint32(data)))), nil
	case 8:
		return appendInt(b, int64(binary.BigEndian.Uint64(data))), nil
	}
	return nil, errBinary
}

func decodeOID(b, data []byte, _ *Style) ([]byte, error) {
	if len(data) != 4 {
		return nil, errBinary
	}
	return appendInt(b, int64(binary.BigEndian.Uint32(data))), nil
}

func appendFloat(b []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return wire.AppendString(b, value.FormatFloat(f, 64))
	}
	return wire.AppendNumber(b, f)
}

func textFloat(bits int) decoder {
	return func(b, data []byte, _ *Style) ([]byte, error) {
		data = bytes.Trim(data, spaces)
		f, err := strconv.ParseFloat(string(data), bits)
		switch {
		case err != nil:
			return nil, numberError(err)
		case bytes.ContainsAny(data, "_xX"):
			return nil, errSyntax
		case f == 0:
			// Go rounds what is too small to zero, and PostgreSQL refuses it.
			if i := bytes.IndexAny(data, "123456789eE"); i >= 0 && data[i] <= '9' {
				return nil, errRange
			}
		}
		return appendFloat(b, f), nil
	}
}

func binaryFloat(bits int) decoder {
	return func(b, data []byte, _ *Style) ([]byte, error) {
		switch {
		case len(data)*8 != bits:
			return nil, errBinary
		case bits == 32:
			return appendFloat(b, float64(math.Float32frombits(binary.BigEndian.Uint32(data)))), nil
		}
		return appendFloat(b, math.Float64frombits(binary.BigEndian.Uint64(data))), nil
	}
}

func decodeBytes(b, data []byte, _ *Style) ([]byte, error) {
	b, mark := wire.Open(b, wire.StringField)
	b = append(b, make([]byte, base64.StdEncoding.EncodedLen(len(data)))...)
	base64.StdEncoding.Encode(b[mark:], data)
	return wire.Close(b, mark), nil
}

// decodeBytesText reads both the hex form and the older one with octal escapes.
func decodeBytesText(b, data []byte, s *Style) ([]byte, error) {
	raw := make([]byte, 0, len(data))
	if digits, ok := bytes.CutPrefix(data, []byte(`\x`)); ok {
		for run := range bytes.FieldsSeq(digits) {
			var err error
			if raw, err = hex.AppendDecode(raw, run); err != nil {
				return nil, pgerr.New(pgerr.BadParameter, "invalid hexadecimal data: %s", pgerr.Quote(data))
			}
		}
		return decodeBytes(b, raw, s)
	}
	for i := 0; i < len(data); i++ {
		c := data[i]
		switch {
		case c != '\\':
		case i+1 < len(data) && data[i+1] == '\\':
			i++
		default:
			n, err := strconv.ParseUint(string(data[i+1:min(i+4, len(data))]), 8, 8)
			if i += 3; err != nil || i >= len(data) {
				return nil, errSyntax
			}
			c = byte(n)
		}
		raw = append(raw, c)
	}
	return decodeBytes(b, raw, s)
}

func decodeUUIDText(b, data []byte, _ *Style) ([]byte, error) {
	u, err := uuid.Parse(string(data))
	if err != nil {
		return nil, errSyntax
	}
	return wire.AppendString(b, u.String()), nil
}

func decodeUUID(b, data []byte, _ *Style) ([]byte, error) {
	if len(data) != len(uuid.UUID{}) {
		return nil, errBinary
	}
	return wire.AppendString(b, uuid.UUID(data).String()), nil
}
