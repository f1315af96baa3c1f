package gormspanner_test

import (
	"fmt"
	"log"

	"gorm.io/gorm"

	"github.com/spandrel/spandrel/gormspanner"
)

func ExampleAutoMigrateDryRun() {
	db, err := gorm.Open(gormspanner.Open("projects/P/instances/I/databases/D"))
	if err != nil {
		log.Fatal(err)
	}
	statements, err := gormspanner.AutoMigrateDryRun(db, &Singer{}, &Album{})
	if err != nil {
		log.Fatal(err)
	}
	for _, statement := range statements {
		fmt.Println(statement + ";")
	}
}
