package wire

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// Kind says which field of a google.protobuf.Value is set.
type Kind uint8

// The kinds of value that Spanner sends.
const (
	Null Kind = iota
	False
	True
	Number
	String
	List
)

// A Cell is a view of one google.protobuf.Value. Data is the text of a String,
// the eight bytes of a Number, or the encoded elements of a List.
type Cell struct {
	Data []byte
	Kind Kind
}

// Float returns the value of a Number.
func (c Cell) Float() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(c.Data)) }

// The fields of google.protobuf.Value and ListValue.
const (
	nullTag    = 1<<3 | varintTag
	numberTag  = 2<<3 | fixed64Tag
	stringTag  = 3<<3 | bytesTag
	boolTag    = 4<<3 | varintTag
	structTag  = 5<<3 | bytesTag
	listTag    = 6<<3 | bytesTag
	elementTag = 1<<3 | bytesTag

	// StringField and ListField are for Open: a Value that holds text or a list.
	StringField protowire.Number = 3
	ListField   protowire.Number = 6
	// ElementField is for Open: one Value inside a list.
	ElementField protowire.Number = 1
)

// Parse sets c from an encoded Value.
func (c *Cell) Parse(b []byte) error {
	// Nearly every value is one field with a one-byte tag.
	if len(b) >= 2 {
		switch t := uint64(b[0]); {
		case t == stringTag && int(b[1]) == len(b)-2 && b[1] < 0x80:
			c.Kind, c.Data = String, b[2:]
			return nil
		case t == numberTag && len(b) == 9:
			c.Kind, c.Data = Number, b[1:]
			return nil
		case t == boolTag && len(b) == 2 && b[1] < 2:
			c.Kind, c.Data = False+Kind(b[1]), nil
			return nil
		}
	}
	return c.parseFields(b)
}

func (c *Cell) parseFields(b []byte) error {
	set := 0
	for len(b) > 0 {
		f, rest, ok := nextField(b)
		if !ok {
			return ErrMalformed
		}
		b = rest
		switch f.tag {
		case nullTag:
			*c = Cell{Kind: Null}
		case numberTag:
			*c = Cell{Kind: Number, Data: f.data}
		case stringTag:
			*c = Cell{Kind: String, Data: f.data}
		case listTag:
			*c = Cell{Kind: List, Data: f.data}
		case boolTag:
			*c = Cell{Kind: False + Kind(min(f.varint(), 1))}
		case structTag:
			return ErrMalformed
		default:
			continue
		}
		set++
	}
	if set != 1 {
		return ErrMalformed
	}
	return nil
}

// NextElement parses into c the first element of list, which is the Data of a
// List or what an earlier call left of it. The list must not be empty.
func (c *Cell) NextElement(list []byte) (rest []byte, err error) {
	t, value, rest := nextDelimited(list)
	if t != elementTag {
		return nil, ErrMalformed
	}
	return rest, c.Parse(value)
}

// Len counts the elements of a List. It stops at a malformed one, which
// NextElement then reports.
func (c Cell) Len() (n int) {
	for rest := c.Data; len(rest) > 0; n++ {
		_, _, rest = nextDelimited(rest)
	}
	return n
}

// nextDelimited is nextField with a short cut for small length-delimited
// fields. The tag is zero if b is malformed.
func nextDelimited(b []byte) (tag uint64, data, rest []byte) {
	if len(b) >= 2 && b[0]&0x87 == byte(bytesTag) && b[1] < 0x80 {
		if end := 2 + int(b[1]); end <= len(b) && b[0] > 7 {
			return uint64(b[0]), b[2:end], b[end:]
		}
	}
	f, rest, _ := nextField(b)
	return f.tag, f.data, rest
}

// AppendNull appends the body of a Value that is NULL. Like the other
// appenders, it leaves the enclosing field to the caller.
func AppendNull(b []byte) []byte { return append(b, byte(nullTag), 0) }

// AppendBool appends the body of a Value that is a bool.
func AppendBool(b []byte, v bool) []byte {
	return append(b, byte(boolTag), byte(protowire.EncodeBool(v)))
}

// AppendNumber appends the body of a Value that is a number.
func AppendNumber(b []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint64(append(b, byte(numberTag)), math.Float64bits(v))
}

// AppendString appends the body of a Value that is a string.
func AppendString[T string | []byte](b []byte, v T) []byte { return AppendField(b, StringField, v) }

// Append appends the body of the Value that c views.
func (c Cell) Append(b []byte) []byte {
	switch c.Kind {
	case False, True:
		return AppendBool(b, c.Kind == True)
	case Number:
		return AppendNumber(b, c.Float())
	case String:
		return AppendString(b, c.Data)
	case List:
		return AppendField(b, ListField, c.Data)
	}
	return AppendNull(b)
}

// AppendAs appends c as a field of its own.
func (c Cell) AppendAs(b []byte, number protowire.Number) []byte {
	if c.Kind >= String {
		b = protowire.AppendTag(b, number, protowire.BytesType)
		return c.Append(protowire.AppendVarint(b, uint64(1+protowire.SizeBytes(len(c.Data)))))
	}
	b, mark := Open(b, number)
	return Close(c.Append(b), mark)
}

// numberSize is the size of a list element that is a number: the element's tag
// and length, the number's tag, and eight bytes.
const numberSize = 11

// Numbers returns the elements of a List that holds only numbers, as a vector
// does. It reports false for any other list, which NextElement can read.
func Numbers[F float32 | float64](list []byte) ([]F, bool) {
	if len(list)%numberSize != 0 {
		return nil, false
	}
	numbers := make([]F, len(list)/numberSize)
	for i := range numbers {
		e := (*[numberSize]byte)(list[i*numberSize:])
		if binary.LittleEndian.Uint32(e[:])<<8 != uint32(elementTag<<8|(numberSize-2)<<16|numberTag<<24) {
			return nil, false
		}
		numbers[i] = F(math.Float64frombits(binary.LittleEndian.Uint64(e[3:])))
	}
	return numbers, true
}
