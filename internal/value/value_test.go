package value

import (
	"database/sql/driver"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"
	"uuid"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/wire"
)

// A refusal stands in a table for a conversion error that contains its text.
type refusal string

type (
	myInt    int16
	myString string
	myTime   time.Time
	myVector []float32
	myBytes  []byte

	// valuer returns the value or the error that it holds.
	valuer        struct{ v any }
	pointerValuer struct{ s string }
	nilAware      struct{}
	selfValuer    string
	codec         struct{ wire any }
	scanner       struct{ got any }

	singer struct {
		ID      int64 `spanner:"SingerId" json:"id"`
		Name    *string
		Skipped int `spanner:"-" json:"-"`
	}
	tree struct{ Children []tree }
)

func (v valuer) Value() (driver.Value, error) {
	if err, ok := v.v.(error); ok {
		return nil, err
	}
	return v.v, nil
}
func (v *pointerValuer) Value() (driver.Value, error) { return v.s, nil }
func (*nilAware) Value() (driver.Value, error)        { return "default", nil }
func (v selfValuer) Value() (driver.Value, error)     { return v + "!", nil }
func (c codec) EncodeSpanner() (any, error)           { return c.wire, nil }
func (c *codec) DecodeSpanner(v any) error            { c.wire = v; return nil }
func (s *scanner) Scan(v any) error                   { s.got = v; return nil }

const idText = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"

var (
	id        = uuid.MustParse(idText)
	tokyo     = time.FixedZone("JST", 9*3600)
	noon      = time.Date(2024, 2, 29, 12, 0, 0, 5, time.UTC)
	leapDay   = time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
	errBroken = errors.New("broken")

	futureType  = TypeOf(&spannerpb.Type{Code: 99})
	messageType = TypeOf(&spannerpb.Type{Code: codeProto, ProtoTypeFqn: "google.spanner.v1.Type"})
	enumType    = TypeOf(&spannerpb.Type{Code: codeEnum, ProtoTypeFqn: "google.spanner.v1.TypeCode"})
	singerType  = structOf(Field{"SingerId", Int64}, Field{"Name", String})
)

func structOf(fields ...Field) *Type { return newType(Type{Code: codeStruct, Fields: fields}) }

func rat(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

// cellOf encodes v with the generated code, so that no test reads only what
// this package wrote.
func cellOf(t testing.TB, v any) (c wire.Cell) {
	t.Helper()
	p, err := structpb.NewValue(v)
	if err != nil {
		t.Fatal(err)
	}
	b, err := proto.Marshal(p)
	if err = errors.Join(err, c.Parse(b)); err != nil {
		t.Fatal(err)
	}
	return c
}

// encode binds and appends v, and decodes the result with the generated code.
func encode(t testing.TB, v any, d dsn.Dialect, as *Type) (natural *Type, sent any, err error) {
	t.Helper()
	a, err := Bind(v, d)
	if err != nil {
		return nil, nil, err
	}
	sent, err = send(t, a, as)
	return a.Type, sent, err
}

func send(t testing.TB, a Arg, as *Type) (any, error) {
	t.Helper()
	const prefix = "kept"
	b, err := a.Append([]byte(prefix), as)
	if string(b[:len(prefix)]) != prefix || err != nil && len(b) != len(prefix) {
		t.Fatalf("Append left %q in the buffer", b)
	}
	var p structpb.Value
	if err := proto.Unmarshal(b[len(prefix):], &p); err != nil {
		t.Fatal(err)
	}
	if n, ok := p.Kind.(*structpb.Value_NumberValue); ok && (math.IsNaN(n.NumberValue) || math.IsInf(n.NumberValue, 0)) {
		t.Fatalf("%v was sent as a number", n.NumberValue)
	}
	return p.AsInterface(), err
}

// expect compares a result with a table's value or refusal.
func expect(t *testing.T, got any, err error, want any) {
	t.Helper()
	if text, refused := want.(refusal); refused {
		if !errors.Is(err, errmap.ErrConversion) || !strings.Contains(err.Error(), string(text)) {
			t.Errorf("got %#v, %v; want a conversion error with %q", got, err, text)
		}
	} else if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v; want %#v", got, err, want)
	}
}
