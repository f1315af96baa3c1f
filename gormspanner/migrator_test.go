package gormspanner_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/gormspanner"
)

type Singer struct {
	SingerID int64 `gorm:"primaryKey"`
	Name     string
	Albums   []Album `gorm:"foreignKey:SingerID;references:SingerID"`
}

type Album struct {
	SingerID  int64      `gorm:"primaryKey;interleave:singers;onDelete:CASCADE"`
	AlbumID   int64      `gorm:"primaryKey;autoIncrement"`
	UpdatedAt time.Time  `gorm:"commitTimestamp"`
	Lyrics    []Language `gorm:"many2many:album_languages"`
}

// Hen and Egg refer to each other.
type Hen struct {
	ID         uint
	FirstEggID *uint
	FirstEgg   *Egg `gorm:"belongsTo"`
}

type Egg struct {
	ID       uint
	MotherID *uint
	Mother   *Hen `gorm:"constraint:OnUpdate:CASCADE,OnDelete:CASCADE"`
}

type Defaults struct {
	ID      uint      `gorm_sequence_name:"defaults_ids"`
	Text    string    `gorm:"default:it's \\ ?; not null"`
	Empty   string    `gorm:"default:''"`
	Int     int       `gorm:"default:-3;not null"`
	Float   float64   `gorm:"default:1.50"`
	Small   float32   `gorm:"default:-0.1"`
	Bool    bool      `gorm:"default:true"`
	None    *string   `gorm:"default:null;unique"`
	Now     time.Time `gorm:"type:datetime(3);default:now()"`
	Then    time.Time `gorm:"default:2000-01-02 03:04:05"`
	List    []string  `gorm:"type:text[];default:'{}'"`
	Price   string    `gorm:"type:decimal(9,2);default:2"`
	Day     time.Time `gorm:"type:date;default:2000-01-02"`
	Sum     int       `gorm:"type:int unsigned;default:(1+2)"`
	Blob    []byte    `gorm:"default:'ab'"`
	Sorted  int       `gorm:"index:,sort:desc"`
	Partial *int      `gorm:"uniqueIndex:,where:partial IS NOT NULL"`

	AColumnWhoseIndexHasANameThatIsLongerThanPostgreSQLKeeps int `gorm:"index"`
}

func schemaChanges(db database) int {
	defer db.proxy.ResetCalls()
	return len(db.proxy.Calls("UpdateDatabaseDdl"))
}

func noPendingDDL(t *testing.T, db *gorm.DB, models ...any) {
	t.Helper()
	ddl, err := gormspanner.AutoMigrateDryRun(db, models...)
	noError(t, err)
	equal(t, "pending DDL", strings.Join(ddl, "\n"), "")
}

func TestAutoMigrateIsOneOperationAndThenNone(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		models := append([]any{&Album{}, &Singer{}, &Hen{}, &Egg{}, &Defaults{}, &Select{}, &Item{}}, userModels...)
		ddl, err := gormspanner.AutoMigrateDryRun(db.DB, models...)
		noError(t, err)
		equal(t, "operations of a dry run", schemaChanges(db), 0)
		if script := strings.Join(ddl, "\n"); strings.Count(script, "CREATE TABLE") != 15 {
			t.Errorf("the dry run has not 15 tables:\n%s", script)
		}
		noError(t, db.AutoMigrate(models...))
		equal(t, "operations", schemaChanges(db), 1)
		noPendingDDL(t, db.DB, models...)
		noError(t, db.AutoMigrate(models...))
		equal(t, "operations the second time", schemaChanges(db), 0)

		ok(t, db.Exec("INSERT INTO defaults (sorted) VALUES (1), (2)"))
		var got Defaults
		ok(t, db.First(&got))
		equal(t, "defaults", fmt.Sprintln(got.Text, got.Int, got.Float, got.Bool, got.None,
			got.List != nil, got.Price, got.Day.Day(), got.Sum, string(got.Blob), got.Then.Local().Hour()),
			`it's \ ? -3 1.5 true <nil> true 2 2 3 ab 3`+"\n")

		singers := []Singer{{Albums: []Album{{}, {}}}, {}, {}}
		ok(t, db.Create(&singers))
		for i, s := range singers[1:] {
			if step := s.SingerID - singers[i].SingerID; -1<<32 < step && step < 1<<32 {
				t.Errorf("consecutive keys are close: %+v", singers)
			}
		}
		equal(t, "albums", count(t, db.Model(&Album{})), 2)
		ok(t, db.Delete(&singers[0]))
		equal(t, "albums after their parent is gone", count(t, db.Model(&Album{})), 0)

		db.proxy.ResetCalls()
		noError(t, db.Migrator().DropTable(append(models, "user_languages", "album_languages", "languages", "companies", "missing")...))
		equal(t, "operations to drop everything", schemaChanges(db), 1)
		tables, err := db.Migrator().GetTables()
		noError(t, err)
		equal(t, "tables left", tables, nil)
	})
}

func describeColumns(t *testing.T, m gorm.Migrator, table string) []string {
	t.Helper()
	columns, err := m.ColumnTypes(table)
	noError(t, err)
	var lines []string
	for _, c := range columns {
		line := c.Name()
		if length, ok := c.Length(); ok {
			line += fmt.Sprintf("(%d)", length)
		}
		if key, _ := c.PrimaryKey(); key {
			line += " key"
		}
		if nullable, _ := c.Nullable(); !nullable {
			line += " required"
		}
		if unique, _ := c.Unique(); unique {
			line += " unique"
		}
		if value, ok := c.DefaultValue(); ok {
			line += " =" + value
		}
		lines = append(lines, line)
	}
	return lines
}

func TestAutoMigrateChangesColumns(t *testing.T) {
	type Note struct {
		ID      uint
		Wider   string `gorm:"size:5;not null;default:x"`
		Relaxed int    `gorm:"not null"`
		Loose   int
		Changed int    `gorm:"default:1"`
		Dropped int    `gorm:"default:1"`
		Was     string `gorm:"unique"`
		Becomes string
		Kept    int `gorm:"default:1"`
		Stamp   time.Time
	}
	type Later struct {
		ID      uint
		Wider   string `gorm:"size:9;not null;default:x"`
		Relaxed int
		Loose   int `gorm:"not null"`
		Changed int `gorm:"default:2;check:changed > 0"`
		Dropped int
		Was     string
		Becomes string    `gorm:"unique"`
		Kept    int       `gorm:"default:(-)"`
		Stamp   time.Time `gorm:"commitTimestamp"`
		Added   string    `gorm:"not null;index"`
	}
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		noError(t, db.Table("notes").AutoMigrate(&Later{}))
		equal(t, "operations", schemaChanges(db), 1)
		noPendingDDL(t, db.Table("notes"), &Later{})
		equal(t, "columns", describeColumns(t, db.Migrator(), "notes"), []string{
			"id key required", "wider(9) required =x", "relaxed", "loose", "changed =2", "dropped", "was", "becomes unique", "kept =1",
			"stamp", "added required",
		})
		columns, err := db.Migrator().ColumnTypes("notes")
		noError(t, err)
		equal(t, "type name", columns[1].DatabaseTypeName(), db.pick("STRING", "varchar"))
		ok(t, db.Table("notes").Create(&Later{}))
	}, &Note{})
}

func TestAutoMigrateLeavesGooglesTablesAlone(t *testing.T) {
	type Band struct {
		gorm.Model
		Name    string  `gorm:"size:50;not null;uniqueIndex;default:none"`
		Rating  float64 `gorm:"default:1.5"`
		Share   float32
		Active  bool      `gorm:"default:true"`
		Founded time.Time `gorm:"default:2000-01-02"`
		Logo    []byte
	}
	type Gig struct {
		ID     int64
		BandID uint
		Band   Band
	}
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		ok(t, db.Exec(db.pick(`
			CREATE TABLE bands (id INT64 GENERATED BY DEFAULT AS IDENTITY (BIT_REVERSED_POSITIVE), created_at TIMESTAMP, updated_at TIMESTAMP,
				deleted_at TIMESTAMP, name STRING(50) NOT NULL DEFAULT ('none'), rating FLOAT64 DEFAULT (1.5), share FLOAT32,
				active BOOL DEFAULT (true), founded TIMESTAMP DEFAULT ('2000-01-02 00:00:00'), logo BYTES(MAX)) PRIMARY KEY (id);
			CREATE SEQUENCE gigs_seq OPTIONS (sequence_kind = 'bit_reversed_positive');
			CREATE TABLE gigs (id INT64 DEFAULT (GET_NEXT_SEQUENCE_VALUE(Sequence gigs_seq)), band_id INT64,
				CONSTRAINT fk_gigs_band FOREIGN KEY (band_id) REFERENCES bands (id)) PRIMARY KEY (id);`, `
			CREATE TABLE bands (id bigint GENERATED BY DEFAULT AS IDENTITY (BIT_REVERSED_POSITIVE), created_at timestamptz, updated_at timestamptz,
				deleted_at timestamptz, name varchar(50) NOT NULL DEFAULT 'none', rating numeric DEFAULT 1.5, share numeric,
				active boolean DEFAULT true, founded timestamptz DEFAULT '2000-01-02 00:00:00', logo bytea, PRIMARY KEY (id));
			CREATE TABLE gigs (id bigint GENERATED BY DEFAULT AS IDENTITY (BIT_REVERSED_POSITIVE), band_id int, PRIMARY KEY (id),
				CONSTRAINT fk_gigs_band FOREIGN KEY (band_id) REFERENCES bands (id));`)+`
			CREATE INDEX idx_bands_deleted_at ON bands (deleted_at);
			CREATE UNIQUE INDEX idx_bands_name ON bands (name)`))
		noPendingDDL(t, db.DB, &Gig{})
		gig := Gig{Band: Band{Name: "x", Share: 0.25}}
		ok(t, db.Create(&gig))
		var got Gig
		ok(t, db.Preload("Band").First(&got, gig.ID))
		equal(t, "share", got.Band.Share, 0.25)
	})
}

func TestDropTableClearsItsWay(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		m := db.Migrator()
		user := newUser("it's ?")
		ok(t, db.Create(user))
		ok(t, db.Create(&User{Name: "other"}))
		filter := &User{Name: "it's ?"}
		if db.postgres { // the emulator cannot read a PostgreSQL view that has a string
			filter = &User{CompanyID: user.CompanyID}
		}
		for name, query := range map[string]*gorm.DB{
			"named":     db.Model(&User{}).Where(filter).Where("age > ?", -1),
			"unrelated": db.Model(&Pet{}).Select("pets.id, pets.name AS users"),
		} {
			noError(t, m.CreateView(name, gorm.ViewOption{Query: query, Replace: true}))
		}
		noError(t, m.CreateView("both", gorm.ViewOption{Query: db.Raw("SELECT named.name FROM pets, named")}))
		equal(t, "rows of the view", pluck[string](t, db.Table("named"), "name"), []string{"it's ?"})

		noError(t, m.DropTable(&User{}))
		for name, want := range map[string]bool{"users": false, "named": false, "both": false, "unrelated": true, "pets": true} {
			_, err := m.TableType(name)
			equal(t, name+" exists", err == nil, want)
		}
		equal(t, "pets", count(t, db.Model(&Pet{})), 2)
		noError(t, m.DropView("unrelated"))
		noError(t, m.DropView("unrelated"))

		if err := m.DropTable(&Singer{}); !errors.Is(err, errmap.ErrPrecondition) || !m.HasTable(&Album{}) {
			t.Errorf("dropping the parent of an interleaved table gave %v", err)
		}
	}, append([]any{&Singer{}, &Album{}}, userModels...)...)
}

func TestMigratorSteps(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		m := db.Migrator()
		for _, c := range []struct {
			name         string
			has          func() bool
			drop, create func() error
		}{
			{"an index", func() bool { return m.HasIndex(&Item{}, "Code") },
				func() error { return m.DropIndex(&Item{}, "Code") }, func() error { return m.CreateIndex(&Item{}, "Code") }},
			{"a renamed index", func() bool { return m.HasIndex(&Item{}, "idx_items_code") },
				func() error { return m.RenameIndex(&Item{}, "idx_items_code", "other") }, func() error { return m.RenameIndex("items", "other", "idx_items_code") }},
			{"a check", func() bool { return m.HasConstraint(&Item{}, "chk_items_stock") },
				func() error { return m.DropConstraint(&Item{}, "Stock") }, func() error { return m.CreateConstraint(&Item{}, "Stock") }},
			{"a column with a check", func() bool { return m.HasColumn(&Item{}, "Stock") },
				func() error { return m.DropColumn(&Item{}, "Stock") }, func() error { return m.AddColumn(&Item{}, "Stock") }},
			{"a foreign key", func() bool { return m.HasConstraint(&User{}, "Pets") },
				func() error { return m.DropConstraint(&User{}, "Pets") }, func() error { return m.CreateConstraint(&User{}, "Pets") }},
			{"a column with a foreign key", func() bool { return m.HasColumn(&Pet{}, "user_id") },
				func() error { return m.DropColumn(&Pet{}, "UserID") }, func() error { return m.AddColumn(&Pet{}, "UserID") }},
			{"a column with an index", func() bool { return m.HasColumn(&User{}, "DeletedAt") },
				func() error { return m.DropColumn(&User{}, "DeletedAt") }, func() error { return m.AddColumn(&User{}, "DeletedAt") }},
			{"a renamed table", func() bool { return m.HasTable(&Toy{}) },
				func() error { return m.RenameTable(&Toy{}, "games") }, func() error { return m.RenameTable("games", &Toy{}) }},
		} {
			t.Run(c.name, func(t *testing.T) {
				noError(t, c.drop())
				equal(t, "present after dropping", c.has(), false)
				noError(t, c.create())
				equal(t, "present after creating", c.has(), true)
			})
		}
		ok(t, db.Create([]Item{item(1, "", "NULLs may repeat", 0), item(2, "", "in the renamed index", 0)}))
		indexes, err := m.GetIndexes(&Item{})
		noError(t, err)
		var described []string
		for _, index := range indexes {
			unique, _ := index.Unique()
			described = append(described, fmt.Sprint(index.Name(), index.Columns(), unique))
		}
		equal(t, "indexes", described, []string{"PRIMARY_KEY[id] true", "idx_items_code[code] true"})

		for what, err := range map[string]error{
			"renaming a column":        m.RenameColumn(&Item{}, "Name", "title"),
			"another table's index":    m.DropIndex(&Pet{}, "idx_items_code"),
			"a missing field":          m.AlterColumn(&Item{}, "Nothing"),
			"a name for a model":       m.AutoMigrate("items"),
			"a value that is no model": m.CreateTable(7),
		} {
			if err == nil {
				t.Errorf("%s gave no error", what)
			}
		}
	}, append([]any{&Item{}}, userModels...)...)
}

func TestDropColumnKeepsAnIndexThatOnlyStoresIt(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		ok(t, db.Exec("CREATE UNIQUE INDEX by_name ON pets (name) "+db.pick("STORING", "INCLUDE")+" (user_id)"))
		noError(t, db.Migrator().DropColumn(&Pet{}, "UserID"))
		equal(t, "the index exists", db.Migrator().HasIndex(&Pet{}, "by_name"), true)
	}, &Pet{})
}

type Invoice struct {
	ID     uint
	Number string `gorm:"unique"`
	Total  int    `gorm:"index"`
}

func (Invoice) TableName() string { return "billing.invoices" }

func TestNamedSchema(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		ok(t, db.Exec("CREATE SCHEMA billing"))
		noError(t, db.AutoMigrate(&Invoice{}))
		noPendingDDL(t, db.DB, &Invoice{})
		equal(t, "found in the default schema", db.Migrator().HasTable("invoices"), false)
		ok(t, db.Save([]Invoice{{1, "a", 1}}))
		ok(t, db.Save([]Invoice{{1, "a", 2}}))
		equal(t, "totals", pluck[int](t, db.Model(&Invoice{}), "total"), []int{2})
		noError(t, db.Migrator().DropTable("billing.invoices"))
		equal(t, "found after dropping", db.Migrator().HasTable(&Invoice{}), false)
	})
}
