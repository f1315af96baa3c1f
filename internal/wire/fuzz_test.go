package wire

import (
	"bytes"
	"math"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

func encode(m proto.Message) []byte {
	b, err := proto.Marshal(m)
	if err != nil {
		panic(err)
	}
	return b
}

func list(elements ...any) *structpb.Value {
	l, err := structpb.NewList(elements)
	if err != nil {
		panic(err)
	}
	return structpb.NewListValue(l)
}

// tree turns a cell into the generated type.
func tree(c Cell, depth int) (*structpb.Value, error) {
	switch c.Kind {
	case Null:
		return structpb.NewNullValue(), nil
	case False, True:
		return structpb.NewBoolValue(c.Kind == True), nil
	case Number:
		return structpb.NewNumberValue(c.Float()), nil
	case String:
		return structpb.NewStringValue(string(c.Data)), nil
	}
	if depth > maxDepth {
		return nil, ErrMalformed
	}
	values, err := trees(c.Data, (*Cell).NextElement, depth+1)
	return structpb.NewListValue(&structpb.ListValue{Values: values}), err
}

func trees(b []byte, next func(*Cell, []byte) ([]byte, error), depth int) (values []*structpb.Value, err error) {
	for len(b) > 0 {
		var c Cell
		if b, err = next(&c, b); err != nil {
			return nil, err
		}
		v, err := tree(c, depth)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

// plain reports whether values are such as Spanner sends, and makes their NULLs alike.
func plain(values []*structpb.Value, depth int) bool {
	for _, v := range values {
		switch kind := v.GetKind().(type) {
		case nil, *structpb.Value_StructValue:
			return false
		case *structpb.Value_NullValue:
			kind.NullValue = 0
		case *structpb.Value_ListValue:
			if depth > maxDepth || !plain(kind.ListValue.GetValues(), depth+1) {
				return false
			}
		}
	}
	return true
}

var lenient = proto.UnmarshalOptions{DiscardUnknown: true}

func sameMessage[M proto.Message](t *testing.T, what string, encoded []byte, want M) {
	t.Helper()
	got := want.ProtoReflect().Type().New().Interface()
	if err := lenient.Unmarshal(encoded, got); err != nil || !bytes.Equal(stable(got), stable(want)) {
		t.Fatalf("%s is %v (%v), want %v", what, got, err, want)
	}
}

func stable(m proto.Message) []byte {
	b, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m) // both sides were just decoded
	return b
}

// FuzzPartial holds the decoder to protobuf's: it reads all that a protobuf
// encoder writes, and never reads anything differently.
func FuzzPartial(f *testing.F) {
	f.Add([]byte{0x12, 0x7f})
	f.Add(encode(&spannerpb.PartialResultSet{
		Metadata: &spannerpb.ResultSetMetadata{
			RowType:     &spannerpb.StructType{Fields: []*spannerpb.StructType_Field{{Name: "a"}}},
			Transaction: &spannerpb.Transaction{Id: []byte("id")},
		},
		Values:         list(nil, true, false, 1.5, math.Inf(1), "", string(make([]byte, 200)), []any{"a", []any{nil, 2.0}}).GetListValue().GetValues(),
		ChunkedValue:   true,
		ResumeToken:    []byte("token"),
		Stats:          &spannerpb.ResultSetStats{RowCount: &spannerpb.ResultSetStats_RowCountExact{RowCountExact: 3}},
		PrecommitToken: &spannerpb.MultiplexedSessionPrecommitToken{SeqNum: 4},
		Last:           true,
	}))
	f.Fuzz(func(t *testing.T, message []byte) {
		read := func(message []byte) (p Partial, values []*structpb.Value, err error) {
			if err = p.Parse(message); err == nil {
				values, err = trees(p.Values, (*Cell).NextValue, 0)
			}
			return p, values, err
		}
		p, values, err := read(message)
		var want spannerpb.PartialResultSet
		if lenient.Unmarshal(message, &want) != nil {
			return
		}
		if isPlain := plain(want.GetValues(), 0); err != nil && !isPlain {
			return
		} else if err != nil {
			if p, values, err = read(encode(&want)); err != nil {
				t.Fatalf("%v is refused: %v", &want, err)
			}
		}
		got := &spannerpb.PartialResultSet{Values: values, ChunkedValue: p.Chunked, ResumeToken: p.ResumeToken, Last: p.Last}
		if !proto.Equal(got, &spannerpb.PartialResultSet{Values: want.Values, ChunkedValue: want.ChunkedValue, ResumeToken: want.ResumeToken, Last: want.Last}) {
			t.Fatalf("the message is %v, want %v", got, &want)
		}
		sameMessage(t, "the row type", p.RowType, want.GetMetadata().GetRowType())
		sameMessage(t, "the transaction", p.Transaction, want.GetMetadata().GetTransaction())
		count, _ := RowCount(p.Stats)
		sequence, _ := TokenSequence(p.Token)
		if count != want.GetStats().GetRowCountExact()+want.GetStats().GetRowCountLowerBound() || sequence != want.GetPrecommitToken().GetSeqNum() {
			t.Fatalf("the count is %d and the token %d, want those of %v", count, sequence, &want)
		}
	})
}
