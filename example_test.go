package spandrel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
)

// singers opens a new database on the emulator, with singers 1 and 2 in it.
func singers() (context.Context, *sql.DB, func()) {
	ctx := context.Background()
	emulator := must(exampleEmulator())
	database := fmt.Sprint("d", rand.Uint64())
	db := must(sql.Open("spandrel", emulator.Addr+"/projects/p/instances/examples/databases/"+database+"?auto_config_emulator=true"))
	must(db.ExecContext(ctx, `
		CREATE TABLE singers (id INT64, name STRING(MAX), fans INT64) PRIMARY KEY (id);
		INSERT INTO singers (id, name, fans) VALUES (1, 'Alto', 10), (2, 'Bass', 20)`))
	return ctx, db, func() {
		must(db.ExecContext(ctx, "DROP DATABASE "+database))
		db.Close()
	}
}

func Example() {
	ctx, db, done := singers()
	defer done()

	var name string
	err := db.QueryRowContext(ctx, "SELECT name FROM singers WHERE id = ?", 2).Scan(&name)
	fmt.Println(name, err)
	// Output: Bass <nil>
}

func Example_errors() {
	ctx, db, done := singers()
	defer done()

	_, err := db.ExecContext(ctx, "INSERT INTO singers (id) VALUES (?)", 1)
	switch unknown, isUnknown := errors.AsType[*errmap.OutcomeUnknownError](err); {
	case err == nil:
		fmt.Println("stored")
	case isUnknown:
		// The context may be what ended, so ask with another.
		later, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		committed, err := unknown.Resolve(later)
		fmt.Println(committed, err)
	case errors.Is(err, errmap.ErrDuplicateKey):
		fmt.Println("that singer exists")
	default:
		fmt.Println("not stored:", err)
	}
	// Output: that singer exists
}

func ExampleRunTransaction() {
	ctx, db, done := singers()
	defer done()

	var fans int64
	err := spandrel.RunTransaction(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) error {
		if err := tx.QueryRowContext(ctx, "SELECT fans FROM singers WHERE id = 1").Scan(&fans); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE singers SET fans = ? WHERE id = 1", 2*fans)
		return err
	})
	fmt.Println(fans, err)
	// Output: 10 <nil>
}

func ExampleNewConnector() {
	config := dsn.Config{Project: "p", Instance: "i", Database: "d", DynamicChannels: true, StatementTimeout: 5 * time.Second}
	connector, err := spandrel.NewConnector(config,
		spandrel.WithLogger(slog.Default()),
		spandrel.WithBackgroundResolve(func(_ *errmap.OutcomeUnknownError, committed bool, err error) {
			slog.Info("late outcome", "committed", committed, "error", err)
		}))
	if err != nil {
		log.Fatal(err)
	}
	db := sql.OpenDB(connector)
	defer db.Close()
}

func ExampleWith() {
	ctx, db, done := singers()
	defer done()

	var report spandrel.Report
	must(db.ExecContext(spandrel.With(ctx, spandrel.Record(&report)), "UPDATE singers SET fans = 11 WHERE id = 1"))
	must(db.ExecContext(ctx, "UPDATE singers SET fans = 12 WHERE id = 1"))

	then := spandrel.With(ctx, spandrel.ReadTimestamp(report.CommitTimestamp), spandrel.Tag("history"))
	var fans int64
	err := db.QueryRowContext(then, "SELECT fans FROM singers WHERE id = 1").Scan(&fans)
	fmt.Println(fans, err)
	// Output: 11 <nil>
}

func ExampleProfile() {
	ctx, db, done := singers()
	defer done()

	var report spandrel.Report
	must(db.ExecContext(spandrel.With(ctx, spandrel.Profile(), spandrel.Record(&report)), "SELECT * FROM singers"))
	fmt.Println(report.Stats.GetQueryStats().AsMap()["rows_returned"])
	// Output: 2
}

func ExampleApply() {
	ctx, db, done := singers()
	defer done()

	err := spandrel.Apply(ctx, db,
		spandrel.Upsert("singers", []string{"id", "name"}, []any{3, "Soprano"}, []any{4, "Tenor"}),
		spandrel.Delete("singers", spandrel.Key{1}),
		spandrel.DeleteRange("singers", spandrel.KeyRange{Start: spandrel.Key{2}, End: spandrel.Key{4}}))
	fmt.Println(must(column[string](ctx, db, "SELECT name FROM singers")), err)
	// Output: [Tenor] <nil>
}

func ExampleAtLeastOnce() {
	ctx, db, done := singers()
	defer done()

	err := spandrel.Apply(spandrel.With(ctx, spandrel.AtLeastOnce()), db,
		spandrel.Upsert("singers", []string{"id", "fans"}, []any{1, 0}))
	fmt.Println(err)
	// Output: <nil>
}

func ExampleCopyFrom() {
	ctx, db, done := singers()
	defer done()

	rows := func(yield func([]any, error) bool) {
		for id := 100; id < 1100; id++ {
			if !yield([]any{id, fmt.Sprint("Singer ", id)}, nil) {
				return
			}
		}
	}
	stored, err := spandrel.CopyFrom(ctx, db, "singers", []string{"id", "name"}, rows, nil)
	if account, ok := errors.AsType[*errmap.CopyError](err); ok {
		fmt.Println("load again:", account.NotStored, "and from row", account.Read)
	}
	fmt.Println(stored, err)
	// Output: 1000 <nil>
}

func ExamplePartitionedDML() {
	ctx, db, done := singers()
	defer done()

	result := must(db.ExecContext(spandrel.With(ctx, spandrel.PartitionedDML()), "UPDATE singers SET fans = 0 WHERE true"))
	fmt.Println(result.RowsAffected())
	// Output: 2 <nil>
}

func ExampleWaitDDL() {
	ctx, db, done := singers()
	defer done()

	var operation string
	async := spandrel.With(ctx, spandrel.Set("ddl_execution_mode", "async"))
	if err := db.QueryRowContext(async, "CREATE INDEX by_name ON singers (name)").Scan(&operation); err != nil {
		log.Fatal(err)
	}
	fmt.Println(spandrel.WaitDDL(ctx, db, operation))
	// Output: <nil>
}

func ExampleDriver() {
	ctx := context.Background()
	db, err := sql.Open("spandrel", "projects/my-project/instances/my-instance/databases/my-database")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	err = spandrel.RunTransaction(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE singers SET fans = fans + ? WHERE id = ?", 1, 7)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
