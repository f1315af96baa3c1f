// Gorm migrates two models, stores a singer with her albums, upserts, undoes a
// nested transaction, and prints the result.
//
// It starts an emulator, unless it is given the DSN of a database:
//
//	go run ./examples/gorm [DSN]
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"github.com/spandrel/spandrel/gormspanner"
	"github.com/spandrel/spandrel/spandreltest"
)

// An ExampleSinger has a generated id and a unique name.
type ExampleSinger struct {
	gorm.Model
	Name   string `gorm:"type:varchar(100);uniqueIndex"`
	Plays  int
	Albums []ExampleAlbum `gorm:"constraint:OnDelete:CASCADE"`
}

// An ExampleAlbum belongs to a singer.
type ExampleAlbum struct {
	ID              uint
	ExampleSingerID uint
	Title           string
	Genres          gormspanner.Array[string]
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
		args = []string{emulator.Addr + "/projects/demo/instances/demo/databases/music?auto_config_emulator=true"}
	}
	db, err := gorm.Open(gormspanner.Open(args[0]), &gorm.Config{TranslateError: true, Logger: logger.Discard})
	if err != nil {
		return err
	}
	pool, err := db.DB()
	if err != nil {
		return err
	}
	defer pool.Close()

	// CreateTable fails if the tables exist, so only the example's own are dropped.
	models := []any{&ExampleSinger{}, &ExampleAlbum{}}
	if err := db.WithContext(ctx).Migrator().CreateTable(models...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Migrator().DropTable(models...)) }()

	if err := db.WithContext(ctx).Transaction(store); err != nil {
		return err
	}
	singers, err := gorm.G[ExampleSinger](db).Preload("Albums", func(albums gorm.PreloadBuilder) error {
		albums.Order("title")
		return nil
	}).Order("name").Find(ctx)
	for _, singer := range singers {
		fmt.Fprintf(out, "%s, %d plays\n", singer.Name, singer.Plays)
		for _, album := range singer.Albums {
			fmt.Fprintln(out, " ", album.Title, album.Genres)
		}
	}
	return err
}

func store(tx *gorm.DB) error {
	singer := ExampleSinger{Name: "Alto", Plays: 1, Albums: []ExampleAlbum{
		{Title: "Arches", Genres: []string{"folk"}},
		{Title: "Beams", Genres: []string{"folk", "jazz"}},
	}}
	if err := tx.Create(&singer).Error; err != nil {
		return err
	}

	// The duplicate undoes only the nested transaction.
	err := tx.Transaction(func(tx *gorm.DB) error { return tx.Create(&ExampleSinger{Name: "Alto"}).Error })
	if !errors.Is(err, gorm.ErrDuplicatedKey) {
		return fmt.Errorf("a second Alto was not refused as a duplicate: %w", err)
	}

	addPlays := clause.OnConflict{
		Columns:   []clause.Column{{Name: "name"}},
		DoUpdates: clause.Assignments(map[string]any{"plays": gorm.Expr("example_singers.plays + excluded.plays")}),
	}
	return tx.Clauses(addPlays).Create([]ExampleSinger{{Name: "Alto", Plays: 2}, {Name: "Bass", Plays: 5}}).Error
}
