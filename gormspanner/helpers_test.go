package gormspanner_test

import (
	"reflect"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/gormspanner"
	"github.com/spandrel/spandrel/spandreltest"
)

// A database is GORM on a fresh database, behind a proxy.
type database struct {
	*gorm.DB
	proxy    *spandreltest.Proxy
	postgres bool
}

func (db database) pick(googleSQL, postgreSQL string) string {
	if db.postgres {
		return postgreSQL
	}
	return googleSQL
}

// inBothDialects runs a test twice, with tables for the models.
func inBothDialects(t *testing.T, test func(*testing.T, database), models ...any) {
	t.Helper()
	for name, dialect := range map[string]dsn.Dialect{"GoogleSQL": dsn.GoogleSQL, "PostgreSQL": dsn.PostgreSQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := spandreltest.NewProxy(t, spandreltest.NewDatabase(t, dialect))
			db, err := gorm.Open(gormspanner.Open(proxy.DSN()), &gorm.Config{Logger: logger.Discard, TranslateError: true})
			noError(t, err)
			pool, err := db.DB()
			noError(t, err)
			t.Cleanup(func() { noError(t, pool.Close()) })
			// Nothing may hold one connection and wait for another.
			pool.SetMaxOpenConns(1)
			noError(t, db.AutoMigrate(models...))
			proxy.ResetCalls()
			test(t, database{db, proxy, dialect == dsn.PostgreSQL})
		})
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ok fails the test on an error, and returns the number of rows affected.
func ok(t *testing.T, result *gorm.DB) int64 {
	t.Helper()
	noError(t, result.Error)
	return result.RowsAffected
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func count(t *testing.T, query *gorm.DB) int {
	t.Helper()
	var n int64
	ok(t, query.Count(&n))
	return int(n)
}

func pluck[T any](t *testing.T, query *gorm.DB, column string) []T {
	t.Helper()
	values := []T{}
	ok(t, query.Order(column).Pluck(column, &values))
	return values
}
