package gormspanner_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/spandrel/spandrel/errmap"
)

type Item struct {
	ID    int64
	Code  *string `gorm:"uniqueIndex"`
	Name  string
	Stock int `gorm:"check:stock >= 0"`
}

func (i Item) String() string {
	code := "-"
	if i.Code != nil {
		code = *i.Code
	}
	return fmt.Sprintf("%s/%s/%d", code, i.Name, i.Stock)
}

func item(id int64, code, name string, stock int) Item {
	if code == "" {
		return Item{id, nil, name, stock}
	}
	return Item{id, &code, name, stock}
}

func resetItems(t *testing.T, db database) {
	t.Helper()
	ok(t, db.Session(&gorm.Session{AllowGlobalUpdate: true}).Delete(&Item{}))
	ok(t, db.Create([]Item{item(1, "a", "one", 1), item(2, "b", "two", 2)}))
}

func storedItems(t *testing.T, db *gorm.DB) string {
	t.Helper()
	var items []Item
	ok(t, db.Order("stock, name").Find(&items))
	return strings.Trim(fmt.Sprint(items), "[]")
}

var (
	byID      = []clause.Column{{Name: "id"}}
	byCode    = []clause.Column{{Name: "code"}}
	nameOnly  = clause.AssignmentColumns([]string{"name"})
	untouched = "a/one/1 b/two/2"
)

func set(column, sql string, vars ...any) clause.Set {
	return clause.Assignments(map[string]any{column: gorm.Expr(sql, vars...)})
}

func where(sql string, vars ...any) clause.Where {
	return clause.Where{Exprs: []clause.Expression{gorm.Expr(sql, vars...)}}
}

func TestOnConflict(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		for _, c := range []struct {
			name     string
			conflict clause.OnConflict
			rows     []Item
			want     string
			affected int64
			// skipped lists the rows that must be left without an id.
			skipped []int
		}{
			{"DoNothing by key keeps the stored row", clause.OnConflict{Columns: byID, DoNothing: true},
				[]Item{item(1, "x", "new", 7), item(3, "c", "three", 3)}, untouched + " c/three/3", 1, nil},
			{"DoNothing without a target covers unique indexes", clause.OnConflict{DoNothing: true},
				[]Item{item(0, "a", "new", 7), item(2, "x", "new", 7), item(0, "c", "three", 3)}, untouched + " c/three/3", 1, []int{0}},
			{"DoNothing keeps the first of two new rows", clause.OnConflict{DoNothing: true},
				[]Item{item(0, "c", "three", 3), item(0, "c", "again", 4)}, untouched + " c/three/3", 1, []int{1}},
			{"NULLs do not conflict", clause.OnConflict{Columns: byCode, DoNothing: true},
				[]Item{item(0, "", "x", 3), item(0, "", "y", 4)}, untouched + " -/x/3 -/y/4", 2, nil},
			{"UpdateAll takes given and generated ids", clause.OnConflict{UpdateAll: true},
				[]Item{item(0, "c", "three", 3), item(1, "z", "uno", 0), item(9, "d", "four", 4)}, "z/uno/0 b/two/2 c/three/3 d/four/4", 3, nil},
			{"UpdateAll with given ids", clause.OnConflict{UpdateAll: true},
				[]Item{item(1, "z", "uno", 0), item(9, "d", "four", 4)}, "z/uno/0 b/two/2 d/four/4", 2, nil},
			{"only the named column changes", clause.OnConflict{Columns: byID, DoUpdates: nameOnly},
				[]Item{item(1, "z", "uno", 9), item(3, "c", "three", 3)}, "a/uno/1 b/two/2 c/three/3", 2, nil},
			{"a unique index as the target gives the stored id", clause.OnConflict{Columns: byCode, DoUpdates: nameOnly},
				[]Item{item(0, "c", "three", 3), item(0, "b", "dos", 9)}, "a/one/1 b/dos/2 c/three/3", 2, nil},
			{"assigning the target to itself gives the stored id", clause.OnConflict{Columns: byCode, DoUpdates: clause.AssignmentColumns([]string{"code"})},
				[]Item{item(0, "b", "dos", 9), item(0, "c", "three", 3)}, untouched + " c/three/3", 2, nil},
			{"an index may be named", clause.OnConflict{OnConstraint: "idx_items_code", DoUpdates: nameOnly},
				[]Item{item(0, "b", "dos", 9)}, "a/one/1 b/dos/2", 1, nil},
			{"updates without a target cover unique indexes", clause.OnConflict{DoUpdates: nameOnly},
				[]Item{item(0, "b", "dos", 9), item(1, "z", "uno", 9)}, "a/uno/1 b/dos/2", 2, nil},
			{"an expression sees both rows", clause.OnConflict{Columns: byID, DoUpdates: set("stock", "items.stock + excluded.stock * ?", 10)},
				[]Item{item(2, "z", "dos", 3)}, "a/one/1 b/two/32", 1, nil},
			{"MySQL's VALUES is the new row", clause.OnConflict{Columns: byID, DoUpdates: set("stock", "GREATEST(stock, VALUES(stock))")},
				[]Item{item(1, "a", "", 0), item(2, "b", "", 5)}, "a/one/1 b/two/5", 2, nil},
			{"a literal is not a reference", clause.OnConflict{Columns: byID, DoUpdates: set("name", "'excluded.name' -- why")},
				[]Item{item(1, "a", "", 0)}, "a/excluded.name/1 b/two/2", 1, nil},
			{"Where limits the update", clause.OnConflict{Columns: byID, DoUpdates: nameOnly, Where: where("items.stock > excluded.stock OR 1 = ?", 0)},
				[]Item{item(1, "a", "uno", 1), item(2, "b", "dos", 1)}, "a/one/1 b/dos/2", 1, nil},
			{"TargetWhere describes the index", clause.OnConflict{Columns: byCode, TargetWhere: where("code IS NOT NULL"), DoUpdates: nameOnly},
				[]Item{item(0, "a", "uno", 1)}, "a/uno/1 b/two/2", 1, nil},
			{"a repeated row is applied again", clause.OnConflict{Columns: byCode, DoUpdates: set("stock", "items.stock + excluded.stock")},
				[]Item{item(0, "c", "three", 3), item(0, "c", "", 4), item(0, "c", "", 5)}, untouched + " c/three/12", 3, nil},
		} {
			t.Run(c.name, func(t *testing.T) {
				resetItems(t, db)
				equal(t, "rows affected", ok(t, db.Clauses(c.conflict).Create(&c.rows)), c.affected)
				equal(t, "table", storedItems(t, db.DB), c.want)
				var skipped []int
				for i, row := range c.rows {
					if row.ID == 0 {
						skipped = append(skipped, i)
					} else if row.ID > 9 || len(c.conflict.Columns) > 0 && c.conflict.Columns[0].Name == "code" {
						var stored Item
						ok(t, db.First(&stored, row.ID))
						equal(t, "code of the row with the id that was read back", stored.Code, row.Code)
					}
				}
				equal(t, "rows without an id", skipped, c.skipped)
			})
		}
	}, &Item{})
}

func TestFailedUpsertLeavesNothing(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		resetItems(t, db)
		ok(t, db.Create(new(item(3, "c", "two", 3))))
		want := untouched + " c/two/3"
		for _, c := range []struct {
			name     string
			conflict clause.OnConflict
			want     error
		}{
			{"the update breaks a check", clause.OnConflict{Columns: byCode, DoUpdates: set("stock", "-1")}, gorm.ErrCheckConstraintViolated},
			{"the conflict is not on the target", clause.OnConflict{Columns: byID, DoNothing: true}, gorm.ErrDuplicatedKey},
			{"the target is not unique", clause.OnConflict{Columns: []clause.Column{{Name: "name"}}, UpdateAll: true}, errmap.ErrPrecondition},
			{"the constraint is unknown", clause.OnConflict{OnConstraint: "nothing", DoNothing: true}, errmap.ErrInvalid},
			{"there is no action", clause.OnConflict{Columns: byCode}, errmap.ErrInvalid},
			{"the new row lacks the column", clause.OnConflict{Columns: byCode, DoUpdates: clause.Set{{
				Column: clause.Column{Name: "name"}, Value: clause.Column{Table: "excluded", Name: "title"}}}}, errmap.ErrUnsupported},
			{"a generated value is used", clause.OnConflict{Columns: byCode, DoUpdates: set("stock", "excluded.id + 1")}, errmap.ErrUnsupported},
		} {
			t.Run(c.name, func(t *testing.T) {
				attempt := func(tx *gorm.DB) {
					rows := []Item{item(0, "n", "new", 5), item(0, "a", "two", 5)}
					if err := tx.Clauses(c.conflict).Create(&rows).Error; !errors.Is(err, c.want) {
						t.Errorf("got %v, want %v", err, c.want)
					}
					equal(t, "ids of rows that were not stored", []int64{rows[0].ID, rows[1].ID}, []int64{0, 0})
				}
				attempt(db.Session(&gorm.Session{SkipDefaultTransaction: true}))
				equal(t, "table", storedItems(t, db.DB), want)
			})
		}
		noError(t, db.Transaction(func(tx *gorm.DB) error {
			rows := []Item{item(0, "n", "new", 5), item(0, "a", "two", 5)}
			if tx.Clauses(clause.OnConflict{Columns: byCode, DoUpdates: set("nothing", "1")}).Create(&rows).Error == nil {
				t.Error("an update of a missing column succeeded")
			}
			return nil
		}))
		equal(t, "table after the caller's transaction commits", storedItems(t, db.DB), want)
	}, &Item{})
}

func TestRowOutsideAPartialIndexDoesNotConflict(t *testing.T) {
	// Only the rows that have a code must differ in name.
	type Partial struct {
		ID    int64
		Code  *string
		Name  string `gorm:"uniqueIndex:,where:code IS NOT NULL"`
		Stock int
	}
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		resetItems(t, db)
		overwrite := clause.OnConflict{DoUpdates: clause.AssignmentColumns([]string{"stock"})}
		ok(t, db.Table("items").Clauses(overwrite).Create(&Partial{Name: "one", Stock: 3}))
		equal(t, "table", storedItems(t, db.DB), untouched+" -/one/3")
	}, &Item{})
}

func TestUpsertReadsBack(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		resetItems(t, db)
		upsert := clause.OnConflict{Columns: byCode, DoUpdates: nameOnly}
		rows := []Item{item(0, "b", "dos", 9), item(7, "c", "three", 3), item(0, "a", "uno", 9)}
		ok(t, db.Session(&gorm.Session{PrepareStmt: true}).Clauses(upsert, clause.Returning{}).Create(&rows))
		equal(t, "rows", rows, []Item{item(2, "b", "dos", 2), item(7, "c", "three", 3), item(1, "a", "uno", 1)})

		maps := []map[string]any{{"code": "b", "name": "zwei"}, {"code": "a", "name": "eins"}}
		ok(t, db.Model(&Item{}).Clauses(upsert).Create(&maps))
		equal(t, "maps", maps, []map[string]any{{"id": int64(2), "code": "b", "name": "zwei"}, {"id": int64(1), "code": "a", "name": "eins"}})

		ok(t, db.Table("items").Clauses(clause.OnConflict{Columns: byID, UpdateAll: true}).Create(map[string]any{"id": 7, "stock": 8}))
		equal(t, "table", storedItems(t, db.DB), "a/eins/1 b/zwei/2 c/three/8")
	}, &Item{})
}

func TestUpsertUsesTheServersStatement(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		resetItems(t, db)
		sent := func(conflict clause.OnConflict, text string) (matching, all int) {
			db.proxy.ResetCalls()
			ok(t, db.Clauses(conflict).Create([]Item{item(1, "a", "one", 1)}))
			calls := db.proxy.Calls("ExecuteSql", "ExecuteStreamingSql", "ExecuteBatchDml")
			for _, call := range calls {
				if strings.Contains(call.SQL, text) {
					matching++
				}
			}
			return matching, len(calls)
		}
		if n, all := sent(clause.OnConflict{Columns: byID, DoNothing: true}, db.pick("OR IGNORE", "DO NOTHING")); n == 0 || n != all {
			t.Errorf("%d of %d statements were the server's upsert", n, all)
		}
		update := clause.OnConflict{Columns: byID, DoUpdates: nameOnly}
		tried, all := sent(update, "ON CONFLICT")
		if tried == 0 {
			t.Error("ON CONFLICT was not tried")
		}
		if again, _ := sent(update, "ON CONFLICT"); tried < all && again > 0 {
			t.Error("ON CONFLICT was tried again after the server refused it")
		}
	}, &Item{})
}

func TestLargeUpsert(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(t *testing.T, db database) {
		rows := make([]Item, 330)
		for i := range rows {
			rows[i] = item(0, fmt.Sprint(i), "old", i)
		}
		stored := append([]Item(nil), rows[95:205]...)
		ok(t, db.Create(&stored))
		for i := range rows {
			rows[i].Name = "new"
		}
		equal(t, "rows affected", ok(t, db.Clauses(clause.OnConflict{Columns: byCode, DoUpdates: nameOnly}).Create(&rows)), 330)
		var found []Item
		ok(t, db.Order("stock").Find(&found))
		equal(t, "rows with their ids", found, rows)
		equal(t, "id of a stored row", rows[204].ID, stored[109].ID)
	}, &Item{})
}
