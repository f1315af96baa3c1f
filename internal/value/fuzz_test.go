package value

import (
	"database/sql"
	"database/sql/driver"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"uuid"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/wire"
)

func TestEveryDateAgreesWithTheTimePackage(t *testing.T) {
	var text []byte
	for unix := int64(firstSecond); unix <= lastSecond; unix += 3 * secondsPerDay {
		want := time.Unix(unix, 0).UTC()
		text = want.AppendFormat(text[:0], time.RFC3339)
		if got, ok := ParseDate(text[:len(time.DateOnly)]); !ok || !got.Equal(want) {
			t.Fatalf("%s is read as %v, %t", text, got, ok)
		}
	}
}

// FuzzParsers compares the parsers with those of the standard library.
func FuzzParsers(f *testing.F) {
	for _, seed := range []string{
		"-9223372036854775808", "9223372036854775808", "-0.050e+2", ".", noonText, "1900-02-29T00:00:00Z",
		"2000-02-29T23:59:59.5Z", "2024-01-01T00:00:00.Z", "P1Y-2M3DT4H5M-6.5S",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := ParseInt([]byte(text))
		want, err := strconv.ParseInt(text, 10, 64)
		if ok && (err != nil || n != want) || !ok && strconv.FormatInt(want, 10) == text {
			t.Errorf("ParseInt gives %d, %t; strconv %d, %v", n, ok, want, err)
		}
		at, ok := ParseTimestamp([]byte(text))
		wantAt, err := time.Parse(time.RFC3339Nano, text)
		if ok && (err != nil || !at.Equal(wantAt)) || !ok && wantAt.Year() > 0 && wantAt.UTC().Format(time.RFC3339Nano) == text {
			t.Errorf("ParseTimestamp gives %v, %t; time %v, %v", at, ok, wantAt, err)
		}
		if d, err := parseDecimal(text); err == nil && d.digits != "" && max(d.point, -d.point) < 1000 {
			if want := rat(strings.TrimSpace(text)); want == nil || rat(d.String()).Cmp(want) != 0 {
				t.Errorf("parseDecimal gives %s; big %v", d, want)
			}
		}
		if v, err := ParseInterval(text); err == nil && v.Nanos.IsInt64() {
			if again, err := ParseInterval(v.String()); err == nil && again.String() != v.String() {
				t.Errorf("%s is read back as %s", v, again)
			}
		}
	})
}

// FuzzCells gives any bytes to every type and many destinations. None may panic,
// and a column's scan type must take whatever an any takes.
func FuzzCells(f *testing.F) {
	for _, v := range []any{nil, true, 1.5, "1", "NaN", "AQI=", "{}", "P1D", idText, noonText, []any{1.5, nil}, []any{"1", "a"}, []any{[]any{"1", nil}}} {
		f.Add(cellOf(f, v).Append(nil))
	}
	types := []*Type{futureType, messageType, enumType, singerType}
	for _, t := range slices.Concat(types, scalars) {
		types = append(types, t, ArrayOf(t))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var c wire.Cell
		if c.Parse(data) != nil {
			return
		}
		for _, typ := range types {
			for _, dest := range []any{
				new(string), new(int8), new(uint64), new(float32), new(bool), new([]byte), new(time.Time), new(time.Duration),
				new(civil.Date), new(big.Rat), new(uuid.UUID), new(spanner.NullInterval), new(spanner.NullJSON), new(codec),
				new(sql.Null[*singer]), new([]float32), new([]*string), new([]singer), new(map[string]any), new(error),
			} {
				_ = Scan(driver.ScanContext{}, typ, c, dest)
			}
			for _, as := range types {
				_, _ = Raw(typ, c).Append(nil, as)
			}
			v, err := Driver(typ, c)
			if err != nil {
				continue
			}
			if err := Scan(driver.ScanContext{}, typ, c, reflect.New(typ.ScanType()).Interface()); err != nil {
				t.Errorf("the scan type refuses %#v: %v", v, err)
			}
			if a, err := Bind(v, dsn.GoogleSQL); err == nil {
				_, _ = a.Append(nil, typ)
			}
		}
	})
}
