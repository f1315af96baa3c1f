package spandreltest

import (
	"unicode/utf8"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/types/known/structpb"
)

// split cuts a reply into pieces that each hold one value or a part of one.
// With a size of zero it stays whole. The caller adds the metadata.
func split(reply *spannerpb.PartialResultSet, size int) []*spannerpb.PartialResultSet {
	if size == 0 || len(reply.GetValues()) == 0 {
		return []*spannerpb.PartialResultSet{reply}
	}
	var pieces []*spannerpb.PartialResultSet
	for _, value := range reply.GetValues() {
		parts := splitValue(value, size)
		for i := range parts {
			pieces = append(pieces, &spannerpb.PartialResultSet{Values: parts[i : i+1], ChunkedValue: i < len(parts)-1})
		}
	}
	last := pieces[len(pieces)-1]
	last.ChunkedValue, last.Stats = reply.GetChunkedValue(), reply.GetStats()
	return pieces
}

// splitValue returns one or more parts that merge into v.
func splitValue(v *structpb.Value, size int) (parts []*structpb.Value) {
	switch kind := v.GetKind().(type) {
	case *structpb.Value_StringValue:
		text, start := kind.StringValue, 0
		for i := range len(text) {
			if i-start >= size && utf8.RuneStart(text[i]) {
				parts, start = append(parts, structpb.NewStringValue(text[start:i])), i
			}
		}
		return append(parts, structpb.NewStringValue(text[start:]))
	case *structpb.Value_ListValue:
		return splitList(kind.ListValue.GetValues(), size)
	}
	return []*structpb.Value{v}
}

func splitList(elements []*structpb.Value, size int) (parts []*structpb.Value) {
	var current []*structpb.Value
	cut := func(next ...*structpb.Value) {
		parts, current = append(parts, structpb.NewListValue(&structpb.ListValue{Values: current})), next
	}
	for _, element := range elements {
		if len(current) >= size {
			// A string or list at the end of a part merges with the start of
			// the next, so an empty one has to stand there.
			switch current[len(current)-1].GetKind().(type) {
			case *structpb.Value_StringValue:
				cut(structpb.NewStringValue(""))
			case *structpb.Value_ListValue:
				cut(structpb.NewListValue(&structpb.ListValue{}))
			default:
				cut()
			}
		}
		inner := splitValue(element, size)
		current = append(current, inner[0])
		for _, part := range inner[1:] {
			cut(part)
		}
	}
	cut()
	return parts
}
