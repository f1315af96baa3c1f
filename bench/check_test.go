package bench

import (
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
	"reflect"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
)

// A digest depends on every value that is added, and on their order.
type digest struct {
	sum uint64
	// thorough looks at all of a long value, instead of its length and its ends.
	thorough bool
}

func (d *digest) mix(x uint64) { d.sum = (d.sum^x)*0x100000001b3 + 1 }

// sample returns the step between the elements that count, of n.
func (d *digest) sample(n int) int {
	if d.mix(uint64(n)); d.thorough || n < 2 {
		return 1
	}
	return n - 1
}

func addText[T string | []byte](d *digest, text T) {
	if d.mix(uint64(len(text))); d.thorough {
		d.mix(uint64(crc32.ChecksumIEEE([]byte(text))))
	} else if len(text) > 0 {
		d.mix(uint64(text[0])<<8 | uint64(text[len(text)-1]))
	}
}

func addList[T any](d *digest, elements []T) {
	for i, step := 0, d.sample(len(elements)); i < len(elements); i += step {
		d.add(&elements[i])
	}
}

// add takes a pointer that a value was scanned into.
func (d *digest) add(pointer any) {
	switch p := pointer.(type) {
	case *int64:
		d.mix(uint64(*p))
	case *string:
		addText(d, *p)
	case *[]byte:
		addText(d, *p)
	case *float64:
		d.mix(math.Float64bits(*p))
	case *float32:
		d.mix(uint64(math.Float32bits(*p)))
	case *bool:
		d.addBool(*p)
	case *time.Time:
		d.mix(uint64(p.UnixNano()))
	case *sql.NullString:
		if !p.Valid {
			d.mix(math.MaxUint64)
			return
		}
		addText(d, p.String)
	case *civil.Date:
		d.mix(uint64(p.Year<<16 | int(p.Month)<<8 | p.Day))
	case *big.Rat:
		d.mix(p.Num().Uint64()<<8 ^ p.Denom().Uint64())
	case *spanner.NullJSON:
		if d.addBool(p.Valid); d.thorough {
			addText(d, p.String())
		}
	case *[]int64:
		addList(d, *p)
	case *[]string:
		addList(d, *p)
	case *[]float64:
		addList(d, *p)
	case *[]float32:
		addList(d, *p)
	case *[]time.Time:
		addList(d, *p)
	case *any:
		d.addValue(*p)
	default:
		panic(fmt.Sprintf("no digest for %T", pointer))
	}
}

// addValue agrees with add on the mixed columns, and allocates nothing.
func (d *digest) addValue(value any) {
	switch v := value.(type) {
	case int64:
		d.mix(uint64(v))
	case string:
		addText(d, v)
	case []byte:
		addText(d, v)
	case float64:
		d.mix(math.Float64bits(v))
	case bool:
		d.addBool(v)
	case time.Time:
		d.mix(uint64(v.UnixNano()))
	case nil:
		d.mix(math.MaxUint64)
	}
}

func (d *digest) addBool(b bool) {
	if b {
		d.mix(1)
	} else {
		d.mix(0)
	}
}

// A reader scans one source and checks it. It belongs to one caller.
type reader struct {
	source
	// SQL selects the whole source.
	SQL  string
	dest []any
	// quick and thorough are the digests of one period.
	quick, thorough uint64

	got  digest
	read int
	bad  bool
}

// digests holds the two digests of each source, as a [2]uint64.
var digests sync.Map

func newReader(shape string, rows int) *reader {
	s, err := parseSource(sourceName(shape, rows))
	if err != nil {
		panic(err)
	}
	r := &reader{source: s, SQL: s.query()}
	for _, c := range s.columns {
		r.dest = append(r.dest, reflect.New(reflect.TypeOf(c.value(0))).Interface())
	}
	want, ok := digests.Load(s.name)
	if !ok {
		quick, thorough := digest{}, digest{thorough: true}
		for row := range min(rows, period) {
			for i, c := range s.columns {
				reflect.ValueOf(r.dest[i]).Elem().Set(reflect.ValueOf(c.value(row)))
				quick.add(r.dest[i])
				thorough.add(r.dest[i])
			}
		}
		want = [2]uint64{quick.sum, thorough.sum}
		digests.Store(s.name, want)
	}
	r.quick, r.thorough = want.([2]uint64)[0], want.([2]uint64)[1]
	return r
}

func (r *reader) begin(thorough bool) { r.got, r.read, r.bad = digest{thorough: thorough}, 0, false }

// took records a row, given pointers to its values.
func (r *reader) took(row ...any) {
	for _, pointer := range row {
		r.got.add(pointer)
	}
	if r.read++; r.read%period == 0 || r.read == r.rows {
		want := r.quick
		if r.got.thorough {
			want = r.thorough
		}
		r.bad, r.got.sum = r.bad || r.got.sum != want, 0
	}
}

// end returns err, or else says whether the rows were right.
func (r *reader) end(err error) error {
	switch {
	case err != nil:
		return err
	case r.read != r.rows:
		return fmt.Errorf("%s gave %d rows", r.name, r.read)
	case r.bad:
		return fmt.Errorf("%s gave wrong values", r.name)
	}
	return nil
}

// A cursor is sql.Rows or pgx.Rows.
type cursor interface {
	Next() bool
	Scan(dest ...any) error
	Err() error
}

// drain reads up to limit rows.
func (r *reader) drain(rows cursor, limit int) error {
	for ; limit > 0 && rows.Next(); limit-- {
		if err := rows.Scan(r.dest...); err != nil {
			return err
		}
		r.took(r.dest...)
	}
	return rows.Err()
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// scan runs a query of the reader's source, as a program would for its size.
func (r *reader) scan(ctx context.Context, db querier, thorough bool, query string, args ...any) error {
	if r.begin(thorough); r.rows == 1 {
		err := db.QueryRowContext(ctx, query, args...).Scan(r.dest...)
		r.took(r.dest...)
		return r.end(err)
	}
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return r.end(r.drain(rows, math.MaxInt))
}

func TestAReaderRefusesWrongRows(t *testing.T) {
	for _, test := range []struct {
		name string
		rows []int
		ok   bool
	}{
		{"the right rows pass", []int{0, 1, 2}, true},
		{"a row is missing", []int{0, 1}, false},
		{"a row is repeated", []int{0, 1, 1}, false},
		{"a row is added", []int{0, 1, 2, 3}, false},
		{"rows are swapped", []int{0, 2, 1}, false},
	} {
		for _, c := range typed {
			r := newReader(c.name, 3)
			r.begin(true)
			for _, row := range test.rows {
				reflect.ValueOf(r.dest[0]).Elem().Set(reflect.ValueOf(c.value(row)))
				r.took(r.dest...)
			}
			// Rows 1 and 2 have the same BOOL.
			if err := r.end(nil); (err == nil) != test.ok && c.spannerType != "BOOL" {
				t.Errorf("%s, in a column of %s: got %v", test.name, c.spannerType, err)
			}
		}
	}
}
