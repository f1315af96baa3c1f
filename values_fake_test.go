package spandrel_test

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"errors"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"uuid"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	googleuuid "github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

// valuesEcho returns a database that answers a query on t with its parameter,
// and refuses that parameter unless it has the given type.
func valuesEcho(t *testing.T, d dsn.Dialect, typeName string) *sql.DB {
	server := fake.New(t, fake.Dialect(d))
	db := connect(t, server.DSN())
	check(t, db.PingContext(t.Context()))
	metadata := fake.Rows([]string{"p1 " + typeName}).Metadata
	metadata.UndeclaredParameters = metadata.RowType
	server.Handle("ExecuteSql", fake.Reply(&spannerpb.ResultSet{Metadata: metadata}))
	server.Handle("ExecuteStreamingSql", func(c *fake.Call) error {
		if !strings.Contains(c.SQL(), "FROM t") {
			return fake.Default(c)
		}
		request := c.Request.(*spannerpb.ExecuteSqlRequest)
		if declared := request.ParamTypes["p1"]; declared != nil && !proto.Equal(declared, metadata.RowType.Fields[0].Type) {
			return fake.Error(codes.InvalidArgument, "No matching signature for operator =")
		}
		return c.Send(&spannerpb.PartialResultSet{Metadata: metadata, Values: []*structpb.Value{request.Params.Fields["p1"]}})
	})
	return db
}

const valuesEchoQuery = "SELECT c FROM t WHERE c = ?"

// valuesComesBack expects v to go out as the given text and to scan back into its own type.
func valuesComesBack(t *testing.T, db *sql.DB, v, text any) {
	t.Helper()
	got := reflect.New(reflect.TypeOf(v))
	check(t, db.QueryRowContext(t.Context(), valuesEchoQuery, v).Scan(got.Interface()))
	if !reflect.DeepEqual(got.Elem().Interface(), v) {
		t.Errorf("%#v came back as %#v", v, got.Elem().Interface())
	}
	valuesEqual(t, "as any", valuesGet[any](t, db, valuesEchoQuery, v), text)
}

func TestUUIDsComeBackAsTheyWentIn(t *testing.T) {
	valuesEachDialect(t, func(t *testing.T, d dsn.Dialect) {
		one := valuesEcho(t, d, "UUID")
		many := valuesEcho(t, d, "ARRAY<UUID>")
		ids, r := []uuid.UUID{{}, uuid.UUID(bytes.Repeat([]byte{0xff}, 16))}, rand.New(rand.NewPCG(5, 0))
		for range 10 {
			ids = append(ids, uuid.UUID(valuesNoise(r, 16)))
		}
		for _, id := range ids {
			text := googleuuid.UUID(id).String()
			for _, v := range []any{id, googleuuid.UUID(id), [16]byte(id), text, &id, spanner.NullUUID{UUID: googleuuid.UUID(id), Valid: true}} {
				valuesComesBack(t, one, v, text)
			}
			valuesComesBack(t, many, []uuid.UUID{id}, []string{text})
			valuesComesBack(t, many, []*googleuuid.UUID{nil, new(googleuuid.UUID(id))}, []any{nil, text})
		}
		valuesComesBack(t, one, googleuuid.NullUUID{}, nil)
		valuesComesBack(t, many, []uuid.UUID{}, []string{})
	})
}

func TestIntervalsComeBackAsTheyWentIn(t *testing.T) {
	valuesEachDialect(t, func(t *testing.T, d dsn.Dialect) {
		one := valuesEcho(t, d, "INTERVAL")
		many := valuesEcho(t, d, "ARRAY<INTERVAL>")
		valuesComesBack(t, one, -90*time.Minute, "PT-1H-30M")
		valuesComesBack(t, one, time.Duration(0), "P0Y")
		valuesComesBack(t, one, spanner.NullInterval{}, nil)
		valuesComesBack(t, many, []time.Duration{1}, []string{"PT0.000000001S"})

		// Spanner's range is 10,000 years in each of the three parts.
		const months, days = 120_000, 3_660_000
		nanos := new(big.Int).Mul(big.NewInt(days), big.NewInt(int64(24*time.Hour)))
		intervals := []spanner.Interval{{Months: months, Days: days, Nanos: nanos}, {Months: -months, Days: -days, Nanos: new(big.Int).Neg(nanos)}}
		for r := rand.New(rand.NewPCG(5, 0)); len(intervals) < 50; {
			intervals = append(intervals, spanner.Interval{
				Months: r.Int32N(2*months) - months, Days: r.Int32N(2*days) - days, Nanos: big.NewInt(int64(r.Uint64()) >> r.IntN(64)),
			})
		}
		for _, want := range intervals {
			got := valuesGet[spanner.Interval](t, one, valuesEchoQuery, want)
			if got.Months != want.Months || got.Days != want.Days || got.Nanos.Cmp(want.Nanos) != 0 {
				t.Errorf("%v came back as %v", want, got)
			}
		}
	})
}

func TestATypeFromANewerSpannerFailsOnlyItsOwnScan(t *testing.T) {
	server := fake.New(t)
	set := fake.Rows([]string{"id INT64", "shape STRING"}, []any{1, "POINT(0 0)"})
	set.Metadata.RowType.Fields[1].Type.Code = 99
	server.Result("SELECT * FROM t", set)
	db := connect(t, server.DSN())
	var id int
	var raw spanner.GenericColumnValue
	check(t, db.QueryRowContext(t.Context(), "SELECT * FROM t").Scan(&id, &raw))
	valuesEqual(t, "the row", []any{id, raw.Value.GetStringValue()}, []any{1, "POINT(0 0)"})
	err := db.QueryRowContext(t.Context(), "SELECT * FROM t").Scan(&id, new(any))
	if !errors.Is(err, errmap.ErrConversion) || !strings.Contains(err.Error(), "shape") {
		t.Errorf("got %v; want a conversion error that names the column", err)
	}
}

func TestACellOfTenMiBMayBeSplitAnywhere(t *testing.T) {
	const size = 10 << 20
	data := valuesNoise(rand.New(rand.NewPCG(5, 0)), size)
	encoded, text := base64.StdEncoding.EncodeToString(data), strings.Repeat("aé日\U0001f600", size/10)
	cut := func(s string, at ...int) (pieces []any) {
		from := 0
		for _, to := range append(at, len(s)) {
			pieces, from = append(pieces, s[from:to]), to
		}
		return pieces
	}
	vector := make([]float64, size/8)
	numbers := make([]any, len(vector))
	for i := range vector {
		vector[i], numbers[i] = float64(i), float64(i)
	}
	n, half := len(encoded), text[:size/2]
	for _, tc := range []struct {
		name, typeName string
		pieces         []any
		want           any
	}{
		{"at each place in a base64 group and its padding", "BYTES", cut(encoded, 0, 1, 6, 11, 16, 16, 1<<20, n-2, n-1, n), data},
		{"after characters of each width", "STRING", cut(text, 0, 1, 3, 6, 10, 10, size/2, size-4, size), text},
		{"inside, between and around elements", "ARRAY<STRING>",
			[]any{[]any{}, []any{half[:10]}, []any{half[10:]}, []any{"", ""}, []any{half, nil}, []any{nil, ""}, []any{"", "z"}, []any{}},
			[]any{half, half, nil, nil, "", "z"}},
		{"inside an element of bytes", "ARRAY<BYTES>", []any{[]any{"AA==", encoded[:5]}, []any{encoded[5 : n-1]}, []any{"=", "AA=="}}, [][]byte{{0}, data, {0}}},
		{"between numbers", "ARRAY<FLOAT64>", []any{numbers[:1], numbers[1:1000], numbers[1000:]}, vector},
	} {
		t.Run(tc.name, func(t *testing.T) {
			server := fake.New(t, fake.NoRecording())
			db := connect(t, server.DSN())
			// The next row starts in the message that ends the cell.
			messages := []proto.Message{&spannerpb.PartialResultSet{Metadata: fake.Rows([]string{"c " + tc.typeName}).Metadata}}
			for i, piece := range tc.pieces {
				m := &spannerpb.PartialResultSet{Values: fake.Rows(nil, []any{piece}).Rows[0].Values, ChunkedValue: i < len(tc.pieces)-1}
				if i%2 == 0 {
					m.ResumeToken = []byte{byte(i)}
				}
				if messages = append(messages, m); !m.ChunkedValue {
					m.Values = append(m.Values, structpb.NewNullValue())
				}
			}
			valuesGet[int](t, db, "SELECT 1")
			server.Next("ExecuteStreamingSql", fake.Reply(messages...))
			rows, err := db.QueryContext(t.Context(), "SELECT c FROM t")
			check(t, err)
			defer rows.Close()
			var got []any
			for rows.Next() {
				got = append(got, nil)
				check(t, rows.Scan(&got[len(got)-1]))
			}
			if check(t, rows.Err()); !reflect.DeepEqual(got, []any{tc.want, nil}) {
				t.Errorf("the %d rows are not the cell and a NULL", len(got))
			}
		})
	}
}
