// Sqlx inserts a batch of structs and reads some of them back.
//
// It starts an emulator, unless it is given the DSN of a database:
//
//	go run ./examples/sqlx [DSN]
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/jmoiron/sqlx"

	_ "github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/spandreltest"
)

type track struct {
	ID    int64    `db:"id"`
	Title string   `db:"title"`
	Tags  []string `db:"tags"`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, os.Args[1:])
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, args []string) (err error) {
	if len(args) == 0 {
		emulator, err := spandreltest.StartEmulator(ctx)
		if err != nil {
			return err
		}
		defer emulator.Close()
		args = []string{emulator.Addr + "/projects/demo/instances/demo/databases/tracks?auto_config_emulator=true"}
	}
	db, err := sqlx.ConnectContext(ctx, "spandrel", args[0])
	if err != nil {
		return err
	}
	defer db.Close()

	var dialect string
	if err := db.GetContext(ctx, &dialect, "SHOW database_dialect"); err != nil {
		return err
	}
	ddl := "CREATE TABLE example_tracks (id INT64, title STRING(MAX), tags ARRAY<STRING(MAX)>) PRIMARY KEY (id)"
	if dialect == "POSTGRESQL" {
		ddl = "CREATE TABLE example_tracks (id bigint PRIMARY KEY, title text, tags text[])"
	}
	if _, err := db.ExecContext(ctx, ddl); err != nil {
		return err
	}
	defer func() {
		_, dropped := db.ExecContext(context.WithoutCancel(ctx), "DROP TABLE example_tracks")
		err = errors.Join(err, dropped)
	}()

	tracks, err := storeAndFind(ctx, db)
	for _, t := range tracks {
		fmt.Fprintln(out, t.ID, t.Title, t.Tags)
	}
	return err
}

func storeAndFind(ctx context.Context, db *sqlx.DB) (found []track, err error) {
	tracks := []track{{1, "Arch", []string{"live"}}, {2, "Beam", nil}, {3, "Vault", []string{"demo", "mono"}}}
	_, err = db.NamedExecContext(ctx, "INSERT INTO example_tracks (id, title, tags) VALUES (:id, :title, :tags)", tracks)
	if err != nil {
		return nil, err
	}
	query, args, err := sqlx.In("SELECT * FROM example_tracks WHERE id IN (?) ORDER BY id", []int{1, 3})
	if err != nil {
		return nil, err
	}
	err = db.SelectContext(ctx, &found, db.Rebind(query), args...)
	return found, err
}
