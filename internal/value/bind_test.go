package value

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	googleuuid "github.com/google/uuid"
	shopspring "github.com/shopspring/decimal"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/dsn"
)

func TestGoValuesHaveANaturalType(t *testing.T) {
	var loop any
	loop = &loop
	for _, tc := range []struct {
		v    any
		typ  *Type
		sent any
	}{
		{nil, nil, nil},
		{"007", String, "007"},
		{myString("é"), String, "é"},
		{"\xff", nil, refusal("UTF-8")},
		{[]string{"a", "\xff"}, nil, refusal("element 1")},
		{myInt(-3), Int64, "-3"},
		{new(new(uint8(7))), Int64, "7"},
		{uint64(math.MaxInt64), Int64, "9223372036854775807"},
		{uint64(math.MaxInt64) + 1, nil, refusal("uint64 to INT64: it is out of range")},
		{time.Second, Int64, "1000000000"},
		{true, Bool, true},
		{float32(1.5), Float32, 1.5},
		{math.Inf(-1), Float64, "-Infinity"},
		{math.NaN(), Float64, "NaN"},
		{[]byte("abcd"), Bytes, "YWJjZA=="},
		{myBytes{}, Bytes, ""},
		{[2]byte{1, 2}, Bytes, "AQI="},
		{noon.In(tokyo), Timestamp, "2024-02-29T12:00:00.000000005Z"},
		{myTime(time.Time{}), Timestamp, "0001-01-01T00:00:00Z"},
		{time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), nil, refusal("year")},
		{time.Date(1, 1, 1, 0, 0, 0, 0, tokyo), Timestamp, refusal("year")},
		{spanner.CommitTimestamp, Timestamp, "spanner.commit_timestamp()"},
		{new(civil.DateOf(noon)), Date, "2024-02-29"},
		{civil.Date{Year: 2023, Month: 2, Day: 29}, nil, refusal("not a date")},
		{rat("-1.25"), Numeric, "-1.25"},
		{*rat("1/3"), nil, refusal("no finite decimal")},
		{rat("1e-10"), Numeric, refusal("9 digits after")},
		{big.NewInt(5), Numeric, "5"},
		{shopspring.RequireFromString("1.5"), String, "1.5"},
		{id, String, idText},
		{googleuuid.UUID(id), String, idText},
		{netip.MustParseAddr("127.0.0.1"), String, "127.0.0.1"},
		{spanner.Interval{Months: 14}, Interval, "P1Y2M"},
		{json.RawMessage(`{"a":1}`), JSON, `{"a":1}`},
		{map[string]any{"b": "<", "a": 1}, JSON, `{"a":1,"b":"<"}`},
		{map[string]string{"a": "\xff"}, nil, refusal("UTF-8")},
		{[][]int{{1}, {}}, JSON, `[[1],[]]`},
		{&spannerpb.Type{Code: codeBool}, messageType, "CAE="},
		{&spannerpb.Type{}, messageType, ""},
		{codeDate, enumType, "5"},
		{singer{ID: 1}, singerType, []any{"1", nil}},

		{valuer{int64(1)}, Int64, "1"},
		{valuer{nil}, nil, nil},
		{valuer{errBroken}, nil, refusal("broken")},
		{selfValuer("a"), String, "a!"},
		{[]pointerValuer{{"a"}}, ArrayOf(String), []any{"a"}},
		{codec{2.5}, Float64, 2.5},
		{(*nilAware)(nil), String, "default"},
		{sql.Null[float32]{V: 2, Valid: true}, Float32, 2.0},
		{sql.Null[[]int]{V: []int{1}, Valid: true}, ArrayOf(Int64), []any{"1"}},
		{spanner.NullNumeric{Numeric: *rat("2.5"), Valid: true}, Numeric, "2.5"},
		{spanner.PGNumeric{Numeric: "NaN", Valid: true}, PGNumeric, "NaN"},
		{spanner.NullJSON{Value: "a", Valid: true}, JSON, `"a"`},
		{spanner.NullJSON{Valid: true}, JSON, "null"},
		{spanner.NullProtoEnum{ProtoEnumVal: codeDate, Valid: true}, enumType, "5"},
		{spanner.GenericColumnValue{Type: UUID.Proto(), Value: structpb.NewStringValue(idText)}, UUID, idText},

		{(*int)(nil), Int64, nil},
		{(*civil.Date)(nil), Date, nil},
		{(*big.Rat)(nil), Numeric, nil},
		{(*valuer)(nil), nil, nil},
		{(*pointerValuer)(nil), nil, nil},
		{(*spannerpb.Type)(nil), messageType, nil},
		{(*sql.NullBool)(nil), Bool, nil},
		{[]byte(nil), Bytes, nil},
		{json.RawMessage(nil), JSON, nil},
		{map[string]int(nil), JSON, nil},
		{[]*string(nil), ArrayOf(String), nil},
		{sql.NullString{String: "\xff"}, String, nil},
		{sql.NullByte{}, Int64, nil},
		{spanner.NullDate{}, Date, nil},
		{spanner.NullInterval{}, Interval, nil},
		{spanner.NullProtoMessage{}, nil, nil},

		{[]int{}, ArrayOf(Int64), []any{}},
		{[]civil.Date{}, ArrayOf(Date), []any{}},
		{[]singer{}, ArrayOf(singerType), []any{}},
		{[]tree{}, ArrayOf(structOf(Field{"Children", String})), []any{}},
		{myVector{1, float32(math.Inf(1))}, ArrayOf(Float32), []any{1.0, "Infinity"}},
		{[2]bool{true}, ArrayOf(Bool), []any{true, false}},
		{[][]byte{nil, {}}, ArrayOf(Bytes), []any{nil, ""}},
		{[]*int64{nil, new(int64(1))}, ArrayOf(Int64), []any{nil, "1"}},
		{[]any{1, nil, 2.5}, ArrayOf(Float64), []any{1.0, nil, 2.5}},
		{[]any{1, "007"}, ArrayOf(String), []any{"1", "007"}},

		{make(chan int), nil, refusal("not supported")},
		{struct{ hidden int }{}, nil, refusal("not supported")},
		{loop, nil, refusal("nested")},
	} {
		t.Run(fmt.Sprintf("%T", tc.v), func(t *testing.T) {
			typ, sent, err := encode(t, tc.v, dsn.GoogleSQL, nil)
			expect(t, sent, err, tc.sent)
			if !typ.Equal(tc.typ) {
				t.Errorf("type %s, want %s", typ, tc.typ)
			}
		})
	}
}

func TestPostgreSQLHasItsOwnNaturalTypes(t *testing.T) {
	for want, values := range map[*Type][]any{
		PGNumeric:          {rat("1e-20"), spanner.NullNumeric{}},
		PGJSONB:            {json.RawMessage("1"), singer{}, spanner.NullJSON{}},
		ArrayOf(PGNumeric): {[]big.Rat{}},
		Bytes:              {&spannerpb.Type{}},
		Int64:              {codeDate},
	} {
		for _, v := range values {
			if got, _, err := encode(t, v, dsn.PostgreSQL, nil); got != want || err != nil {
				t.Errorf("%T is %s, %v; want %s", v, got, err, want)
			}
		}
	}
}

func TestConversionKeepsTheValueOrFails(t *testing.T) {
	tenth := 0.1
	for _, tc := range []struct {
		v    any
		as   *Type
		sent any
	}{
		{" 12\r\n", Int64, "12"},
		{"1.20e1", Int64, "12"},
		{"12x", Int64, refusal("string to INT64: it is not a number")},
		{"", Int64, refusal("not a number")},
		{"9223372036854775808", Int64, refusal("out of range")},
		{"1e8000000", Int64, refusal("out of range")},
		{1.5, Int64, refusal("float64 to INT64: it is not a whole number")},
		{float64(1 << 62), Int64, "4611686018427387904"},
		{float64(1 << 63), Int64, refusal("out of range")},
		{math.NaN(), Int64, refusal("whole")},
		{true, Int64, "1"},
		{" YES", Bool, true},
		{0, Bool, false},
		{2, Bool, refusal("neither")},
		{int64(1) << 62, Float64, float64(1 << 62)},
		{int64(1)<<53 + 1, Float64, refusal("digits would be lost")},
		{1<<24 + 1, Float32, refusal("digits would be lost")},
		{0.1, Float32, float64(float32(0.1))},
		{math.Pi, Float32, refusal("digits would be lost")},
		{1e39, Float32, refusal("digits would be lost")},
		{"1e-400", Float64, refusal("digits would be lost")},
		{"-inf", Float64, "-Infinity"},
		{0.1, Numeric, "0.1"},
		{float32(0.1), Numeric, "0.1"},
		{tenth + 0.2, Numeric, refusal("9 digits after")},
		{tenth + 0.2, PGNumeric, "0.30000000000000004"},
		{"1.500000000000", Numeric, "1.5"},
		{"1.50", PGNumeric, "1.50"},
		{"-.5e-2", Numeric, "-0.005"},
		{"1e29", Numeric, refusal("29 digits before")},
		{"1,5", Numeric, refusal("not a number")},
		{math.NaN(), Numeric, refusal("not a number")},
		{"nan", PGNumeric, "NaN"},
		{"abcd", Bytes, "YWJjZA=="},
		{5, Bytes, refusal("do not match")},
		{[]byte("abcd"), String, "abcd"},
		{[]byte{0xff}, String, refusal("UTF-8")},
		{noon.In(tokyo), String, "2024-02-29T21:00:00.000000005+09:00"},
		{time.Date(2024, 2, 29, 0, 0, 0, 0, tokyo), Date, "2024-02-29"},
		{time.Date(1, 1, 1, 0, 0, 0, 0, tokyo), Date, "0001-01-01"},
		{noon, Date, refusal("time of day")},
		{"2024-02-29 ", Date, "2024-02-29"},
		{"2024-02-29T00:00:00+09:00", Date, "2024-02-29"},
		{"02/03/2024", Date, refusal("2006-01-02")},
		{"2023-02-29", Date, refusal("not a date")},
		{"0000-01-01", Date, refusal("year")},
		{"2024-02-29 21:00+09", Timestamp, "2024-02-29T12:00:00Z"},
		{"2024-02-29t12:00:00.5z", Timestamp, "2024-02-29T12:00:00.5Z"},
		{noon.In(tokyo).String(), Timestamp, "2024-02-29T12:00:00.000000005Z"},
		{"2024-02-29T12:00:00.0000000001Z", Timestamp, refusal("not a timestamp")},
		{"2024-02-29 12:00:00", Timestamp, refusal("no time zone")},
		{civil.DateOf(noon), Timestamp, refusal("no time zone")},
		{spanner.CommitTimestamp, Date, refusal("only a TIMESTAMP")},
		{"\ufeff[1]", JSON, "[1]"},
		{[]byte(`{"n":9007199254740993}`), JSON, `{"n":9007199254740993}`},
		{`[0.10000000000000001,18446744073709551615]`, JSON, `[0.10000000000000001,18446744073709551615]`},
		{`{"n":0.12345678901234567891}`, JSON, refusal(`"/n" has more digits`)},
		{`{"n":0.12345678901234567891}`, PGJSONB, `{"n":0.12345678901234567891}`},
		{`[1e-400]`, JSON, refusal("more digits")},
		{`[1.5E-300,"4e-1"]`, JSON, `[1.5E-300,"4e-1"]`},
		{"hello", JSON, refusal("not valid JSON")},
		{`{"a":1,"a":2}`, JSON, refusal("repeats a name")},
		{[]string{`"`, "1"}, JSON, `["\"","1"]`},
		{[]singer{{ID: 1}}, JSON, `[{"id":1,"Name":null}]`},
		{math.NaN(), JSON, refusal("no such number")},
		{id, UUID, idText},
		{id, Bytes, "+B1Prn3sEdCnZQCgyR5r9g=="},
		{id[:], UUID, idText},
		{"F81D4FAE7DEC11D0A76500A0C91E6BF6", UUID, idText},
		{"f81d", UUID, refusal("not a UUID")},
		{-90 * time.Minute, Interval, "PT-1H-30M"},
		{"p1y14m1wt-.5s", Interval, "P2Y2M7DT-0.500S"},
		{"P999999999Y", Interval, refusal("out of range")},
		{"PT", Interval, refusal("ISO 8601")},
		{5, Interval, refusal("ISO 8601")},
		{&spannerpb.Type{}, String, refusal("do not match")},
		{&spannerpb.StructType{}, messageType, refusal("do not match")},
		{"code: BOOL", messageType, refusal("do not match")},
		{[]byte{8, 1}, messageType, "CAE="},
		{sql.NullString{}, ArrayOf(Int64), nil},
		{[]float64{0.5}, ArrayOf(Float32), []any{0.5}},
		{[]string{"1", "x"}, ArrayOf(Int64), refusal("element 1: it is not a number")},
		{1, ArrayOf(Int64), refusal("do not match")},
		{[]int{1}, Int64, refusal("do not match")},
		{"text", futureType, "text"},
		{1, futureType, refusal("does not know")},
		{Raw(Int64, cellOf(t, "5")), Float64, 5.0},
		{Raw(Bytes, cellOf(t, "YWJjZA==")), String, "abcd"},
		{Raw(ArrayOf(Date), cellOf(t, []any{"2024-02-29", nil})), ArrayOf(String), []any{"2024-02-29", nil}},
		{Raw(Int64, cellOf(t, true)), Float64, refusal("not of this type")},
		{Raw(nil, cellOf(t, "5")), Int64, "5"},
	} {
		t.Run(fmt.Sprintf("%T to %s", tc.v, tc.as), func(t *testing.T) {
			_, sent, err := encode(t, tc.v, dsn.GoogleSQL, tc.as)
			expect(t, sent, err, tc.sent)
		})
	}
}

func TestValuerErrorIsWrapped(t *testing.T) {
	if _, err := Bind([]any{valuer{errBroken}}, dsn.GoogleSQL); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

func TestCloneSurvivesChangesByTheCaller(t *testing.T) {
	data, ints, vector := []byte("abcd"), []int{1}, myVector{1}
	for _, v := range []any{data, json.RawMessage(data), ints, vector, [][]byte{data}, struct{ A []int }{ints}, []int{}} {
		copy(data, "1234")
		ints[0], vector[0] = 1, 1
		a, _ := Bind(v, dsn.GoogleSQL)
		want, _ := send(t, a, nil)
		a = a.Clone()
		data[0], ints[0], vector[0] = '9', 9, 9
		got, err := send(t, a, nil)
		expect(t, got, err, want)
	}
}

func TestArgsThatSpannerCouldChangeAreKnown(t *testing.T) {
	for _, tc := range []struct {
		v                         any
		casts, coerces, ambiguous bool
	}{
		{nil, true, true, false},
		{(*time.Time)(nil), true, true, false},
		{"text", true, true, false},
		{"2024-02-29T12:00:00Z", true, true, false},
		{" 2024-2-9 1:00:00.5", true, false, false},
		{"2024-02-29", true, false, false},
		{-1 << 24, true, true, false},
		{1<<24 + 1, false, true, false},
		{int64(1) << 62, false, true, false},
		{int64(1)<<53 + 1, false, false, false},
		{int64(math.MaxInt64), false, false, false},
		{rat("0.1"), false, true, false},
		{rat("1234567890123456.789"), false, false, false},
		{1.0, false, true, false},
		{noon, false, true, true},
		{civil.DateOf(noon), false, true, true},
		{[][]byte{}, false, true, true},
	} {
		a, _ := Bind(tc.v, dsn.GoogleSQL)
		if a.CastsExactly() != tc.casts || a.CoercesExactly() != tc.coerces || a.Ambiguous() != tc.ambiguous {
			t.Errorf("%v: casts %t, coerces %t, ambiguous %t", tc.v, a.CastsExactly(), a.CoercesExactly(), a.Ambiguous())
		}
	}
}

func TestBasicArgumentsAllocateNothing(t *testing.T) {
	buf := make([]byte, 0, 256)
	for _, v := range []any{
		nil, "text", 1 << 20, uint(1 << 20), myInt(300), 1.5, true, []byte("abcd"), noon, civil.DateOf(noon), new(1), new("text"),
		sql.NullString{Valid: true}, sql.NullFloat64{Float64: 1, Valid: true}, []int64{1, 2}, []float32{1},
	} {
		if n := testing.AllocsPerRun(10, func() {
			a, _ := Bind(v, dsn.GoogleSQL)
			_, _ = a.Append(buf, nil)
		}); n != 0 {
			t.Errorf("%T: %v allocations", v, n)
		}
	}
}
