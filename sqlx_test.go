package spandrel_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/jmoiron/sqlx/types"

	_ "github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/spandreltest"
)

type sqlxPerson struct {
	ID   int
	Name string
	Nick sql.NullString
	Born *time.Time
	Tags []string
	Doc  types.JSONText
}

const sqlxInsert = "INSERT INTO people (id, name, nick, born, tags, doc) VALUES (:id, :name, :nick, :born, :tags, :doc)"

func sqlxPeople(n int) []sqlxPerson {
	people := make([]sqlxPerson, n)
	for i := range people {
		people[i] = sqlxPerson{ID: i, Name: fmt.Sprint("p", i), Doc: types.JSONText("[1]")}
	}
	people[1].Nick = sql.NullString{String: "one", Valid: true}
	people[1].Born, people[1].Tags = new(time.Date(2000, 1, 2, 3, 4, 5, 0, time.UTC)), []string{"a", "b"}
	return people
}

func TestSqlx(t *testing.T) {
	t.Parallel()
	for dialect, ddl := range map[dsn.Dialect]string{
		dsn.GoogleSQL:  "CREATE TABLE people (id INT64, name STRING(MAX), nick STRING(MAX), born TIMESTAMP, tags ARRAY<STRING(MAX)>, doc JSON) PRIMARY KEY (id)",
		dsn.PostgreSQL: "CREATE TABLE people (id bigint PRIMARY KEY, name text, nick text, born timestamptz, tags text[], doc jsonb)",
	} {
		t.Run(fmt.Sprint(dialect), func(t *testing.T) {
			t.Parallel()
			db := sqlx.MustConnect("spandrel", spandreltest.NewDatabase(t, dialect, ddl).DSN())
			defer db.Close()
			people := sqlxPeople(200) // more parameters than one statement may have

			for _, c := range []struct {
				name string
				run  func() (any, error)
				want any
			}{
				{"a batch with a duplicate stores nothing", func() (any, error) {
					if _, err := db.NamedExec(sqlxInsert, append(sqlxPeople(200), people[0])); !errors.Is(err, errmap.ErrDuplicateKey) {
						return nil, fmt.Errorf("the batch returned %w", err)
					}
					var n int
					err := db.Get(&n, "SELECT COUNT(*) FROM people")
					return n, err
				}, 0},
				{"NamedExec stores a batch of structs", func() (any, error) {
					result, err := db.NamedExec(sqlxInsert, people)
					if err != nil {
						return nil, err
					}
					return result.RowsAffected()
				}, int64(200)},
				{"Select fills structs", func() (any, error) {
					var got []sqlxPerson
					err := db.Select(&got, "SELECT * FROM people ORDER BY id")
					return got, err
				}, people},
				{"MapScan gives natural JSON", func() (any, error) {
					row := map[string]any{}
					err := db.QueryRowx("SELECT id, nick, born, tags FROM people WHERE id = ?", 1).MapScan(row)
					text, _ := json.Marshal(row)
					return string(text), err
				}, `{"born":"2000-01-02T03:04:05Z","id":1,"nick":"one","tags":["a","b"]}`},
				{"SliceScan gives plain values", func() (any, error) {
					return db.QueryRowx("SELECT id, name, nick FROM people WHERE id = ?", 2).SliceScan()
				}, []any{int64(2), "p2", nil}},
				{"In and Rebind expand a list", func() (any, error) {
					query, args, err := sqlx.In("SELECT name FROM people WHERE id IN (?) AND name <> ? ORDER BY id", []int{3, 4, 5}, "p4")
					if err != nil {
						return nil, err
					}
					var names []string
					err = db.Select(&names, db.Rebind(query), args...)
					return names, err
				}, []string{"p3", "p5"}},
				{"a transaction takes a batch of maps and a named statement", func() (any, error) {
					tx := db.MustBegin()
					defer tx.Rollback()
					_, err := tx.NamedExec("INSERT INTO people (id, name) VALUES (:id, :name)",
						[]map[string]any{{"id": -1, "name": "x"}, {"id": -2, "name": "y"}})
					if err != nil {
						return nil, err
					}
					stmt, err := tx.PrepareNamed("SELECT name FROM people WHERE id = :id OR id = :id - 1 ORDER BY name")
					if err != nil {
						return nil, err
					}
					var names []string
					err = errors.Join(stmt.Select(&names, sqlxPerson{ID: -1}), tx.Commit())
					return names, err
				}, []string{"x", "y"}},
			} {
				if got, err := c.run(); err != nil || !reflect.DeepEqual(got, c.want) {
					t.Fatalf("%s: got %v and %v, want %v", c.name, got, err, c.want)
				}
			}
		})
	}
}
