package pgvalue

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"uuid"

	"github.com/segmentio/asm/base64"

	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// An Encoder appends a cell that is not NULL. It reports false if the cell does
// not hold a value of the Encoder's type.
type Encoder func(b []byte, c wire.Cell, s *Style) ([]byte, bool)

// NewEncoder returns the Encoder for cells of type t.
func NewEncoder(t *value.Type, binary bool) Encoder {
	switch k := kindOf(t); {
	case t.Elem != nil && binary:
		return k.encodeArray
	case t.Elem != nil:
		return k.encodeArrayText
	case binary:
		return k.toBinary
	default:
		return k.toText
	}
}

// AppendFields appends a row as a DataRow and a binary COPY hold it: the number
// of fields, then each with its length. On an error it returns b as it was.
func AppendFields(b []byte, encoders []Encoder, row []wire.Cell, s *Style) ([]byte, error) {
	out := binary.BigEndian.AppendUint16(b, uint16(len(row)))
	for i, c := range row {
		var ok bool
		if out, ok = appendField(out, encoders[i], c, s); !ok {
			return b, wire.ErrMalformed
		}
	}
	return out, nil
}

func appendField(b []byte, encode Encoder, c wire.Cell, s *Style) ([]byte, bool) {
	if b = append(b, 0xff, 0xff, 0xff, 0xff); c.Kind == wire.Null {
		return b, true
	}
	start := len(b)
	b, ok := encode(b, c, s)
	binary.BigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
	return b, ok
}

func encodeAsIs(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	return append(b, c.Data...), c.Kind == wire.String
}

func encodeJSONB(b []byte, c wire.Cell, s *Style) ([]byte, bool) {
	return encodeAsIs(append(b, jsonbVersion), c, s)
}

func encodeBoolText(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	if c.Kind == wire.True {
		return append(b, 't'), true
	}
	return append(b, 'f'), c.Kind == wire.False
}

func encodeBool(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	if c.Kind == wire.True {
		return append(b, 1), true
	}
	return append(b, 0), c.Kind == wire.False
}

func encodeInt(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	n, ok := value.ParseInt(c.Data)
	return binary.BigEndian.AppendUint64(b, uint64(n)), ok
}

func encodeOID(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	n, ok := value.ParseInt(c.Data)
	return binary.BigEndian.AppendUint32(b, uint32(n)), ok
}

func encodeFloat64(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	f, ok := value.ParseFloat(c)
	bits := math.Float64bits(f)
	if math.IsNaN(f) {
		bits = 0x7ff8 << 48 // Go's NaN has a payload, and PostgreSQL's has none.
	}
	return binary.BigEndian.AppendUint64(b, bits), ok
}

func encodeFloat32(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	f, ok := value.ParseFloat(c)
	return binary.BigEndian.AppendUint32(b, math.Float32bits(float32(f))), ok
}

// floatText writes floats as C's %g does, with the fewest digits that identify them.
func floatText(bits int) Encoder {
	digits, large := 15, 1e15
	if bits == 32 {
		digits, large = 6, 1e6
	}
	small := 1e-4
	if bits == 32 {
		small = float64(float32(small))
	}
	return func(b []byte, c wire.Cell, s *Style) ([]byte, bool) {
		if c.Kind != wire.Number {
			return encodeAsIs(b, c, s) // NaN and the infinities have PostgreSQL's spelling.
		}
		f := c.Float()
		switch size := math.Abs(f); {
		case math.IsInf(f, 0):
			return append(b, value.FormatFloat(f, bits)...), true
		case s.FloatDigits <= 0:
			return strconv.AppendFloat(b, f, 'g', max(digits+s.FloatDigits, 1), 64), true
		case size != 0 && (size < small || size >= large):
			return strconv.AppendFloat(b, f, 'e', -1, bits), true
		}
		return strconv.AppendFloat(b, f, 'f', -1, bits), true
	}
}

func encodeBytes(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	size := base64.StdEncoding.DecodedLen(len(c.Data))
	b = slices.Grow(b, size)
	n, err := base64.StdEncoding.Decode(b[len(b):len(b)+size], c.Data)
	return b[:len(b)+n], err == nil
}

func encodeBytesText(b []byte, c wire.Cell, s *Style) ([]byte, bool) {
	// The raw bytes go past the room for their hex digits, so no other buffer is needed.
	size := base64.StdEncoding.DecodedLen(len(c.Data))
	b = slices.Grow(append(b, `\x`...), 3*size)
	end := len(b) + 2*size
	raw, ok := encodeBytes(b[end:end], c, s)
	return hex.AppendEncode(b, raw), ok
}

func encodeUUID(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	var u uuid.UUID
	err := u.UnmarshalText(c.Data)
	return append(b, u[:]...), err == nil
}
