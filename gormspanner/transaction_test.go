package gormspanner_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/gormspanner"
	"github.com/spandrel/spandrel/spandreltest"
)

func TestGeneratedIDsSurviveReplay(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		undo := errors.New("undo")
		for name, interrupt := range map[string]func(tx *gorm.DB) error{
			"an abort": func(*gorm.DB) error {
				db.proxy.AbortTransactions()
				return nil
			},
			"an abort at commit": func(*gorm.DB) error {
				db.proxy.Inject(spandreltest.Abort().On("Commit"))
				return nil
			},
			"a nested transaction that fails": func(tx *gorm.DB) error {
				return tx.Transaction(func(tx *gorm.DB) error {
					ok(t, tx.Create(newUser("undone")))
					return undo
				})
			},
		} {
			t.Run(name, func(t *testing.T) {
				user, upserted := newUser(name), []Item{item(0, name, name, 1)}
				noError(t, db.Transaction(func(tx *gorm.DB) error {
					ok(t, tx.Create(user))
					ok(t, tx.Clauses(clause.OnConflict{Columns: byCode, DoUpdates: nameOnly}).Create(&upserted))
					if err := interrupt(tx); err != nil && !errors.Is(err, undo) {
						return err
					}
					return tx.Transaction(func(tx *gorm.DB) error { return tx.Model(&User{}).Where(user.ID).Update("age", 3).Error })
				}))
				var got User
				ok(t, db.Preload("Pets").First(&got, user.ID))
				equal(t, "age", got.Age, 3)
				equal(t, "pets", got.Pets, user.Pets)
				equal(t, "upserted ids", pluck[int64](t, db.Model(&Item{}).Where("name = ?", name), "id"), []int64{upserted[0].ID})
			})
		}
		equal(t, "users", count(t, db.Model(&User{})), 3)
		equal(t, "all pets", count(t, db.Model(&Pet{})), 6)
	}, append([]any{&Item{}}, userModels...)...)
}

func TestTranslateError(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		resetItems(t, db)
		for _, c := range []struct {
			name       string
			row        any
			want, kind error
		}{
			{"a primary key", new(item(1, "x", "", 0)), gorm.ErrDuplicatedKey, errmap.ErrDuplicateKey},
			{"a unique index", new(item(0, "a", "", 0)), gorm.ErrDuplicatedKey, errmap.ErrDuplicateKey},
			{"a foreign key", &Pet{UserID: new(uint(5))}, gorm.ErrForeignKeyViolated, errmap.ErrForeignKey},
			{"a check", new(item(0, "x", "", -1)), gorm.ErrCheckConstraintViolated, errmap.ErrCheck},
		} {
			err := db.Create(c.row).Error
			if !errors.Is(err, c.want) || !errors.Is(err, c.kind) || strings.Count(err.Error(), c.want.Error()) != 1 {
				t.Errorf("%s: got %v, want %v", c.name, err, c.want)
			}
		}
	}, append([]any{&Item{}}, userModels...)...)
}

func TestConfig(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		shared, err := gorm.Open(gormspanner.New(gormspanner.Config{Conn: db.ConnPool}))
		noError(t, err)
		query := shared.ToSQL(func(tx *gorm.DB) *gorm.DB { return tx.Where(map[string]any{"a`\"b": 1}).Table("s.t").Find(&[]Item{}) })
		equal(t, "query", query, db.pick("SELECT * FROM `s`.`t` WHERE `t`.`a\\`\"b` = 1", `SELECT * FROM "s"."t" WHERE "t"."a`+"`"+`""b" = 1`))

		// Here GORM leaves out the callback that the dialector replaces.
		direct, err := gorm.Open(gormspanner.New(gormspanner.Config{Conn: db.ConnPool}), &gorm.Config{SkipDefaultTransaction: true})
		noError(t, err)
		equal(t, "a transaction is begun", direct.Callback().Create().Get("gorm:begin_transaction") != nil, false)

		for _, config := range []gormspanner.Config{{}, {DSN: db.proxy.DSN(), Conn: db.ConnPool}} {
			if _, err := gorm.Open(gormspanner.New(config)); !errors.Is(err, errmap.ErrInvalid) {
				t.Errorf("%+v gave %v", config, err)
			}
		}
	})
}

func TestDriverLinksNoFramework(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "github.com/spandrel/spandrel").Output()
	noError(t, err)
	if !strings.Contains(string(out), "database/sql\n") {
		t.Fatalf("not a list of the driver's packages:\n%s", out)
	}
	for _, module := range []string{"gorm.io/", "github.com/jackc/pgx", "github.com/jmoiron/sqlx", "github.com/pressly/goose"} {
		if strings.Contains(string(out), module) {
			t.Errorf("the driver links %s", module)
		}
	}
}
