// Package gormspanner lets GORM work with Cloud Spanner, in both its dialects.
//
//	db, err := gorm.Open(gormspanner.Open("projects/P/instances/I/databases/D"))
//
// Models need no changes. Other databases' type names are translated, a
// generated key is a bit-reversed identity column, and every form of
// clause.OnConflict keeps GORM's meaning: where Spanner cannot do an upsert in
// one statement, the dialector looks the rows up and then inserts or updates
// them, in one transaction.
//
// Each call of the migrator, AutoMigrate included, is one schema change.
// [AutoMigrateDryRun] returns its statements without running them.
//
// Two tags reach features that only Spanner has:
//
//	type Album struct {
//		SingerID  int64     `gorm:"primaryKey;interleave:singers;onDelete:CASCADE"`
//		AlbumID   int64     `gorm:"primaryKey;autoIncrement"`
//		UpdatedAt time.Time `gorm:"commitTimestamp"`
//	}
//
// Generated keys are large and in no order. So they need a 64-bit field, and
// First and Last do not find the oldest and newest rows.
package gormspanner
