// Quickstart creates a table, loads it, moves money between its rows from
// several goroutines, and prints the result.
//
// It starts an emulator, unless it is given the DSN of a database:
//
//	go run ./examples/quickstart [DSN]
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"golang.org/x/sync/errgroup"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/spandreltest"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) (err error) {
	if len(args) == 0 {
		emulator, err := spandreltest.StartEmulator(ctx)
		if err != nil {
			return err
		}
		defer emulator.Close()
		args = []string{emulator.Addr + "/projects/demo/instances/demo/databases/bank?auto_config_emulator=true"}
	}
	db, err := sql.Open("spandrel", args[0])
	if err != nil {
		return err
	}
	defer db.Close()

	if err := createTable(ctx, db); err != nil {
		return err
	}
	defer func() {
		_, dropped := db.ExecContext(context.WithoutCancel(ctx), "DROP TABLE quickstart_accounts")
		err = errors.Join(err, dropped)
	}()
	_, err = db.ExecContext(ctx, "INSERT INTO quickstart_accounts (name, balance) VALUES (?, ?), (?, ?), (?, ?)",
		"checking", 100, "savings", 100, "travel", 100)
	if err != nil {
		return err
	}

	var transfers errgroup.Group
	for range 4 {
		transfers.Go(func() error { return transfer(ctx, db, "checking", "savings", 10) })
		transfers.Go(func() error { return transfer(ctx, db, "savings", "travel", 5) })
	}
	if err := transfers.Wait(); err != nil {
		return err
	}
	return printBalances(ctx, db)
}

func createTable(ctx context.Context, db *sql.DB) error {
	var dialect string
	if err := db.QueryRowContext(ctx, "SHOW database_dialect").Scan(&dialect); err != nil {
		return err
	}
	ddl := "CREATE TABLE quickstart_accounts (name STRING(MAX), balance INT64) PRIMARY KEY (name)"
	if dialect == "POSTGRESQL" {
		ddl = "CREATE TABLE quickstart_accounts (name text PRIMARY KEY, balance bigint)"
	}
	_, err := db.ExecContext(ctx, ddl)
	return err
}

// transfer runs again by itself when it collides with another.
func transfer(ctx context.Context, db *sql.DB, from, to string, amount int64) error {
	return spandrel.RunTransaction(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) error {
		var balance int64
		if err := tx.QueryRowContext(ctx, "SELECT balance FROM quickstart_accounts WHERE name = ?", from).Scan(&balance); err != nil {
			return err
		}
		if balance < amount {
			return fmt.Errorf("%s holds only %d", from, balance)
		}
		_, err := tx.ExecContext(ctx, `
			UPDATE quickstart_accounts SET balance = balance - @amount WHERE name = @source;
			UPDATE quickstart_accounts SET balance = balance + @amount WHERE name = @target`,
			sql.Named("amount", amount), sql.Named("source", from), sql.Named("target", to))
		return err
	})
}

func printBalances(ctx context.Context, db *sql.DB) error {
	rows, err := db.QueryContext(ctx, "SELECT name, balance FROM quickstart_accounts ORDER BY name")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		var balance int64
		if err := rows.Scan(&name, &balance); err != nil {
			return err
		}
		fmt.Printf("%-8s %3d\n", name, balance)
	}
	return rows.Err()
}
