package wire

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spandrel/spandrel/errmap"
)

// ErrMalformed reports bytes that are not the message they should be.
var ErrMalformed error = errmap.New(errmap.ErrInternal, "malformed reply from Spanner")

// A field is one field of a message. Data is the payload of any wire type.
type field struct {
	tag  uint64
	data []byte
}

func tag(number protowire.Number, typ protowire.Type) uint64 { return protowire.EncodeTag(number, typ) }

// The tags of fields 0, to which a field's number is added as number<<3.
const (
	varintTag  = uint64(protowire.VarintType)
	fixed64Tag = uint64(protowire.Fixed64Type)
	bytesTag   = uint64(protowire.BytesType)
)

func (f field) varint() uint64 {
	v, _ := protowire.ConsumeVarint(f.data)
	return v
}

// nextField splits the first field off b.
func nextField(b []byte) (f field, rest []byte, ok bool) {
	number, typ, n := protowire.ConsumeTag(b)
	if n < 0 || number > protowire.MaxValidNumber {
		return field{}, nil, false
	}
	b = b[n:]
	f.tag = tag(number, typ)
	if typ == protowire.BytesType {
		f.data, n = protowire.ConsumeBytes(b)
	} else if n = protowire.ConsumeFieldValue(number, typ, b); n >= 0 {
		f.data = b[:n]
	}
	if n < 0 {
		return field{}, nil, false
	}
	return f, b[n:], true
}

// eachField calls visit for the fields of b until it returns false.
func eachField(b []byte, visit func(field) bool) bool {
	for len(b) > 0 {
		f, rest, ok := nextField(b)
		if !ok || !visit(f) {
			return false
		}
		b = rest
	}
	return true
}

// Open starts a length-delimited field whose size is not known yet. Append
// the payload, then call Close with the mark.
func Open(b []byte, number protowire.Number) (_ []byte, mark int) {
	b = append(protowire.AppendTag(b, number, protowire.BytesType), 0)
	return b, len(b)
}

// Close ends the field that Open started, moving its payload if the length
// needs more than one byte.
func Close(b []byte, mark int) []byte {
	size := len(b) - mark
	if size < 0x80 {
		b[mark-1] = byte(size)
		return b
	}
	extra := protowire.SizeVarint(uint64(size)) - 1
	b = append(b, make([]byte, extra)...)
	copy(b[mark+extra:], b[mark:mark+size])
	binary.PutUvarint(b[mark-1:], uint64(size))
	return b
}

// AppendField appends a length-delimited field, even an empty one.
func AppendField[T string | []byte](b []byte, number protowire.Number, payload T) []byte {
	b = protowire.AppendTag(b, number, protowire.BytesType)
	return append(protowire.AppendVarint(b, uint64(len(payload))), payload...)
}

// appendSet appends a length-delimited field unless it is empty.
func appendSet[T string | []byte](b []byte, number protowire.Number, payload T) []byte {
	if len(payload) == 0 {
		return b
	}
	return AppendField(b, number, payload)
}

// appendVarint appends a varint field unless it is zero.
func appendVarint(b []byte, number protowire.Number, v uint64) []byte {
	if v == 0 {
		return b
	}
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), v)
}
