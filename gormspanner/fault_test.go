package gormspanner_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/gormspanner"
	"github.com/spandrel/spandrel/spandreltest"
)

// A Shelf can have a hook, or an association, write in the transaction of its upsert.
type Shelf struct {
	ID    int64
	Code  string `gorm:"uniqueIndex"`
	Stock int
	Toys  []Toy `gorm:"polymorphic:Owner"`

	before func(tx *gorm.DB) error
}

func (s *Shelf) BeforeCreate(tx *gorm.DB) error {
	if s.before == nil {
		return nil
	}
	return s.before(tx)
}

// loseRace holds a call of write while a rival stores a row and aborts write's transaction.
func loseRace(t *testing.T, db database, hold spandreltest.Fault, rival *gorm.DB, row any, write func() error) error {
	t.Helper()
	held := db.proxy.Inject(hold)
	done := make(chan error, 1)
	go func() { done <- write() }()
	select {
	case <-held.Struck():
	case err := <-done:
		t.Fatalf("the write was not held, and returned %v", err)
	}
	db.proxy.AbortTransactions()
	ok(t, rival.Create(row))
	held.Stop()
	return <-done
}

func TestUpsertThatLosesARace(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		rival, err := gorm.Open(gormspanner.Open(db.proxy.DSN()))
		noError(t, err)
		pool, err := rival.DB()
		noError(t, err)
		defer pool.Close()

		add := clause.OnConflict{Columns: byCode, DoUpdates: set("stock", "shelves.stock + excluded.stock")}
		atCommit, atInsert := spandreltest.Stall().On("Commit"), spandreltest.Stall().Matching("INSERT")
		note := func(tx *gorm.DB) error { return tx.Create(&Toy{}).Error }
		for _, c := range []struct {
			name     string
			hold     spandreltest.Fault
			conflict clause.OnConflict
			session  gorm.Session
			shelf    Shelf
			inTx     bool
			// want describes the caller's row and the tables afterwards.
			want string
			err  error
		}{
			{name: "at the commit", hold: atCommit, conflict: add, want: "id 7, affected 1, stock 11, toys 0"},
			{name: "before the insert", hold: atInsert, conflict: add, shelf: Shelf{Toys: []Toy{{}}}, want: "id 7, affected 1, stock 11, toys 1"},
			{name: "without a default transaction", hold: atCommit, conflict: add, session: gorm.Session{SkipDefaultTransaction: true},
				want: "id 7, affected 1, stock 11, toys 0"},
			{name: "with prepared statements", hold: atCommit, conflict: add, session: gorm.Session{PrepareStmt: true},
				want: "id 7, affected 1, stock 11, toys 0"},
			{name: "a skipped row keeps no id of the first attempt", hold: atCommit, conflict: clause.OnConflict{DoNothing: true},
				want: "id 0, affected 0, stock 10, toys 0"},
			{name: "the server's own upsert", hold: atCommit, conflict: clause.OnConflict{Columns: byID, DoNothing: true}, shelf: Shelf{ID: 7},
				want: "id 7, affected 0, stock 10, toys 0"},
			{name: "a hook's write is not dropped", hold: atCommit, conflict: add, shelf: Shelf{before: note}, err: errmap.ErrSerialization},
			{name: "an association is not dropped", hold: atCommit, conflict: add, shelf: Shelf{Toys: []Toy{{}}}, err: errmap.ErrSerialization},
			{name: "the caller's transaction fails", hold: atCommit, conflict: add, inTx: true, err: errmap.ErrSerialization},
		} {
			t.Run(c.name, func(t *testing.T) {
				ok(t, db.Exec("DELETE FROM shelves WHERE true; DELETE FROM toys WHERE true"))
				shelf, hooks, affected := c.shelf, 0, int64(0)
				shelf.Code, shelf.Stock = "a", 1
				if shelf.before == nil {
					shelf.before = func(*gorm.DB) error { hooks++; return nil }
				}
				upsert := func(tx *gorm.DB) error {
					done := tx.Session(&c.session).Clauses(c.conflict).Create(&shelf)
					affected = done.RowsAffected
					return done.Error
				}
				err := loseRace(t, db, c.hold, rival, &Shelf{ID: 7, Code: "a", Stock: 10}, func() error {
					if c.inTx {
						return db.Transaction(upsert)
					}
					return upsert(db.DB)
				})
				if !errors.Is(err, c.err) {
					t.Fatalf("got %v, want %v", err, c.err)
				}
				stored := fmt.Sprintf("stock %d, toys %d", pluck[int](t, db.Model(&Shelf{}), "stock")[0], count(t, db.Model(&Toy{})))
				if err != nil {
					equal(t, "tables", stored, "stock 10, toys 0")
					return
				}
				equal(t, "outcome", fmt.Sprintf("id %d, affected %d, %s", shelf.ID, affected, stored), c.want)
				equal(t, "calls of the hook", hooks, 1)
			})
		}
	}, &Shelf{}, &Toy{})
}

func TestUnknownOutcomeIsReportedAndNotRetried(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		add := clause.OnConflict{Columns: byCode, DoUpdates: set("stock", "items.stock + excluded.stock")}
		for _, skip := range []bool{false, true} {
			resetItems(t, db)
			db.proxy.Inject(spandreltest.DeleteSession().After(0).On("Commit"))
			rows := []Item{item(0, "a", "", 4), item(0, "c", "three", 3)}
			err := db.Session(&gorm.Session{SkipDefaultTransaction: skip}).Clauses(add).Create(&rows).Error
			if _, unknown := errors.AsType[*errmap.OutcomeUnknownError](err); !unknown {
				t.Errorf("got %v", err)
			}
			equal(t, "table", storedItems(t, db.DB), "b/two/2 c/three/3 a/one/5")
			equal(t, "id to look for", pluck[int64](t, db.Model(&Item{}).Where("code = 'c'"), "id"), []int64{rows[1].ID})
		}
	}, &Item{})
}

// A strictTx refuses INFORMATION_SCHEMA as Cloud Spanner does. The emulator allows it.
type strictTx struct {
	gorm.Tx
	pool *sql.DB
}

func (tx strictTx) GetDBConn() (*sql.DB, error) { return tx.pool, nil }

func (tx strictTx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if strings.Contains(query, "information_schema") {
		return nil, errmap.From(status.Error(codes.InvalidArgument, "Unsupported concurrency mode in query using INFORMATION_SCHEMA."))
	}
	return tx.Tx.QueryContext(ctx, query, args...)
}

func TestSchemaIsReadBesideATransaction(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		pool, err := db.DB.DB()
		noError(t, err)
		for connections, want := range map[int]error{1: errmap.ErrInvalid, 2: nil} {
			pool.SetMaxOpenConns(connections)
			noError(t, db.Transaction(func(tx *gorm.DB) error {
				tx.Statement.ConnPool = &strictTx{tx.Statement.ConnPool.(gorm.Tx), pool}
				if _, err := tx.Migrator().TableType(&Item{}); !errors.Is(err, want) {
					t.Errorf("with %d connections: got %v, want %v", connections, err, want)
				}
				return tx.Create(&Item{}).Error
			}))
		}
		equal(t, "rows", count(t, db.Model(&Item{})), 2)
	}, &Item{})
}
