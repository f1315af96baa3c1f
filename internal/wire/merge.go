package wire

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxDepth bounds the nesting of a chunked list. Spanner's types nest far less.
const maxDepth = 100

// Merge appends, as the given field, the value that Spanner split into pieces.
// Strings concatenate. Lists concatenate too, and where one ends in a string
// or a list, that element continues in the first of the next piece.
func Merge(b []byte, number protowire.Number, pieces []Cell) ([]byte, error) {
	return merge(b, number, pieces, 0)
}

func merge(b []byte, number protowire.Number, pieces []Cell, depth int) (_ []byte, err error) {
	if len(pieces) == 1 {
		return pieces[0].AppendAs(b, number), nil
	}
	kind, size := pieces[0].Kind, 0
	for _, p := range pieces {
		if p.Kind != kind || kind < String || depth > maxDepth {
			return nil, ErrMalformed
		}
		size += len(p.Data)
	}
	if kind == String {
		b = protowire.AppendTag(b, number, protowire.BytesType)
		b = protowire.AppendVarint(b, uint64(1+protowire.SizeBytes(size)))
		b = protowire.AppendVarint(append(b, byte(stringTag)), uint64(size))
		b = slices.Grow(b, size)
		for _, p := range pieces {
			b = append(b, p.Data...)
		}
		return b, nil
	}

	b, value := Open(b, number)
	b, list := Open(b, ListField)
	var open []Cell // the pieces of the last element seen
	for _, p := range pieces {
		for rest, first := p.Data, true; len(rest) > 0; first = false {
			var element Cell
			if rest, err = element.NextElement(rest); err != nil {
				return nil, err
			}
			// "NaN" may end one piece of a float array and a number start the next.
			continues := first && len(open) > 0 && element.Kind >= String && element.Kind == open[0].Kind
			if !continues && len(open) > 0 {
				if b, err = merge(b, ElementField, open, depth+1); err != nil {
					return nil, err
				}
				open = open[:0]
			}
			open = append(open, element)
		}
	}
	if len(open) > 0 {
		if b, err = merge(b, ElementField, open, depth+1); err != nil {
			return nil, err
		}
	}
	return Close(Close(b, list), value), nil
}
