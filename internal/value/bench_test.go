package value

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/civil"

	"github.com/spandrel/spandrel/dsn"
)

func BenchmarkScan(b *testing.B) {
	for _, bc := range []struct {
		typ        *Type
		sent, dest any
	}{
		{Int64, "1234567890", new(int64)},
		{Int64, "12345", new(myInt)},
		{Float64, 1.5, new(float64)},
		{String, "a string of usual length", new(string)},
		{String, "a string of usual length", new(any)},
		{Timestamp, noonText, new(time.Time)},
		{Date, "2024-02-29", new(civil.Date)},
		{Numeric, "12345.67", new(float64)},
		{Bytes, make([]byte, 32), new([]byte)},
		{Bytes, make([]byte, 2<<20), new([]byte)},
		{ArrayOf(Float32), slices.Repeat([]any{0.5}, 768), new([]float32)},
		{ArrayOf(Float32), slices.Repeat([]any{float32(0.1)}, 768), new([]float64)},
		{ArrayOf(Int64), slices.Repeat([]any{"123456"}, 1000), new([]int64)},
	} {
		c := cellOf(b, bc.sent)
		b.Run(fmt.Sprintf("%s of %d bytes into %T", bc.typ, len(c.Data), bc.dest), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := Scan(driver.ScanContext{}, bc.typ, c, bc.dest); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkBindAndAppend(b *testing.B) {
	for _, v := range []any{
		1234567890, "a string of usual length", 1.5, noon, new(1), myString("named"), id,
		make([]byte, 2<<20), make([]float32, 768), make([]int, 10000), make([]time.Time, 1000),
	} {
		b.Run(fmt.Sprintf("%T", v), func(b *testing.B) {
			b.ReportAllocs()
			var buf []byte
			for b.Loop() {
				a, err := Bind(v, dsn.GoogleSQL)
				if err == nil {
					buf, err = a.Append(buf[:0], nil)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
