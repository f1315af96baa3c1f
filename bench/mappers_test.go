package bench

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/gormspanner"
)

func mappers() []workload {
	return []workload{
		{name: "sqlx: a page of # structs", sizes: []int{100, 1000}, sql: sqlxSelect, target: 2},
		{name: "sqlx: a batch insert of # structs", sizes: []int{30, 300}, writes: 1, sql: sqlxInsert},
		{name: "GORM: one struct", sql: gormFind},
		{name: "GORM: a page of # structs", sizes: []int{100, 1000}, sql: gormFind},
		{name: "GORM: a batch insert of # structs", sizes: []int{300, 3000}, writes: 1, sql: gormCreate},
	}
}

// A customer is a row of the mixed columns.
type customer struct {
	ID      int64
	Name    string
	Score   float64
	Active  bool
	Created time.Time
	Token   []byte
	Visits  int64
	Note    sql.NullString
}

func (r *reader) checkPage(page []customer, thorough bool, err error) error {
	r.begin(thorough)
	for i := range page {
		c := &page[i]
		r.took(&c.ID, &c.Name, &c.Score, &c.Active, &c.Created, &c.Token, &c.Visits, &c.Note)
	}
	return r.end(err)
}

type eventRow struct {
	ID    int64 `gorm:"primaryKey;autoIncrement:false"`
	Name  string
	Score float64
}

func eventRows(n int) []eventRow {
	return list(n, func(row int) eventRow { return eventRow{key(row), person(row), score(row)} })
}

func sqlxSelect(db *handle, rows int) op {
	x, r := sqlx.NewDb(db.DB, db.driver), newReader("mixed", rows)
	query := r.SQL + byKey
	return func(ctx context.Context, thorough bool) error {
		var page []customer
		err := x.SelectContext(ctx, &page, query, key(0))
		return r.checkPage(page, thorough, err)
	}
}

func sqlxInsert(db *handle, n int) op {
	x, rows := sqlx.NewDb(db.DB, db.driver), eventRows(n)
	return func(ctx context.Context, _ bool) error {
		return changed(n)(x.NamedExecContext(ctx, "INSERT INTO "+events+" (id, name, score) VALUES (:id, :name, :score)", rows))
	}
}

// openGORM puts gormspanner's dialector over either driver, so only the driver differs.
func openGORM(db *handle) *gorm.DB {
	g, err := gorm.Open(gormspanner.New(gormspanner.Config{Conn: db.DB, Dialect: dsn.GoogleSQL}), &gorm.Config{Logger: logger.Discard})
	must(db.t, err)
	return g
}

func gormFind(db *handle, rows int) op {
	g, r := openGORM(db), newReader("mixed", rows)
	return func(ctx context.Context, thorough bool) error {
		var page []customer
		err := g.WithContext(ctx).Table(r.name).Where("id >= ?", key(0)).Find(&page).Error
		return r.checkPage(page, thorough, err)
	}
}

func gormCreate(db *handle, n int) op {
	const batch = 300 // Spanner takes 950 parameters, and go-sql-spanner does not split
	g, rows := openGORM(db), eventRows(n)
	return func(ctx context.Context, _ bool) error {
		result := g.WithContext(ctx).Table(events).CreateInBatches(rows, batch)
		if result.Error == nil && result.RowsAffected != int64(n) {
			return fmt.Errorf("GORM created %d rows of %d", result.RowsAffected, n)
		}
		return result.Error
	}
}
