package gormspanner

import (
	"cmp"
	"context"
	"math/bits"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/spandrel/spandrel/internal/sqltext"
)

// inKeyOrder wraps the query callback, and sorts the models of a query that
// asked for no order. Programs come to rely on the order in which other
// databases return rows, above all for preloaded associations. Any order is
// right for such a query, and sorting here leaves its plan alone.
func (d *dialector) inKeyOrder(query func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		stmt := db.Statement
		raw := stmt.SQL.Len() > 0
		query(db)
		rows := stmt.ReflectValue
		if raw || db.Error != nil || db.RowsAffected < 2 || stmt.Schema == nil || rows.Kind() != reflect.Slice {
			return
		}
		model := rows.Type().Elem()
		if model.Kind() == reflect.Pointer {
			model = model.Elem()
		}
		if model == stmt.Schema.ModelType && !d.hasOrder(stmt.SQL.String()) {
			sortByKey(stmt.Context, rows, stmt.Schema.PrimaryFields)
		}
	}
}

// hasOrder looks through the whole text, since a caller can put an order in any
// clause or subquery. The word is reserved, so it means nothing else.
func (d *dialector) hasOrder(query string) bool {
	for t := range sqltext.Tokens(query, d.dialect) {
		if t.Is("ORDER") {
			return true
		}
	}
	return false
}

// A rank is what one key column of a row sorts by.
type rank struct {
	number int64
	text   string
}

func rankOf(ctx context.Context, field *schema.Field, row reflect.Value) rank {
	value, _ := field.ValueOf(ctx, row)
	var n int64
	switch v := reflect.Indirect(reflect.ValueOf(value)); {
	case v.Kind() == reflect.String:
		return rank{text: v.String()}
	case v.CanInt():
		n = v.Int()
	case v.CanUint():
		n = int64(v.Uint()) //nolint:gosec // it came from an INT64
	}
	// A generated key is a small counter with its 63 bits reversed.
	if field.AutoIncrement && n > 0 {
		n = min(n, int64(bits.Reverse64(uint64(n))>>1))
	}
	return rank{number: n}
}

func sortByKey(ctx context.Context, rows reflect.Value, key []*schema.Field) {
	n := len(key)
	ranks, order := make([]rank, 0, n*rows.Len()), make([]int, rows.Len())
	for i := range order {
		order[i] = i
		for _, field := range key {
			ranks = append(ranks, rankOf(ctx, field, rows.Index(i)))
		}
	}
	slices.SortFunc(order, func(i, j int) int {
		return cmp.Or(slices.CompareFunc(ranks[i*n:][:n], ranks[j*n:][:n], func(a, b rank) int {
			return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
		}), cmp.Compare(i, j))
	})
	if slices.IsSorted(order) {
		return
	}
	unsorted := reflect.MakeSlice(rows.Type(), len(order), len(order))
	reflect.Copy(unsorted, rows)
	for to, from := range order {
		rows.Index(to).Set(unsorted.Index(from))
	}
}
