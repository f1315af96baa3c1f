package gormspanner_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/gormspanner"
)

type User struct {
	gorm.Model
	Name      string
	Age       int
	CompanyID *uint
	Company   *Company
	Account   *Account
	Pets      []Pet
	Toys      []Toy      `gorm:"polymorphic:Owner"`
	Languages []Language `gorm:"many2many:user_languages"`
}

type Company struct {
	ID   uint
	Name string
}

type Account struct {
	ID     uint
	UserID *uint
	Number string
}

type Pet struct {
	ID     uint
	UserID *uint
	Name   string
}

type Toy struct {
	ID        uint
	Name      string
	OwnerID   uint
	OwnerType string
}

type Language struct {
	Code string `gorm:"primaryKey"`
	Name string
}

var userModels = []any{&User{}, &Account{}, &Pet{}, &Toy{}}

func newUser(name string) *User {
	return &User{
		Name: name, Company: &Company{Name: "acme"}, Account: &Account{Number: "7"},
		Pets: []Pet{{Name: "cat"}, {Name: "dog"}}, Toys: []Toy{{Name: "ball"}}, Languages: []Language{{"en", "English"}},
	}
}

func TestAssociations(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		user := newUser("ann")
		ok(t, db.Create(user))
		var got User
		ok(t, db.Joins("Company").Joins("Account").Preload("Pets").Preload("Toys").Preload("Languages").First(&got, user.ID))
		got.Model = user.Model
		equal(t, "user", &got, user)

		other := &User{Name: "bob", Pets: []Pet{{ID: user.Pets[0].ID, Name: "renamed"}, {Name: "eel"}}, Languages: []Language{{"en", "renamed"}}}
		ok(t, db.Create(other))
		equal(t, "pets after one has moved", pluck[string](t, db.Model(&Pet{}).Where("user_id = ?", other.ID), "name"), []string{"cat", "eel"})
		equal(t, "languages", pluck[string](t, db.Model(&Language{}), "name"), []string{"English"})
		ok(t, db.Session(&gorm.Session{FullSaveAssociations: true}).Save(other))
		equal(t, "pets after a full save", pluck[string](t, db.Model(&Pet{}), "name"), []string{"dog", "eel", "renamed"})

		noError(t, db.Model(user).Association("Languages").Replace(&Language{"fr", "French"}, &Language{"de", "German"}))
		equal(t, "languages spoken", db.Model(user).Association("Languages").Count(), 2)
		noError(t, db.Model(other).Association("Pets").Clear())
		equal(t, "pets with an owner", count(t, db.Model(&Pet{}).Where("user_id IS NOT NULL")), 1)

		ok(t, db.Delete(other))
		equal(t, "users after a soft delete", pluck[string](t, db.Model(&User{}), "name"), []string{"ann"})
		equal(t, "stored users", count(t, db.Unscoped().Model(&User{})), 2)
	}, userModels...)
}

func TestBatchesOfAnySize(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		companies := make([]Company, 1000)
		ids := make([]uint, len(companies))
		for i := range companies {
			companies[i] = Company{ID: uint(i % 2 * i), Name: fmt.Sprintf("%04d", i)}
		}
		equal(t, "rows affected", ok(t, db.Create(&companies)), 1000)
		for i, c := range companies {
			ids[i] = c.ID
		}
		var found []Company
		ok(t, db.Order("name").Find(&found, ids))
		equal(t, "rows with mixed ids", found, companies)
		equal(t, "NOT IN", pluck[string](t, db.Model(&Company{}).Where("name > ? AND id NOT IN ? AND name < ?", "0000", ids[3:], "0002"), "name"), []string{"0001"})
		equal(t, "Offset alone", pluck[string](t, db.Model(&Company{}).Offset(998), "name"), []string{"0998", "0999"})

		type Ticket struct{ ID uint }
		noError(t, db.AutoMigrate(&Ticket{}))
		tickets := make([]Ticket, 3)
		ok(t, db.Create(&tickets))
		equal(t, "rows that are only a key", count(t, db.Model(&Ticket{}).Where([]uint{tickets[0].ID, tickets[1].ID, tickets[2].ID})), 3)
	}, &Company{})
}

func TestUnorderedQueriesComeInKeyOrder(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		for name, companies := range map[string][]Company{
			"generated": make([]Company, 9),
			"given":     {{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4}, {ID: 5}, {ID: 6}},
		} {
			for i := range companies {
				companies[i].Name = fmt.Sprint(name, i)
			}
			ok(t, db.Create(&companies))
			var found []Company
			ok(t, db.Find(&found, "name LIKE ?", name+"%"))
			equal(t, name+" keys", found, companies)
			slices.Reverse(companies)
			ok(t, db.Order("name DESC").Find(&found, "name LIKE ?", name+"%"))
			equal(t, "the order asked for", found, companies)
		}
	}, &Company{})
}

func TestChosenOrderIsKept(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		// Names go down as keys go up.
		user := User{Pets: []Pet{{ID: 1, Name: "c"}, {ID: 2, Name: "b"}, {ID: 3, Name: "a"}}}
		ok(t, db.Create(&user))
		names := func(pets []Pet) (s string) {
			for _, pet := range pets {
				s += pet.Name
			}
			return s
		}
		byName := func(tx *gorm.DB) *gorm.DB { return tx.Order("name") }
		for name, query := range map[string]*gorm.DB{
			"Order":          byName(db.DB),
			"a scope":        db.Scopes(byName),
			"clause.OrderBy": db.Clauses(clause.OrderBy{Expression: gorm.Expr("name")}),
			"Raw":            db.Raw("SELECT * FROM pets ORDER BY name"),
			"a join":         db.Joins("JOIN users ON users.id = pets.user_id").Order("pets.name"),
			"a condition":    db.Where("true ORDER /* not the key */ BY name"),
			"Table":          db.Table("pets order\nby name"),
		} {
			var pets []Pet
			ok(t, query.Find(&pets))
			equal(t, name, names(pets), "abc")
		}
		ok(t, db.Preload("Pets", byName).First(&user))
		equal(t, "Preload", names(user.Pets), "abc")

		// FindInBatches goes by key, which is not the order of the counter behind generated keys.
		ok(t, db.Create(make([]Pet, 7)))
		var batch []Pet
		var ids []uint
		ok(t, db.FindInBatches(&batch, 4, func(*gorm.DB, int) error {
			for _, pet := range batch {
				ids = append(ids, pet.ID)
			}
			return nil
		}))
		equal(t, "FindInBatches", ids, pluck[uint](t, db.Model(&Pet{}), "id"))
	}, userModels...)
}

func TestUpdates(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		first := func() *gorm.DB { return db.Model(&Item{}).Where("stock = ?", 1) }
		for _, c := range []struct {
			name   string
			update func() *gorm.DB
			want   string
			err    error
		}{
			{"Save writes zero values", func() *gorm.DB { return db.Save(new(item(1, "", "", 0))) }, "-//0 b/two/2", nil},
			{"Save inserts a missing row", func() *gorm.DB { return db.Save(new(item(3, "c", "x", 3))) }, untouched + " c/x/3", nil},
			{"a map", func() *gorm.DB {
				return first().Updates(map[string]any{"code": nil, "stock": gorm.Expr("stock + ?", 4)})
			}, "b/two/2 -/one/5", nil},
			{"Omit holds", func() *gorm.DB { return first().Omit("name").Updates(item(0, "z", "x", 0)) }, "z/one/1 b/two/2", nil},
			{"the row's own key", func() *gorm.DB { return db.Model(&Item{ID: 1}).Updates(Item{ID: 1, Name: "x"}) }, "a/x/1 b/two/2", nil},
			{"the key of the row that matches", func() *gorm.DB { return first().Updates(Item{ID: 1, Name: "x"}) }, "a/x/1 b/two/2", nil},
			{"another key is refused", func() *gorm.DB { return first().Updates(Item{ID: 5, Name: "x"}) }, untouched, errmap.ErrUnsupported},
			{"no condition is refused", func() *gorm.DB { return db.Model(&Item{}).Update("name", "x") }, untouched, gorm.ErrMissingWhereClause},
			{"no condition is allowed", func() *gorm.DB {
				return db.Session(&gorm.Session{AllowGlobalUpdate: true}).Model(&Item{}).Update("name", "x")
			}, "a/x/1 b/x/2", nil},
		} {
			t.Run(c.name, func(t *testing.T) {
				resetItems(t, db)
				if err := c.update().Error; !errors.Is(err, c.err) {
					t.Errorf("got %v, want %v", err, c.err)
				}
				equal(t, "table", storedItems(t, db.DB), c.want)
			})
		}
		var deleted []Item
		ok(t, db.Clauses(clause.Returning{}).Delete(&deleted, "stock = ?", 2))
		equal(t, "deleted rows", deleted, []Item{item(2, "b", "x", 2)})
	}, &Item{})
}

func TestLocking(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		resetItems(t, db)
		noError(t, db.Transaction(func(tx *gorm.DB) error {
			for _, locking := range []clause.Locking{{Strength: "UPDATE"}, {Strength: "SHARE", Table: clause.Table{Name: clause.CurrentTable}}} {
				var got Item
				ok(t, tx.Clauses(locking).First(&got, 2))
				equal(t, "row", got, item(2, "b", "two", 2))
				noError(t, tx.Clauses(locking).Model(&Item{}).Select("name").Where("id = 1").Row().Scan(&got.Name))
				equal(t, "name", got.Name, "one")
			}
			if err := tx.Clauses(clause.Locking{Strength: "UPDATE", Options: "NOWAIT"}).First(&Item{}).Error; !errors.Is(err, errmap.ErrUnsupported) {
				t.Errorf("NOWAIT gave %v", err)
			}
			return nil
		}))
		for _, call := range db.proxy.Calls("ExecuteStreamingSql") {
			if strings.Contains(call.SQL, "SELECT") && !strings.Contains(call.SQL, "FOR UPDATE") && !strings.Contains(call.SQL, "=exclusive") {
				t.Errorf("no locks were asked for: %s", call.SQL)
			}
		}
	}, &Item{})
}

// Select has reserved words for names, and a column of each kind.
type Select struct {
	ID     int64
	Order  string          `gorm:"type:varchar(20);index"`
	Group  decimal.Decimal `gorm:"type:decimal(20,9);default:1.5"`
	From   map[string]int  `gorm:"serializer:json;type:json"`
	Where  []int           `gorm:"serializer:gob;type:bytes"`
	Array  []string        `gorm:"type:text[]"`
	Limit  gormspanner.Array[*int64]
	Having json.RawMessage `gorm:"type:jsonb"`
	Null   sql.NullFloat64
	Real   float32
	Day    time.Time `gorm:"type:date"`
	Hash   []byte    `gorm:"size:8"`
	Token  string    `gorm:"type:uuid;default:gen_random_uuid()"`
}

func (Select) TableName() string { return "select" }

func TestTypes(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		row := Select{
			Order: "it's", Group: decimal.RequireFromString("12345678901.123456789"), From: map[string]int{"n": 1}, Where: []int{1, 2},
			Array: []string{"a", "b"}, Limit: gormspanner.Array[*int64]{new(int64(1)), nil}, Having: json.RawMessage(`9007199254740993`),
			Real: 0.1, Day: time.Date(2020, 2, 29, 0, 0, 0, 0, time.UTC), Hash: []byte{0, 255},
		}
		check := func(what string) {
			t.Helper()
			var got Select
			ok(t, db.Where(&Select{Order: row.Order}).Order(clause.OrderByColumn{Column: clause.Column{Name: "group"}}).First(&got))
			equal(t, what, got, row)
		}
		ok(t, db.Create(&row))
		equal(t, "length of the generated token", len(row.Token), 36)
		check("created")

		row.Array, row.Limit = []string{}, nil
		ok(t, db.Save(&row))
		check("saved")

		row.Array, row.From = []string{"c"}, map[string]int{"m": 2}
		ok(t, db.Save([]Select{row}))
		check("upserted")

		ok(t, db.Model(&row).Update("array", []string{"d", "e"}))
		check("updated")
		equal(t, "rows found by an array", count(t, db.Model(&Select{}).Where(db.pick("id IN UNNEST(?)", "id = ANY(?)"), gormspanner.Array[int64]{row.ID, 1})), 1)
	}, &Select{})
}

func TestCommitTimestamps(t *testing.T) {
	type Event struct {
		ID        uint
		Name      string
		CreatedAt time.Time `gorm:"commitTimestamp"`
		UpdatedAt time.Time `gorm:"commitTimestamp"`
	}
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		client := time.Unix(1, 0)
		tx := db.Session(&gorm.Session{NowFunc: func() time.Time { return client }})
		var created, saved Event
		ok(t, tx.Create(&Event{ID: 1}))
		ok(t, tx.First(&created))
		if !created.CreatedAt.After(client) || !created.UpdatedAt.Equal(created.CreatedAt) {
			t.Errorf("created %+v", created)
		}
		last := created
		for _, write := range []func() *gorm.DB{
			func() *gorm.DB { return tx.Save(new(created)) },
			func() *gorm.DB { return tx.Save([]Event{created, {ID: 2}, {}}) },
			func() *gorm.DB { return tx.Model(new(created)).Update("name", "x") },
		} {
			ok(t, write())
			ok(t, tx.First(&saved, 1))
			if !saved.CreatedAt.Equal(created.CreatedAt) || !saved.UpdatedAt.After(last.UpdatedAt) {
				t.Errorf("%+v became %+v", last, saved)
			}
			last = saved
		}
	}, &Event{})
}

func TestModelWithoutKey(t *testing.T) {
	type Line struct{ Text string }
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		lines := slices.Repeat([]Line{{"same"}}, 2)
		ok(t, db.Create(&lines[0]))
		ok(t, db.Clauses(clause.OnConflict{DoNothing: true}).Create(&lines[1]))
		var found []Line
		ok(t, db.Find(&found))
		equal(t, "rows", found, lines)
	}, &Line{})
}
