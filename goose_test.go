package spandrel_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pressly/goose/v3"

	_ "github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

// gooseUp is the set-up that the manual gives.
func gooseUp(ctx context.Context, db *sql.DB, files fs.FS) (*goose.Provider, error) {
	migrations, err := gooseWithoutMarks(files)
	if err != nil {
		return nil, err
	}
	provider, err := goose.NewProvider(goose.DialectSpanner, db, migrations, goose.WithIsolateDDL(true))
	if err != nil {
		return nil, err
	}
	_, err = provider.Up(ctx)
	return provider, err
}

// goose would create this table in GoogleSQL. Its other statements suit both dialects.
const gooseVersionTable = `
CREATE TABLE goose_db_version (
  version_id bigint PRIMARY KEY, is_applied boolean NOT NULL, tstamp timestamptz DEFAULT CURRENT_TIMESTAMP);
INSERT INTO goose_db_version (version_id, is_applied) VALUES (0, true)`

// gooseWithoutMarks drops byte-order marks, which goose cannot parse.
func gooseWithoutMarks(files fs.FS) (fs.FS, error) {
	clean := fstest.MapFS{}
	entries, err := fs.ReadDir(files, ".")
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		text, err := fs.ReadFile(files, entry.Name())
		if err != nil {
			return nil, err
		}
		clean[entry.Name()] = &fstest.MapFile{Data: bytes.TrimPrefix(text, []byte("\uFEFF"))}
	}
	return clean, err
}

func TestGoose(t *testing.T) {
	t.Parallel()
	for dialect, table := range map[dsn.Dialect]string{
		dsn.GoogleSQL:  "CREATE TABLE %s (k INT64, -- the key; no more\n v STRING(MAX)) PRIMARY KEY (k);\n",
		dsn.PostgreSQL: "CREATE TABLE %s (k bigint PRIMARY KEY, -- the key; no more\n v text);\n",
	} {
		t.Run(fmt.Sprint(dialect), func(t *testing.T) {
			t.Parallel()
			proxy := spandreltest.NewProxy(t, spandreltest.NewDatabase(t, dialect))
			db, err := sql.Open("spandrel", proxy.DSN())
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			if dialect == dsn.PostgreSQL {
				if _, err := db.Exec(gooseVersionTable); err != nil {
					t.Fatal(err)
				}
			}

			indexes := func(prefix string, n int) (ddl string) {
				for i := range n {
					ddl += fmt.Sprintf("/* index; %d */ CREATE INDEX %s%d ON %[2]s (v);\n", i, prefix, i)
				}
				return ddl
			}
			const up, begin, end = "-- +goose Up\n", "-- +goose StatementBegin\n", "-- +goose StatementEnd\n"
			files := fstest.MapFS{}
			var provider *goose.Provider
			for i, c := range []struct {
				name, file string
				operations int
				// query counts what the file made.
				query string
				want  int
			}{
				{"each statement is an operation", up + fmt.Sprintf(table, "a") + indexes("a", 2), 3, "indexes WHERE table_name = 'a'", 3},
				{"100 statements in a block are one", up + begin + fmt.Sprintf(table, "b") + indexes("b", 99) + end,
					1, "indexes WHERE table_name = 'b'", 100},
				{"statements in a batch are one", up + "START BATCH DDL;\n" + fmt.Sprintf(table, "c") + indexes("c", 2) + "RUN BATCH;\n",
					1, "indexes WHERE table_name = 'c'", 3},
				{"a byte-order mark and CRLF change nothing",
					"\uFEFF" + strings.ReplaceAll(up+begin+fmt.Sprintf(table, "d")+indexes("d", 2)+"-- done\n"+end, "\n", "\r\n"),
					1, "indexes WHERE table_name = 'd'", 3},
				{"rows follow their table", up + begin + fmt.Sprintf(table, "e") + "INSERT INTO e (k, v) VALUES (1, 'x');\n" + end +
					"-- +goose Down\nDROP TABLE e;\n", 1, "tables WHERE table_name = 'e'", 1},
			} {
				files[fmt.Sprintf("%d_step.sql", i+1)] = &fstest.MapFile{Data: []byte(c.file)}
				proxy.ResetCalls()
				if provider, err = gooseUp(t.Context(), db, files); err != nil {
					t.Fatalf("%s: %v", c.name, err)
				}
				operations := 0
				for _, call := range proxy.Calls("UpdateDatabaseDdl") {
					if !strings.Contains(fmt.Sprint(call.Request), goose.DefaultTablename) {
						operations++
					}
				}
				var got int
				err = db.QueryRow("SELECT COUNT(*) FROM information_schema." + c.query).Scan(&got)
				if err != nil || got != c.want || operations != c.operations {
					t.Errorf("%s: %d operations made %d objects (%v), want %d and %d", c.name, operations, got, err, c.operations, c.want)
				}
			}

			var v string
			if err := db.QueryRow("SELECT v FROM e").Scan(&v); err != nil || v != "x" {
				t.Errorf("the migrated row has %q (%v)", v, err)
			}
			if _, err := provider.Down(t.Context()); err != nil {
				t.Fatal(err)
			}
			if version, err := provider.GetDBVersion(t.Context()); err != nil || version != 4 {
				t.Errorf("the version after one step down is %d (%v), want 4", version, err)
			}
			files["6_step.go"] = &fstest.MapFile{Data: []byte("package migrations")}
			if _, err := gooseUp(t.Context(), db, files); err == nil {
				t.Error("a Go migration that nobody registered was passed over")
			}
		})
	}
}
