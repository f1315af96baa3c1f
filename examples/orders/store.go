package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
)

// Each migration is one schema operation. DDL is not atomic, so each can be run again.
var migrations = []string{
	`CREATE TABLE IF NOT EXISTS stock (item STRING(100), quantity INT64 NOT NULL,
		CONSTRAINT in_stock CHECK (quantity >= 0)) PRIMARY KEY (item);
	CREATE TABLE IF NOT EXISTS orders (id STRING(100), item STRING(100) NOT NULL, quantity INT64 NOT NULL,
		FOREIGN KEY (item) REFERENCES stock (item)) PRIMARY KEY (id)`,
	`ALTER TABLE orders ADD COLUMN IF NOT EXISTS placed TIMESTAMP OPTIONS (allow_commit_timestamp = true)`,
}

func migrate(ctx context.Context, db *sql.DB) error {
	var done int
	err := db.QueryRowContext(ctx, "SELECT COUNT(*) FROM migrations").Scan(&done)
	if errors.Is(err, errmap.ErrUndefinedTable) {
		_, err = db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS migrations (number INT64) PRIMARY KEY (number)")
	}
	for ; err == nil && done < len(migrations); done++ {
		_, err = db.ExecContext(ctx, migrations[done]+"; INSERT OR IGNORE INTO migrations (number) VALUES (?)", done)
	}
	return err
}

type order struct {
	ID       string    `json:"id"`
	Item     string    `json:"item"`
	Quantity int64     `json:"quantity"`
	Placed   time.Time `json:"placed"`
}

type store struct{ db *sql.DB }

func (s store) restock(ctx context.Context, item string, quantity int64) error {
	return spandrel.Apply(ctx, s.db, spandrel.Upsert("stock", []string{"item", "quantity"}, []any{item, quantity}))
}

// checkout leaves the rules to the schema. The client chooses the order's id,
// so it can send the order again when the outcome stays unknown.
func (s store) checkout(ctx context.Context, o order) error {
	_, err := s.db.ExecContext(spandrel.With(ctx, spandrel.TransactionTag("checkout")), `
		INSERT INTO orders (id, item, quantity, placed) VALUES (@id, @item, @quantity, PENDING_COMMIT_TIMESTAMP());
		UPDATE stock SET quantity = quantity - @quantity WHERE item = @item`,
		sql.Named("id", o.ID), sql.Named("item", o.Item), sql.Named("quantity", o.Quantity))
	unknown, ok := errors.AsType[*errmap.OutcomeUnknownError](err)
	if !ok {
		return err
	}
	later, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	committed, err := unknown.Resolve(later)
	if err == nil && !committed {
		return fmt.Errorf("order %q was not placed", o.ID)
	}
	return err
}

// page continues from a key, which stays cheap however far it is. OFFSET does not.
func (s store) page(ctx context.Context, after string, limit int) (orders []order, err error) {
	rows, err := s.db.QueryContext(ctx, "SELECT id, item, quantity, placed FROM orders WHERE id > ? ORDER BY id LIMIT ?", after, limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var o order
		if err := rows.Scan(&o.ID, &o.Item, &o.Quantity, &o.Placed); err != nil {
			return nil, err
		}
		orders = append(orders, o)
	}
	return orders, rows.Err()
}
