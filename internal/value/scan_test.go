package value

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"
	"uuid"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	googleuuid "github.com/google/uuid"
	shopspring "github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/dsn"
)

const noonText = "2024-02-29T12:00:00.000000005Z"

func TestScanKeepsTheValueOrFails(t *testing.T) {
	for _, tc := range []struct {
		typ        *Type
		sent       any
		dest, want any
	}{
		{Int64, "-9223372036854775808", new(int64), int64(math.MinInt64)},
		{Int64, "300", new(myInt), myInt(300)},
		{Int64, "300", new(int8), refusal("INT64 into *int8: it is out of range")},
		{Int64, "4294967296", new(int32), refusal("out of range")},
		{Int64, "-1", new(uint64), refusal("out of range")},
		{Int64, "9007199254740993", new(float64), refusal("digits would be lost")},
		{Int64, "1", new(bool), true},
		{Int64, "7", new(string), "7"},
		{Int64, "7", new(sql.RawBytes), sql.RawBytes("7")},
		{Int64, "7", new(time.Duration), time.Duration(7)},
		{Int64, "7", new(time.Time), refusal("not a timestamp")},
		{PGOID, "7", new(*uint32), new(uint32(7))},
		{Bool, true, new(string), "true"},
		{Float64, 2.0, new(int), 2},
		{Float64, 2.5, new(int), refusal("whole")},
		{Float64, 0.1, new(float32), float32(0.1)},
		{Float64, math.Pi, new(float32), refusal("digits would be lost")},
		{Float64, "-Infinity", new(float64), math.Inf(-1)},
		{Float32, float32(0.1), new(float64), 0.1},
		{Float32, float32(0.1), new(any), float32(0.1)},
		{Numeric, "19.99", new(float64), 19.99},
		{Numeric, "1234567890123456.789", new(float64), refusal("digits would be lost")},
		{Numeric, "18446744073709551615", new(uint64), uint64(math.MaxUint64)},
		{Numeric, "18446744073709551616", new(uint64), refusal("out of range")},
		{PGNumeric, "12.00", new(sql.NullInt16), sql.NullInt16{Int16: 12, Valid: true}},
		{Numeric, "-1.25", new(big.Rat), *rat("-1.25")},
		{Numeric, "1e3", new(*big.Int), big.NewInt(1000)},
		{Numeric, "1.5", new(big.Int), refusal("whole")},
		{PGNumeric, "NaN", new(big.Rat), refusal("not a number")},
		{PGNumeric, "NaN", new(spanner.PGNumeric), spanner.PGNumeric{Numeric: "NaN", Valid: true}},
		{Numeric, "1.5", new(shopspring.Decimal), shopspring.RequireFromString("1.5")},
		{String, "", new(sql.RawBytes), sql.RawBytes{}},
		{String, "a", new(myString), myString("a")},
		{String, "a", new(scanner), scanner{"a"}},
		{String, "12", new(int), 12},
		{String, idText, new(uuid.UUID), id},
		{String, "127.0.0.1", new(netip.Addr), netip.MustParseAddr("127.0.0.1")},
		{Bytes, "/w==", new(string), "\xff"},
		{Bytes, "", new([]byte), []byte{}},
		{Bytes, "AQI=", new(myBytes), myBytes{1, 2}},
		{Bytes, "AQI=", new([2]byte), [2]byte{1, 2}},
		{Bytes, "AQI=", new([3]byte), refusal("lengths differ")},
		{Bytes, "+B1Prn3sEdCnZQCgyR5r9g==", new(uuid.UUID), id},
		{UUID, idText, new(spanner.NullUUID), spanner.NullUUID{UUID: googleuuid.UUID(id), Valid: true}},
		{Date, "2024-02-29", new(any), leapDay},
		{Date, "2024-02-29", new(string), "2024-02-29"},
		{Date, "2024-02-29", new(spanner.NullDate), spanner.NullDate{Date: civil.DateOf(noon), Valid: true}},
		{Timestamp, noonText, new(myTime), myTime(noon)},
		{Timestamp, noonText, new(string), noonText},
		{Timestamp, noonText, new(civil.Date), refusal("time of day")},
		{Interval, "P1DT-1H", new(time.Duration), 23 * time.Hour},
		{Interval, "P1M", new(time.Duration), refusal("no fixed length")},
		{Interval, "P1Y2DT1S", new(spanner.Interval), spanner.Interval{Months: 12, Days: 2, Nanos: big.NewInt(1e9)}},
		{JSON, `[1]`, new(any), []byte("[1]")},
		{JSON, `[1]`, new(json.RawMessage), json.RawMessage("[1]")},
		{JSON, `[1]`, new(myString), myString("[1]")},
		{JSON, `[1]`, new([]int), []int{1}},
		{JSON, `{"ID":1}`, new(singer), singer{ID: 1}},
		{JSON, `{"a":0.5,"n":9007199254740993}`, &map[string]any{"old": 1}, map[string]any{"a": 0.5, "n": json.Number("9007199254740993")}},
		{PGJSONB, `["a"]`, new(spanner.NullJSON), spanner.NullJSON{Value: []any{"a"}, Valid: true}},
		{enumType, "5", new(spannerpb.TypeCode), codeDate},
		{enumType, "5", &spanner.NullProtoEnum{ProtoEnumVal: new(codeBool)}, spanner.NullProtoEnum{ProtoEnumVal: new(codeDate), Valid: true}},
		{messageType, "CAE=", new(spannerpb.StructType), refusal("do not match")},
		{messageType, "CAE=", new(spanner.NullProtoMessage), refusal("must be set")},
		{Int64, "7", new(codec), codec{"7"}},
		{Bool, nil, new(codec), codec{(*bool)(nil)}},

		{Int64, nil, new(int64), refusal("NULL")},
		{String, nil, new(string), refusal("NULL")},
		{Date, nil, new(civil.Date), refusal("NULL")},
		{Int64, nil, new(new(1)), (*int)(nil)},
		{Int64, nil, &sql.Null[uint8]{V: 1, Valid: true}, sql.Null[uint8]{}},
		{Bytes, nil, &[]byte{1}, []byte(nil)},
		{ArrayOf(Int64), nil, &[]int64{1}, []int64(nil)},
		{String, nil, &scanner{1}, scanner{}},

		{ArrayOf(Int64), []any{}, new([]int64), []int64{}},
		{ArrayOf(Int64), []any{"1", nil}, new([]int64), refusal("element 1: the value is NULL")},
		{ArrayOf(Int64), []any{"1", nil}, new([]*int64), []*int64{new(int64(1)), nil}},
		{ArrayOf(Int64), []any{"1", nil}, new([]sql.NullInt64), []sql.NullInt64{{Int64: 1, Valid: true}, {}}},
		{ArrayOf(Int64), []any{"1", nil}, new(any), []any{int64(1), nil}},
		{ArrayOf(Int64), []any{"1"}, new(any), []int64{1}},
		{ArrayOf(Int64), []any{"1"}, new([]uint8), []uint8{1}},
		{ArrayOf(Int64), []any{"1"}, new([1]int), [1]int{1}},
		{ArrayOf(Int64), []any{"1"}, new([2]int), refusal("lengths differ")},
		{ArrayOf(Int64), []any{"1"}, new(int), refusal("do not match")},
		{Int64, "1", new([]int), refusal("do not match")},
		{ArrayOf(Date), []any{"2024-02-29", nil}, new(string), `["2024-02-29",null]`},
		{ArrayOf(Float32), []any{1.5, "Infinity"}, new(myVector), myVector{1.5, float32(math.Inf(1))}},
		{ArrayOf(Float32), []any{1.5}, new([]float64), []float64{1.5}},
		{ArrayOf(UUID), []any{nil}, new([]googleuuid.UUID), refusal("NULL")},
		{ArrayOf(singerType), []any{[]any{"1", "a"}}, new([]*singer), []*singer{{ID: 1, Name: new("a")}}},
		{ArrayOf(singerType), []any{[]any{"1", nil}}, new(any), []any{map[string]any{"SingerId": int64(1), "Name": nil}}},
		{ArrayOf(singerType), []any{[]any{"1", nil}}, new(string), `[{"SingerId":1,"Name":null}]`},
		{singerType, []any{"1", "a"}, new(struct{ Name string }), refusal(`no field for "SingerId"`)},
		{structOf(Field{"", Int64}), []any{"1"}, new(singer), singer{ID: 1}},
		{structOf(Field{"a", Bool}, Field{"a", Bool}), []any{true, false}, new(any), []any{true, false}},

		{futureType, "a", new(string), refusal("UNKNOWN<99>")},
		{ArrayOf(futureType), []any{"a"}, new(any), refusal("does not know")},
		{Int64, true, new(int64), refusal("not of this type")},
		{Int64, "1x", new(string), refusal("not of this type")},
		{Bytes, "!", new([]byte), refusal("not of this type")},
		{Date, "2023-02-29", new(time.Time), refusal("not of this type")},
		{singerType, []any{"1"}, new(singer), refusal("not of this type")},
		{Int64, "1", (*int64)(nil), refusal("nil")},
		{Int64, nil, (*sql.NullInt64)(nil), refusal("nil")},
		{Int64, "1", 1, refusal("not a pointer")},
		{Int64, "1", nil, refusal("not a pointer")},
	} {
		t.Run(fmt.Sprintf("%s into %T", tc.typ, tc.dest), func(t *testing.T) {
			c := cellOf(t, tc.sent)
			err := Scan(driver.ScanContext{}, tc.typ, c, tc.dest)
			clear(c.Data) // The next message reuses the buffer.
			var got any
			if err == nil {
				got = reflect.ValueOf(tc.dest).Elem().Interface()
			}
			expect(t, got, err, tc.want)
		})
	}
}

func TestScanFillsMessages(t *testing.T) {
	var direct spannerpb.Type
	var pointer *spannerpb.Type
	var generic spanner.GenericColumnValue
	held := spanner.NullProtoMessage{ProtoMessageVal: &spannerpb.Type{}}
	for _, dest := range []any{&direct, &pointer, &held, &generic} {
		if err := Scan(driver.ScanContext{}, messageType, cellOf(t, "CAE="), dest); err != nil {
			t.Fatal(err)
		}
	}
	decoded := &spannerpb.Type{}
	if err := generic.Decode(decoded); err != nil {
		t.Fatal(err)
	}
	for i, got := range []proto.Message{&direct, pointer, held.ProtoMessageVal, decoded} {
		if !proto.Equal(got, Bool.Proto()) {
			t.Errorf("destination %d holds %v", i, got)
		}
	}
}

func TestScanAllocatesOnlyWhatTheCallerKeeps(t *testing.T) {
	for _, tc := range []struct {
		typ        *Type
		sent, dest any
		want       float64
	}{
		{Int64, "123456", new(int), 0},
		{Int64, "12345", new(myInt), 0},
		{Int64, "123456", new(sql.Null[int64]), 0},
		{Int64, "123456", new(spanner.NullInt64), 0},
		{Int64, "123456", new(*int64), 1},
		{Float64, 1.5, new(sql.NullFloat64), 0},
		{Timestamp, noonText, new(time.Time), 0},
		{Date, "2024-02-29", new(civil.Date), 0},
		{String, "text", new(string), 1},
		{String, "text", new(myString), 1},
		{String, idText, new(uuid.UUID), 0},
		{Bytes, "YWJjZA==", new([]byte), 1},
		{JSON, "[1]", new(json.RawMessage), 1},
		{ArrayOf(Float32), []any{1, 2, 3}, new([]float32), 1},
	} {
		c := cellOf(t, tc.sent)
		if n := testing.AllocsPerRun(10, func() { _ = Scan(driver.ScanContext{}, tc.typ, c, tc.dest) }); n != tc.want {
			t.Errorf("%s into %T: %v allocations, want %v", tc.typ, tc.dest, n, tc.want)
		}
	}
}

func TestTypesDescribeThemselves(t *testing.T) {
	for _, tc := range []struct {
		typ           *Type
		googleSQL, pg string
		sized, scaled bool
	}{
		{Int64, "INT64", "INT8", false, false},
		{String, "STRING", "VARCHAR", true, false},
		{Numeric, "NUMERIC", "NUMERIC", false, true},
		{PGNumeric, "NUMERIC", "NUMERIC", false, false},
		{ArrayOf(Timestamp), "ARRAY<TIMESTAMP>", "_TIMESTAMPTZ", false, false},
		{messageType, "PROTO<google.spanner.v1.Type>", "PROTO<google.spanner.v1.Type>", true, false},
		{singerType, "STRUCT<SingerId INT64, Name STRING>", "STRUCT<SingerId INT64, Name STRING>", false, false},
	} {
		_, sized := tc.typ.Length()
		_, _, scaled := tc.typ.PrecisionScale()
		got := []any{tc.typ.DatabaseName(dsn.GoogleSQL), tc.typ.DatabaseName(dsn.PostgreSQL), sized, scaled}
		expect(t, got, nil, []any{tc.googleSQL, tc.pg, tc.sized, tc.scaled})

		var p spannerpb.Type
		if err := proto.Unmarshal(tc.typ.Encoded(), &p); err != nil || !TypeOf(&p).Equal(tc.typ) || tc.typ.Equal(nil) || tc.typ.Equal(Bool) {
			t.Errorf("%s is encoded as %v, %v", tc.typ, &p, err)
		}
	}
}
