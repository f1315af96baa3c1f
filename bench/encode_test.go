package bench

import (
	"database/sql"
	"encoding/base64"
	"fmt"
	"math/big"
	"reflect"
	"time"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/internal/fake"
)

// messageSize is about where Spanner ends a message.
const messageSize = 1 << 20

// A recording is a source, encoded ahead of time.
type recording struct {
	// rowType holds the fields of a ResultSetMetadata.
	rowType []byte
	// parts hold the values of one period, as fields of PartialResultSets.
	parts   [][]byte
	repeats int
}

func record(s source) *recording {
	names := list(len(s.columns), func(i int) string { return s.columns[i].name + " " + s.columns[i].spannerType })
	r := &recording{rowType: marshal(fake.Rows(names).GetMetadata()), repeats: max(s.rows/period, 1)}
	part, room := &spannerpb.PartialResultSet{}, messageSize
	flush := func() {
		r.parts = append(r.parts, marshal(part))
		part, room = &spannerpb.PartialResultSet{}, messageSize
	}
	for row := range min(s.rows, period) {
		for _, c := range s.columns {
			for v := wireValue(c.value(row)); v != nil; {
				if room <= 0 {
					flush()
				}
				head, rest := split(v, room)
				part.Values, room, v = append(part.Values, head), room-proto.Size(head)-2, rest
				if rest != nil {
					part.ChunkedValue, room = true, 0
				}
			}
		}
	}
	flush()
	return r
}

// split cuts a string or a list of numbers that is larger than room.
func split(v *structpb.Value, room int) (head, rest *structpb.Value) {
	const numberSize = 11
	if text := v.GetStringValue(); len(text) > room {
		return structpb.NewStringValue(text[:room]), structpb.NewStringValue(text[room:])
	}
	elements := v.GetListValue().GetValues()
	if n := room/numberSize + 1; len(elements) > n {
		if _, numbers := elements[0].GetKind().(*structpb.Value_NumberValue); numbers {
			return structpb.NewListValue(&structpb.ListValue{Values: elements[:n]}), structpb.NewListValue(&structpb.ListValue{Values: elements[n:]})
		}
	}
	return v, nil
}

func wireValue(value any) *structpb.Value {
	switch v := value.(type) {
	case bool:
		return structpb.NewBoolValue(v)
	case float64:
		return structpb.NewNumberValue(v)
	case float32:
		return structpb.NewNumberValue(float64(v))
	case []byte:
		return structpb.NewStringValue(base64.StdEncoding.EncodeToString(v))
	case time.Time:
		return structpb.NewStringValue(v.Format(time.RFC3339Nano))
	case big.Rat:
		return structpb.NewStringValue(v.FloatString(2))
	case spanner.NullJSON:
		return structpb.NewStringValue(v.String())
	case sql.NullString:
		if !v.Valid {
			return structpb.NewNullValue()
		}
		return structpb.NewStringValue(v.String)
	}
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice {
		return structpb.NewListValue(&structpb.ListValue{Values: list(v.Len(), func(i int) *structpb.Value { return wireValue(v.Index(i).Interface()) })})
	}
	return structpb.NewStringValue(fmt.Sprint(value))
}

func marshal(m proto.Message) []byte {
	data, err := proto.Marshal(m)
	if err != nil {
		panic(err)
	}
	return data
}

// with adds fields that are already encoded. Marshalling only copies them.
func with[M proto.Message](m M, fields []byte) M {
	m.ProtoReflect().SetUnknown(fields)
	return m
}
