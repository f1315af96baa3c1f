package wire

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
)

// Params are a statement's encoded arguments. The zero value has none.
type Params struct {
	values []byte // the entries of a google.protobuf.Struct
	types  []byte // entries of ExecuteSqlRequest.param_types
}

const typesField protowire.Number = 5

// NewParams returns Params with room for about n small arguments.
func NewParams(n int) Params {
	const valueSize, typeSize = 40, 16
	room := make([]byte, n*(valueSize+typeSize))
	return Params{values: room[: 0 : n*valueSize], types: room[n*valueSize:][:0]}
}

// Declare gives a parameter's type, as an encoded spannerpb.Type.
func (p *Params) Declare(name string, typ []byte) {
	b, entry := Open(p.types, typesField)
	p.types = Close(AppendField(AppendField(b, 1, name), 2, typ), entry)
}

// Add gives a parameter's value. The function appends the body of a Value.
func (p *Params) Add(name string, value func([]byte) ([]byte, error)) error {
	b, entry := Open(p.values, 1)
	b, body := Open(AppendField(b, 1, name), 2)
	b, err := value(b)
	if err == nil {
		p.values = Close(Close(b, body), entry)
	}
	return err
}

// Size returns the number of bytes that p adds to a request.
func (p *Params) Size() int { return len(p.values) + len(p.types) }

// SameTypes reports whether p and q declare the same types.
func (p *Params) SameTypes(q *Params) bool { return bytes.Equal(p.types, q.types) }

// append writes the values as field number and the types as the next field.
func (p *Params) append(b []byte, number protowire.Number) []byte {
	b = appendSet(b, number, p.values)
	if number+1 == typesField {
		return append(b, p.types...)
	}
	for rest := p.types; len(rest) > 0; {
		var entry []byte
		_, entry, rest = nextDelimited(rest)
		b = AppendField(b, number+1, entry)
	}
	return b
}
