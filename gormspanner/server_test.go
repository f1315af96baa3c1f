package gormspanner_test

import (
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/gormspanner"
	"github.com/spandrel/spandrel/internal/fake"
)

// The emulator has neither clause, so a scripted server stands in.
func TestServerWithOnConflictAndForUpdate(t *testing.T) {
	t.Parallel()
	const (
		upsert = "INSERT INTO `languages` (`code`,`name`) VALUES (@p1,@p2),(@p3,@p4) ON CONFLICT (`code`) DO UPDATE SET `name`=`excluded`.`name`"
		query  = "SELECT `name` FROM `languages` FOR UPDATE"
	)
	server := fake.New(t)
	server.Result(upsert, fake.Count(2))
	server.Result(query, fake.Rows([]string{"name STRING"}, []any{"English"}))
	db, err := gorm.Open(gormspanner.Open(server.DSN()))
	noError(t, err)
	pool, err := db.DB()
	noError(t, err)
	defer pool.Close()

	before := len(fake.Requests[*spannerpb.ExecuteSqlRequest](server))
	noError(t, db.Transaction(func(tx *gorm.DB) error {
		equal(t, "rows affected", ok(t, tx.Save([]Language{{"en", "English"}, {"fr", "French"}})), 2)
		return tx.Clauses(clause.Locking{Strength: "UPDATE"}).Select("name").Find(&[]Language{}).Error
	}))
	var sent []string
	for _, request := range fake.Requests[*spannerpb.ExecuteSqlRequest](server)[before:] {
		sent = append(sent, request.GetSql())
	}
	equal(t, "statements", sent, []string{upsert, query})
}
